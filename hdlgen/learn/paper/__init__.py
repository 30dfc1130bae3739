"""The three routes of Brudermueller et al. (2020) from a trained network to logic."""
