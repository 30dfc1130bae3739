"""From a table to a circuit. Learners estimate gates; only `flow` measures them."""
