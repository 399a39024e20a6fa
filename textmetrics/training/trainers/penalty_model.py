"""Training an encoder and a :class:`PenaltyHead` on groups of examples."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from textmetrics.core.arrays import Ints
from textmetrics.core.ragged import ranges, runs_within
from textmetrics.nn.backbone import Backbone
from textmetrics.nn.penalties import PenaltyHead, sum_by_pair
from textmetrics.training.examples.translation_examples import Example
from textmetrics.training.job import Job
from textmetrics.training.trainers.penalty_groups import GroupTrainer, brought_in


class PenaltyTrainer(GroupTrainer):
    head: PenaltyHead

    def __init__(self, job: Job, backbone: Backbone, groups: Sequence[Sequence[Example]]) -> None:
        super().__init__(job, backbone, groups)
        self.head = PenaltyHead(backbone.width).to(job.device)
        anchors, sourced, candidates, _, originals = zip(*self._all, strict=True)
        pairs = self._pairs = job.frame(backbone, anchors, candidates)
        self._sourced, self._edited = np.array(sourced), np.zeros(len(pairs.values), bool)
        edits = np.flatnonzero(list(map(bool, originals)))
        for own, old in zip(
            edits, job.frame(backbone, [originals[at] for at in edits]), strict=True
        ):
            tokens = slice(*pairs.offsets[own] + pairs.second[own])
            self._edited[tokens] = brought_in(old, pairs.values[tokens])

    def penalties(self, items: Ints) -> Tensor:
        pairs, found = self._pairs, []
        # Attention is padded, so pairs of about one length go together.
        order = np.argsort(pairs.lengths[items], kind="stable")
        budget = 768 if self._job.device == "cpu" else 16_384
        for run in runs_within(pairs.lengths[items[order]], budget):
            some = items[order[run]]
            part = pairs.take(some)
            charges = self.head(self._backbone(part), part, self._sourced[some])
            edited = self._edited[ranges(pairs.offsets[some], part.lengths)]
            on_edit = charges * torch.tensor(edited, device=charges.device)
            found.append(sum_by_pair(torch.stack([charges, on_edit], 1), part))
        return torch.cat(found)[order.argsort()]

    def start_fresh(self, count: int) -> None:
        """Standardise the head's inputs on the first ``count`` groups."""
        sample = self._job.random("scale").permutation(self._starts[count])[:128]
        self._backbone.eval()
        with torch.no_grad():
            states = [self._backbone(self._pairs.take(one)) for one in sample[:, None]]
        self.head.features.fit(torch.cat(states))
        # MiniLM has coordinates near 1e-33. Magnified to size 1, their gradients would overflow.
        deviation = self.head.features.deviation
        deviation[deviation < 1e-5 * deviation.median()] = 1
