"""Metrics that count what two texts share."""
