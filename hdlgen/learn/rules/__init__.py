"""Readable circuits learned with a penalty on size: scorecards and decision trees."""
