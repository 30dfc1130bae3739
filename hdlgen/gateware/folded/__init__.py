"""A circuit folded over time: an engine for each block, run in turn, with the model in memories."""
