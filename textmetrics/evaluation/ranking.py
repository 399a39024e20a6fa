"""One metric's standings and paired tests for the systems of one group."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from textmetrics.core.arrays import Doubles, Ints
from textmetrics.evaluation.figures import Contrast, Standing, SystemTest
from textmetrics.evaluation.stats.multiple import clusters, holm
from textmetrics.evaluation.stats.resampling import Resampler, ratio, tail

CONTRASTS = 5  # segments in favour of each of two systems


@dataclass(frozen=True)
class SystemScores:
    """``rows`` and ``values`` are [systems, items]. ``totals`` [systems, items, k] add up over
    items, and ``figure`` makes a corpus figure of each line of such sums."""

    name: str
    signature: str
    higher_is_better: bool
    systems: Sequence[str]
    rows: Ints
    values: Doubles
    totals: Doubles
    figure: Callable[[Doubles], Doubles]

    def take(self, systems: Any, items: Any) -> SystemScores:
        """By two masks."""
        if systems.all() and items.all():
            return self
        arrays = {k: getattr(self, k)[systems][:, items] for k in ("rows", "values", "totals")}
        return replace(self, systems=np.array(self.systems, object)[systems].tolist(), **arrays)


def mean_figure(totals: Doubles) -> Doubles:
    return ratio(totals[:, 0], totals[:, 1])


def ranks(figures: Doubles, higher_is_better: bool) -> dict[int, int]:
    """The rank of each index, best first. Equal figures share one."""
    merit = figures if higher_is_better else -figures
    order = np.argsort(-merit, kind="stable").tolist()
    return {index: 1 + int(np.sum(merit > merit[index])) for index in order}


class Ranking:
    """With a ``baseline``, only the pairs that hold it are tested, and there are no clusters."""

    def __init__(
        self,
        scores: SystemScores,
        group: str | None,
        baseline: str | None,
        resampler: Resampler,
        trials: int,
    ) -> None:
        self._scores, self._group, self._baseline = scores, group, baseline
        self._resampler, self._trials = resampler, trials
        self._count = scores.totals.shape[1]
        self._sums = scores.totals.sum(axis=1)
        # All systems side by side, so that a block of draws takes one product.
        self._by_item = scores.totals.transpose(1, 0, 2).reshape(self._count, -1)
        self._figures = scores.figure(self._sums)
        self._scale = float(np.nanmax(np.abs(self._figures), initial=0))
        self._ranks = ranks(self._figures, scores.higher_is_better)
        self._pairs = [
            (a, b)
            for a, b in combinations(self._ranks, 2)
            if baseline in (None, scores.systems[a], scores.systems[b])
        ]
        self._draws = resampler.bootstrap(self._resampled, self._count)
        if self._count == 1:
            self._draws[:] = np.nan  # every resample of one item is the same
        self.tests = self._tests()

    @property
    def draws_needed(self) -> int:
        """If the draws are too few for any corrected p to be significant, how many would do."""
        least = len(self._pairs) / (1 - self._resampler.confidence)
        draws = self._trials or self._resampler.resamples
        return 10 * math.ceil(least) if 0 < draws < least - 1 else 0

    def _weighted(self, weights: Any) -> Doubles:
        """[draws, systems, k]."""
        return (weights.astype(np.float64) @ self._by_item).reshape(-1, *self._sums.shape)

    def _resampled(self, counts: Any) -> Doubles:
        sums = self._weighted(counts)
        return self._scores.figure(sums.reshape(-1, sums.shape[2])).reshape(sums.shape[:2])

    def _randomised(self) -> Doubles:
        """Each pair's p-value, from swapping the two systems' outputs at random."""
        if not self._trials:
            return np.full(len(self._pairs), np.nan)
        figure, sums = self._scores.figure, self._sums
        observed = np.array([abs(self._figures[a] - self._figures[b]) for a, b in self._pairs])

        # Counting in blocks keeps memory from growing as trials × pairs.
        def reached(swaps: Any) -> Doubles:
            moved = self._weighted(swaps)
            gaps = [
                figure(sums[a] - moved[:, a] + moved[:, b])
                - figure(sums[b] - moved[:, b] + moved[:, a])
                for a, b in self._pairs
            ]
            return np.sum(observed - 1e-12 * self._scale <= np.abs(gaps).T, 0, keepdims=True)

        resampler = replace(self._resampler, resamples=self._trials)
        hits = resampler.flip(reached, self._count, width=len(self._pairs)).sum(axis=0)
        return np.where(observed >= 0, (1 + hits) / (1 + self._trials), np.nan)

    def _tests(self) -> list[SystemTest]:
        if not self._pairs:
            return []
        tests, systems = [], self._scores.systems
        for (a, b), p in zip(self._pairs, self._randomised().tolist(), strict=True):
            difference = float(self._figures[a] - self._figures[b])
            gaps = self._draws[:, a] - self._draws[:, b]
            tests.append(
                SystemTest(
                    *(self._scores.name, systems[a], systems[b], difference),
                    *self._resampler.interval(gaps),
                    p_bootstrap=tail(np.abs(gaps - difference), abs(difference), self._scale),
                    p_randomisation=p,
                    rows=self._count,
                    group=self._group,
                )
            )
        if self.draws_needed:
            return tests
        raw = np.array([t.p_randomisation if self._trials else t.p_bootstrap for t in tests])
        return [replace(t, p_corrected=p) for t, p in zip(tests, holm(raw).tolist(), strict=True)]

    def standings(self) -> Iterator[Standing]:
        scores, size = self._scores, len(self._ranks)
        p = np.array([test.p_corrected for test in self.tests])
        found: Sequence[int | None] = [None] * size
        if self._baseline is None and not np.isnan(p).any():
            beats = np.zeros((size, size), bool)
            beats[np.triu_indices(size, 1)] = p <= 1 - self._resampler.confidence
            found = clusters(beats)
        for (index, rank), cluster in zip(self._ranks.items(), found, strict=True):
            low, high = self._resampler.interval(self._draws[:, index])
            yield Standing(
                *(scores.name, rank, scores.systems[index], float(self._figures[index]), low, high),
                *(self._count, scores.signature, self._group, cluster, scores.higher_is_better),
            )

    def contrasts(self) -> Iterator[Contrast]:
        """Each system beside the baseline, or else the best, on the items that part them most.

        Those are the items on which taking the other's output would move the corpus figure most.
        The widest gaps in the rows' own scores would all be on the shortest segments.
        """
        scores, best = self._scores, next(iter(self._ranks))
        a = scores.systems.index(self._baseline) if self._baseline in scores.systems else best
        for b in (index for index in self._ranks if index != a):
            swapped = scores.figure(self._sums[a] - scores.totals[a] + scores.totals[b])
            lead = (self._figures[a] - swapped) * (1 if scores.higher_is_better else -1)
            for first, second, merit in ((a, b, lead), (b, a, -lead)):
                items = np.argsort(-merit, kind="stable")[:CONTRASTS]
                for item in items[merit[items] > 1e-12 * self._scale]:
                    yield Contrast(
                        (self._group, scores.name, scores.systems[a], scores.systems[b]),
                        (scores.systems[first], scores.systems[second]),
                        scores.rows[[first, second], item].tolist(),
                        scores.values[[first, second], item].tolist(),
                    )
