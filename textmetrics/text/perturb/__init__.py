"""Seeded ways to damage a text, for training metrics and for probing them."""

from textmetrics.text.perturb.frame import Perturbed

__all__ = ["Perturbed"]
