"""Metrics of a text on its own."""
