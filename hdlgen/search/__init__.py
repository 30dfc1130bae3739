"""Choosing a family of circuits, and a size within a budget."""
