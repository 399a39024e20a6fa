"""Training an encoder and a :class:`PlanHead`. Each text of a batch is encoded once, alone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from textmetrics.core.arrays import Floats, Ints
from textmetrics.core.ragged import Ragged, runs_within
from textmetrics.embedders.idf import WHOLE, Idf
from textmetrics.nn.backbone import Backbone
from textmetrics.nn.plan_head import PlanHead
from textmetrics.text.markup import unmarked
from textmetrics.text.tokenizers.sentence_pieces import SentencePieceTokenizer
from textmetrics.text.tokenizers.tokenizer import Tokenizer
from textmetrics.training.examples.translation_examples import Example
from textmetrics.training.job import Job
from textmetrics.training.trainers.penalty_groups import GroupTrainer, brought_in


def _surprisals(tokenizer: Tokenizer, texts: Sequence[str], ids: Ragged) -> Floats:
    """IDF, or what a multilingual vocabulary knows of all its languages; centred on the texts."""
    if isinstance(tokenizer, SentencePieceTokenizer):
        found = tokenizer.surprisals()
    else:
        found = Idf.count(texts, tokenizer, WHOLE).weights.astype(np.float32)
    seen = found[ids.values]
    return 0.5 + 0.7 * (found - seen.mean()) / max(seen.std(), 1e-3)


class PlanTrainer(GroupTrainer):
    head: PlanHead

    def __init__(self, job: Job, backbone: Backbone, groups: Sequence[Sequence[Example]]) -> None:
        super().__init__(job, backbone, groups)
        places: dict[str, int] = {"": 0}
        sides = ((e.candidate, e.anchor, e.original) for e in self._all)
        self._texts = np.array([[places.setdefault(t, len(places)) for t in own] for own in sides])
        tokenizer = backbone.model.with_light_tokenizer().tokenizer
        texts = list(map(unmarked, places))
        self._framed = tokenizer.tokenize(texts, job.header["settings"]["max_tokens"])[0]
        self._tokenizer = tokenizer
        self._ids = self._framed.select(~tokenizer.is_frame(self._framed))
        surprisals = _surprisals(tokenizer, texts, self._ids)
        wording = job.header["settings"]["wording"]
        self.head = PlanHead(backbone.width, surprisals, wording).to(job.device)

    def _states(self, texts: Ints) -> Tensor:
        """Of the texts' own tokens."""
        # Pieces that fit the processor's caches.
        runs = runs_within(
            self._framed.lengths[texts], 640 if self._job.device == "cpu" else 1 << 15
        )
        parts = (self._framed.take(texts[run]) for run in runs)
        own = ((part, np.flatnonzero(~self._tokenizer.is_frame(part))) for part in parts)
        return torch.cat([self._backbone(part, rows) for part, rows in own])

    def penalties(self, items: Ints) -> Tensor:
        texts = np.unique(self._texts[items, :2])
        texts = texts[np.argsort(self._ids.lengths[texts], kind="stable")]
        place = dict(zip(texts.tolist(), range(len(texts)), strict=True))
        pairs = np.array([[place[c], place[a]] for c, a, _ in self._texts[items].tolist()])
        ids = self._ids.take(texts)
        charges, plain = self.head(self._states(texts), ids, pairs)
        edited = []
        for own, anchor, original in self._texts[items].tolist():
            marks = (
                brought_in(self._ids[original], self._ids[own]) if original else 0 * self._ids[own]
            )
            edited += [marks, 0 * self._ids[anchor]]
        on_edit = charges * torch.tensor(np.concatenate(edited), device=charges.device)
        lengths = torch.tensor(ids.lengths[pairs].sum(axis=1), device=charges.device)
        sums = torch.segment_reduce(torch.stack([charges, on_edit], 1), "sum", lengths=lengths)
        return torch.cat([sums, plain[:, None]], 1)

    def start_fresh(self) -> None:
        sample = 1 + self._job.random("axes").permutation(len(self._ids) - 1)[:1024]
        self._backbone.eval()
        with torch.no_grad():
            self.head.start_from(self._states(sample))
