"""Rules, monotonicity and recall floors: built into a circuit, and proved."""
