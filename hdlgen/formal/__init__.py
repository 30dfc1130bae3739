"""Explanations and proofs of a circuit's AIG, in the user's own columns and units."""
