"""Metrics that compare token vectors."""
