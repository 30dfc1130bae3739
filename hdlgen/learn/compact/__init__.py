"""A network trained for hardware: few links, few bits on each, and weights that are shifts."""
