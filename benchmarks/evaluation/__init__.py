"""Comparing systems and metrics."""
