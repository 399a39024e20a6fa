"""The model of ``bleurt`` that charges each token, beside a reference or a source."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from textmetrics.core.arrays import Doubles
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged, runs_within
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.embedders.pair_reader import PairReader
from textmetrics.metrics.charges import Charge, word_charges

_PAIRS_AT_ONCE, _TOKENS_AT_ONCE = 1024, 16_384
# For each token of a part that has nothing on the other side.
_UNMATCHED = 0.1
# A longer text has its penalty for each stretch of this many tokens.
_PAGE = 512


@dataclass
class Verdict:
    """On one candidate beside one anchor, which is a reference or a source."""

    anchor: str
    candidate: str
    sourced: bool
    row: int
    penalty: float = 0.0
    truncated: bool = False
    # For each window: the anchor's part and the candidate's, with their tokens' penalties.
    windows: list[list[tuple[str, Doubles]]] = field(default_factory=list)


class PenaltyModel:
    def __init__(self, options: Options, checkpoint: Checkpoint) -> None:
        self.reader, self._threads = PairReader(options, checkpoint, compares=True), options.threads

        from textmetrics.nn.inference import building
        from textmetrics.nn.penalties import PenaltyHead

        with building():
            self._head = PenaltyHead(self.reader.width)
            checkpoint.restore(self._head)

    def judge(self, verdicts: Sequence[Verdict]) -> None:
        """Fill them in."""
        for start in range(0, len(verdicts), _PAIRS_AT_ONCE):
            self._judge(verdicts[start : start + _PAIRS_AT_ONCE])

    def _judge(self, verdicts: Sequence[Verdict]) -> None:
        from textmetrics.nn.inference import apply

        anchors, candidates = [v.anchor for v in verdicts], [v.candidate for v in verdicts]
        cut = self.reader.windows(anchors, candidates, [v.row for v in verdicts], aligned=True)
        owners = [verdicts[index] for index in cut.owners]
        framed = self.reader.frame(cut.first, cut.second, rows=[v.row for v in owners])
        for run in runs_within(framed.lengths, _TOKENS_AT_ONCE):
            pairs, own = framed.take(np.arange(run.start, run.stop)), owners[run]
            sourced = np.array([verdict.sourced for verdict in own])
            head = functools.partial(self._head, pairs=pairs, sourced=sourced)
            found = Ragged(
                apply(head, self.reader.states(pairs), threads=self._threads), pairs.offsets
            )
            for at, (verdict, costs) in enumerate(zip(own, found, strict=True)):
                texts = cut.first[run.start + at], cut.second[run.start + at]
                if not all(texts):
                    costs[:] = _UNMATCHED
                elif texts[0] == texts[1] and not verdict.sourced:
                    costs[:] = 0
                sides = (costs[slice(*spans[at])] for spans in (pairs.first, pairs.second))
                verdict.windows.append(list(zip(texts, sides, strict=True)))
                verdict.penalty += float(costs.sum())
                verdict.truncated |= bool(pairs.truncated[at])
        for verdict in verdicts:
            verdict.penalty /= max(1, sum(len(sides[0][1]) for sides in verdict.windows) / _PAGE)

    def charges(self, verdict: Verdict, side: int) -> list[Charge]:
        """Of the anchor's words (0) or of the candidate's (1)."""
        text = (verdict.anchor, verdict.candidate)[side]
        name = "candidate" if side else "source" if verdict.sourced else "reference"
        found, reached = [], 0
        for part, costs in (window[side] for window in verdict.windows):
            start = text.index(part, reached)
            found += word_charges(name, text, start + self.reader.spans(part, len(costs)), costs)
            reached = start + len(part)
        return found
