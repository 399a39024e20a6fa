"""Seeded ways to damage a text. Users import them from ``textmetrics.text.perturb``."""
