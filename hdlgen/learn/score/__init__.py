"""The method `score`: a few conditions with whole points, as in a clinical risk score."""
