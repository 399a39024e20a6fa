"""All figures and tests of several metrics against one aspect."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

import numpy as np

from textmetrics.core.arrays import Doubles, Ints
from textmetrics.evaluation import levels
from textmetrics.evaluation.figures import Figure, MetricTest
from textmetrics.evaluation.levels import Codes, Estimate, Level, TooLarge
from textmetrics.evaluation.scoring import MetricValues
from textmetrics.evaluation.stats import significance
from textmetrics.evaluation.stats.resampling import Resampler, tail

COEFFICIENTS = ("pearson", "spearman", "kendall")
THRESHOLDED = ("balanced_accuracy", "f1")
TESTABLE = (*COEFFICIENTS, "pairwise_accuracy", "auc", "error_rate")
SKEWS = (-2.0, -1.0, 0.0, 1.0, 2.0)


@dataclass(frozen=True)
class Layout:
    """How the rows divide. Without a group column, all of them are in the group None."""

    group: str | None
    groups: Mapping[str | None, Ints]
    systems: Codes | None
    items: Codes | None
    named: Mapping[str, bool]  # by level: whether the user named its column


@dataclass
class Study:
    """``plan`` lists the statistics of each level; ``notes`` gathers what needs saying."""

    human: str
    ratings: Doubles
    metrics: Sequence[MetricValues]
    layout: Layout
    plan: Mapping[str, Sequence[str]]
    thresholds: Mapping[str, float]
    resampler: Resampler
    notes: list[str] = field(default_factory=list)

    def figures(self) -> Iterator[Figure]:
        for level, statistics in self.plan.items():
            for metric in self.metrics:
                for statistic in statistics:
                    one = partial(self._estimate, metric, level, statistic)
                    yield from self._figures(metric, level, statistic, one)

    def skews(self) -> Iterator[Figure]:
        statistic = next((s for s in self.plan.get("segment", ()) if s in COEFFICIENTS), "pearson")
        for metric in self.metrics:
            for skew in SKEWS:
                one = partial(self._skewed, metric, statistic, skew)
                yield from self._figures(metric, "segment", statistic, one, skew)

    def tests(self) -> Iterator[MetricTest]:
        """Williams on Pearson's r, and a permutation test on the first statistic that has one."""
        for level, statistics in self.plan.items():
            tested = next((name for name in statistics if name in TESTABLE), None)
            for pair in combinations(self.metrics, 2):
                if "pearson" in statistics and level != "document":
                    yield from self._williams(pair, level)
                if tested and self.resampler.resamples:
                    yield from self._permutation(pair, level, tested)

    def _samples(self, group: str | None, *metrics: MetricValues) -> list[Level]:
        """Each metric's sample, over the rows of the group that have a rating and every score."""
        rows = self.layout.groups[group]
        metrics = tuple(metric.of(group, rows) for metric in metrics)
        columns = [metric.values for metric in metrics]
        columns = [column if column.ndim == 1 else column[0] - column[1] for column in columns]
        usable = ~np.isnan([self.ratings[rows], *columns]).any(axis=0)
        rows = rows[usable]
        systems, items = (
            None if codes is None else codes[rows]
            for codes in (self.layout.systems, self.layout.items)
        )
        shared = self.ratings[rows], systems, items
        return [
            Level(own[usable], *shared, None if m.totals is None else m.totals[usable], m.corpus)
            for m, own in zip(metrics, columns, strict=True)
        ]

    def _estimate(
        self, metric: MetricValues, level: str, statistic: str, group: str | None
    ) -> Estimate:
        (sample,), resampler = self._samples(group, metric), self.resampler.of(group)
        if statistic == "error_rate":
            return levels.error_rate(sample.scores, resampler)
        if statistic in THRESHOLDED:
            return levels.classified(statistic, sample, self.thresholds[metric.name], resampler)
        found = levels.estimate(statistic, level, sample, resampler)
        if level == "document" and found.rows < len(sample):
            self.notes.append(
                f"{self.human}: documents in which a statistic is undefined (one row, or all "
                "ratings or scores equal) are left out of its mean and of its counts."
            )
        return found

    def _skewed(
        self, metric: MetricValues, statistic: str, skew: float, group: str | None
    ) -> Estimate:
        (sample,) = self._samples(group, metric)
        return levels.skewed(statistic, sample, skew, self.resampler.of(group))

    def _each_group(
        self, level: str, statistic: str, one: Callable[[str | None], Estimate]
    ) -> list[tuple[str | None, str, Estimate]]:
        """Each group's name, its grouping in words and its estimate; their mean comes last."""
        column, parts = self.layout.group, {}
        for group in self.layout.groups:
            try:
                parts[group] = one(group)
            except TooLarge as reason:
                where = f" for {column}={group}" if column else ""
                self.notes.append(f"Skipped {statistic} at the {level} level{where}: {reason}.")
        if column is None:
            return [(None, "all rows", part) for part in parts.values()]
        found = [(group, f"{column}={group}", part) for group, part in parts.items()]
        if parts:
            used, count = (
                sum(not np.isnan(p.value) for p in parts.values()),
                len(self.layout.groups),
            )
            share = count if used == count else f"{used} of {count}"
            found.append((None, f"mean of {share} by {column}", Estimate.mean([*parts.values()])))
        return found

    def _figures(
        self,
        metric: MetricValues,
        level: str,
        statistic: str,
        one: Callable[[str | None], Estimate],
        skew: float | None = None,
    ) -> Iterator[Figure]:
        threshold = None
        if statistic in THRESHOLDED:
            threshold = self.thresholds[metric.name] * (1 if metric.higher_is_better else -1)
        for group, grouping, part in self._each_group(level, statistic, one):
            low, high = self.resampler.interval(part.draws)
            yield Figure(
                metric=metric.name,
                human=self.human,
                level=level,
                group=group,
                grouping=grouping,
                statistic=statistic,
                value=part.value,
                low=low,
                high=high,
                p=part.p,
                rows=part.rows,
                units=part.units,
                signature=(metric.by_group or {}).get(group, metric).signature,
                threshold=threshold,
                skew=skew,
            )

    def _williams(self, pair: Sequence[MetricValues], level: str) -> Iterator[MetricTest]:
        for group in self.layout.groups:
            samples = self._samples(group, *pair)
            if len(samples[0]):
                lead, p = significance.williams(*(sample.at(level) for sample in samples))
                grouping = f"{self.layout.group}={group}" if self.layout.group else "all rows"
                where = self.human, level, group, grouping, "pearson", "williams", len(samples[0])
                yield _winner_first(pair, where, lead, p, 1 - p)

    def _permutation(
        self, pair: Sequence[MetricValues], level: str, statistic: str
    ) -> Iterator[MetricTest]:
        def one(group: str | None) -> Estimate:
            first, second = self._samples(group, *pair)
            return levels.lead(statistic, level, first, second, self.resampler.of(group))

        for group, grouping, part in self._each_group(level, statistic, one):
            where = self.human, level, group, grouping, statistic, "permutation", part.rows
            ahead, behind = tail(part.draws, part.value), tail(-part.draws, -part.value)
            yield _winner_first(pair, where, part.value, ahead, behind)


def _winner_first(
    pair: Sequence[MetricValues],
    where: tuple[str, str, str | None, str, str, str, int],
    lead: float,
    p_ahead: float,
    p_behind: float,
) -> MetricTest:
    if lead < 0:
        return MetricTest(pair[1].name, pair[0].name, *where, -lead, p_behind)
    return MetricTest(pair[0].name, pair[1].name, *where, lead, p_ahead)
