"""Readable circuits learned with gates as the price: scorecards and decision trees."""
