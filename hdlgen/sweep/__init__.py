"""Grids of builds."""
