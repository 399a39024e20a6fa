"""Seeded ways to damage a text, for training metrics and for probing them."""

from textmetrics.perturb.frame import Perturbed
from textmetrics.perturb.perturber import perturb

__all__ = ["Perturbed", "perturb"]
