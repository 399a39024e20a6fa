"""Metrics of what a summary holds."""
