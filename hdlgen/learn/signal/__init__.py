"""Learn a signal circuit: its trigger, its features and its classifier."""
