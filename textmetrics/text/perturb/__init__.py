"""Seeded ways to damage a text, for training metrics and for probing them."""

from textmetrics.text.perturb.frame import Perturbed
from textmetrics.text.perturb.perturber import perturb

__all__ = ["Perturbed", "perturb"]
