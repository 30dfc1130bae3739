"""The build folder: what is in it, what is stale, and atomic writes."""
