"""Metrics that learn from people's ratings."""
