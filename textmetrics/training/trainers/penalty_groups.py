"""Teaching a model that charges tokens, on groups of examples that share an anchor."""

from __future__ import annotations

import difflib
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from textmetrics.core.arrays import Ids, Ints, Mask
from textmetrics.core.ragged import offsets_of, ranges
from textmetrics.nn.backbone import Backbone
from textmetrics.nn.penalties import quality
from textmetrics.training.examples.ratings import Rated
from textmetrics.training.examples.translation_examples import Example, example_groups
from textmetrics.training.job import Job

log = logging.getLogger(__name__)
# The weights of the three losses: the rating, the order within a group, and the place of an edit.
_RATING, _ORDER, _PLACE = 10.0, 0.4, 0.06
_SHARPNESS, _PLAIN = 3.0, 0.15


def brought_in(original: Ids, edited: Ids) -> Mask:
    """Which tokens an edit added or changed."""
    marks = np.ones(len(edited), bool)
    matcher = difflib.SequenceMatcher(None, original.tolist(), edited.tolist(), autojunk=False)
    for _, first, count in matcher.get_matching_blocks():
        marks[first : first + count] = False
    return marks


def remembered_groups(
    job: Job, name: str, rows: Sequence[Rated], edits: float, size: int
) -> list[list[Example]]:
    """Made once for a run, and read back when it resumes. ``rows`` are rated from 0 to 1."""
    made = job.remember(name, lambda: example_groups(rows, edits, job.random(name), size))
    return [[Example(*example) for example in group] for group in made]


class GroupTrainer(ABC):
    """``groups`` are those to train on, then those to validate on."""

    head: nn.Module

    def __init__(self, job: Job, backbone: Backbone, groups: Sequence[Sequence[Example]]) -> None:
        self._job, self._backbone = job, backbone
        self._all = [example for group in groups for example in group]
        self._starts = offsets_of(list(map(len, groups)))
        self._group = np.repeat(np.arange(len(groups)), np.diff(self._starts))
        wanted = [example.quality for example in self._all]
        self._wanted = torch.tensor(wanted, dtype=torch.float32, device=job.device)

    @abstractmethod
    def penalties(self, items: Ints) -> Tensor:
        """[items, 2]: each example's penalty, and the part of it that lies on an edit.

        A third column is a plainer model's penalty, which learns alongside.
        """

    def loss(self, groups: Ints) -> Tensor:
        items = ranges(self._starts[groups], np.diff(self._starts)[groups])
        total, on_edit, *plain = self.penalties(items).T
        found = self._misfit(total, items)
        if plain and self.head.training:
            found = found + _PLAIN * self._misfit(plain[0], items)
        placed = (on_edit > 0) & (self._wanted[items] < 0.5)
        return (found - _PLACE * ((on_edit / total)[placed] + 1e-4).log().sum()) / len(items)

    def _misfit(self, total: Tensor, items: Ints) -> Tensor:
        wanted, group = self._wanted[items], self._group[items]
        rating = (quality(total) - wanted).square().sum()
        same = torch.tensor(group[:, None] == group, device=total.device)
        # A small difference between two ratings is mostly noise.
        weights = same * (4 * (wanted[:, None] - wanted)).clamp(0, 1)
        logs = (total + 0.05).log()
        order = weights * nn.functional.softplus(_SHARPNESS * (logs[:, None] - logs))
        return _RATING * rating + _ORDER * order.sum()

    def fit(self, count: int) -> None:
        held = np.arange(count, len(self._starts) - 1)
        parts = np.array_split(held, -(-len(held) // 256))

        def validate() -> float:
            return sum(float(self.loss(part)) * len(part) for part in parts) / len(held)

        log.info(f"training: {self._starts[count]:,} pairs of texts, in groups")
        self._job.fit(self.head, self._backbone, count, lambda g, _: self.loss(g), validate)
