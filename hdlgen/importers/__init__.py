"""Trained models of other libraries, read into a neutral form and lowered to a `Circuit`."""
