"""Metrics of whether a text keeps to its sources."""
