"""Scoring large files."""
