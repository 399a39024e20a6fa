"""FactCCX: FactCC's recipes, always with the span heads. Either metric loads the result."""

import dataclasses

from textmetrics.core.errors import InputError
from textmetrics.training.job import Job
from textmetrics.training.recipes import factcc

RECIPES = {**factcc.RECIPES, "paper": dataclasses.replace(factcc.RECIPES["paper"], span_weight=0.1)}


def train(job: Job, settings: factcc.FactccSettings) -> None:
    if not settings.span_weight:
        raise InputError("span_weight=0 leaves factccx without spans; raise it, or train factcc")
    job.header["metric"] = "factcc"
    factcc.train(job, settings, spans_needed=True)
