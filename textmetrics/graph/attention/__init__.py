"""Hop attention."""
