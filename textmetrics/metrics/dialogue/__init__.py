"""Metrics of a response in a dialogue."""
