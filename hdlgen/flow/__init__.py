"""The one pipeline: read, search, constrain, synthesise, check, save."""
