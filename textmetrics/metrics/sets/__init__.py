"""Metrics that compare two whole sets of texts."""
