"""Layers of learned look-up tables with learned wiring, and a count of votes for each class."""
