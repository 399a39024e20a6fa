"""Any metric as a ``torchmetrics.Metric``. Needs the extra ``torchmetrics``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torchmetrics

from textmetrics.core.errors import InputError
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.registry import load

__all__ = ["TextMetric"]

_TORCHMETRICS_OPTIONS = (
    "compute_on_cpu",
    "compute_with_cache",
    "dist_sync_fn",
    "dist_sync_on_step",
    "distributed_available_fn",
    "process_group",
    "sync_on_compute",
)


class TextMetric(torchmetrics.Metric):
    """``compute`` gives the corpus figure. The state is a few sums, however many rows there are.

    Keywords are the metric's options, and those of ``torchmetrics.Metric``.
    """

    is_differentiable = False
    full_state_update = False
    totals: torch.Tensor

    def __init__(self, spec: str | Metric, /, **options: Any) -> None:
        super().__init__(**{k: options.pop(k) for k in _TORCHMETRICS_OPTIONS if k in options})
        self.metric = load(spec, **options)
        if self.metric.fits_references:
            raise InputError(
                "idf=references would be fitted anew on each batch; give a table from tm.Idf.fit"
            )
        # The base class refuses to set this on an instance.
        object.__setattr__(self, "higher_is_better", self.metric.higher_is_better)
        nothing = self.metric.score([], **{field: [] for field in self.metric.needs})
        self.add_state("totals", torch.from_numpy(nothing.totals), dist_reduce_fx="sum")

    def update(self, preds: str | Sequence[str], target: Any = None, **fields: Any) -> None:
        """``target`` is the first field that the metric needs; usually the references."""
        if isinstance(preds, str):
            preds, target = [preds], None if target is None else [target]
        if target is not None:
            fields[next(iter(self.metric.needs), "references")] = target
        totals = self.metric.score(preds, **fields).totals
        self.totals = self.totals + torch.from_numpy(totals).to(self.totals)

    def compute(self) -> torch.Tensor:
        return self.totals.new_tensor(self.metric.corpus_from(self.totals.cpu().numpy()))
