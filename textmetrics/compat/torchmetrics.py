"""Any metric as a ``torchmetrics.Metric``. Needs the extra ``torchmetrics``."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
import torchmetrics
from torchmetrics.utilities import dim_zero_cat

from textmetrics.contract.metric import Metric
from textmetrics.contract.registry import load_one
from textmetrics.contract.set_metric import SetMetric, SetTooSmall
from textmetrics.contract.suite import Suite
from textmetrics.core.errors import InputError, warn
from textmetrics.core.storage import content_hash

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
    """``compute`` gives the corpus figure. The state is sums, however many rows there are.

    Only a metric that needs its whole set keeps a record of each row. A set that is too small, as
    the batch of one ``forward`` may be, gives NaN and a warning.

    Keywords are the metric's options, and those of ``torchmetrics.Metric``.
    """

    is_differentiable = False
    full_state_update = False

    def __init__(self, spec: str | Metric, /, **options: Any) -> None:
        super().__init__(**{k: options.pop(k) for k in _TORCHMETRICS_OPTIONS if k in options})
        self.metric = load_one(spec, **options)
        if self.metric.fits_references:
            raise InputError(
                "idf=references would be fitted anew on each batch; give a table from tm.Idf.fit"
            )
        # The base class refuses to set this on an instance.
        object.__setattr__(self, "higher_is_better", self.metric.higher_is_better)
        nothing = self.metric.score([], **{field: [] for field in self.metric.needs})
        self._keeps_rows = nothing.totals.ndim > 1
        # A MetricCollection takes metrics for one whose states have equal names and, after the
        # first batch, equal values.
        self._state = f"totals_{content_hash({'of': self.metric.signature}, {})}"
        if self._keeps_rows:
            self.add_state(self._state, [], dist_reduce_fx="cat")
        else:
            self.add_state(self._state, torch.from_numpy(nothing.totals), dist_reduce_fx="sum")

    @property
    def totals(self) -> Any:
        """A tensor of sums, or a list of tensors of records."""
        return getattr(self, self._state)

    def update(self, preds: str | Sequence[str], target: Any = None, **fields: Any) -> None:
        """``target`` is the first field that the metric needs; usually the references."""
        if isinstance(preds, str):
            preds, target = [preds], None if target is None else [target]
        if target is not None:
            fields[next(iter(self.metric.needs), "references")] = target
        (scores,) = Suite([self.metric]).score_piece(preds, **fields).values()
        totals = torch.from_numpy(scores.totals)
        if self._keeps_rows and isinstance(self.metric, SetMetric):
            self.metric.check_size(sum(map(len, self.totals)) + len(totals), whole=False)
            self.totals.append(totals.to(self.device))
        else:
            setattr(self, self._state, self.totals + totals.to(self.totals))

    def compute(self) -> torch.Tensor:
        totals = dim_zero_cat(self.totals) if len(self.totals) else torch.empty(0)
        try:
            return totals.new_tensor(self.metric.corpus_from(totals.cpu().numpy()))
        except SetTooSmall as error:
            warn(str(error))
            return totals.new_tensor(math.nan)
