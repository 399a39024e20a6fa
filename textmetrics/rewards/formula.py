"""From samples to rewards: the metrics, their sum, the guards and the scale."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.errors import InputError, RowError, warn
from textmetrics.metrics.credit import Credit, token_credit
from textmetrics.metrics.metric import Metric, measure_rows
from textmetrics.metrics.rows import Rows
from textmetrics.metrics.scores import Measured
from textmetrics.rewards.guards import Guards
from textmetrics.rewards.samples import LONGEST_COMPLETION, Sample
from textmetrics.rewards.terms import Term
from textmetrics.text.segments import has_words

T = TypeVar("T")
Floats = NDArray[np.float64]
FLAGS = ("empty", "truncated", "missing")
_SHORT = 256  # characters, for which no metric refuses a completion


@dataclass(frozen=True)
class Outcome:
    """A reward per row, the same from 0 to 1, and finite figures to log under fixed keys.

    A row that is flagged ``missing`` has the floor, for the trainers that cannot skip it.
    """

    rewards: Floats
    scores: Floats
    logs: dict[str, Floats]

    def take(self, rows: slice) -> Outcome:
        logs = {key: values[rows] for key, values in self.logs.items()}
        return Outcome(self.rewards[rows], self.scores[rows], logs)


class Formula:
    """reward = floor + guards × (Σ weight × bounded value − floor), and nothing from the batch."""

    def __init__(self, terms: list[Term], guards: Guards, rescale: bool) -> None:
        self.terms, self._guards, self._rescale = terms, guards, rescale
        self.metrics = [term.metric for term in terms]
        for name in {metric.name for metric in self.metrics} & {"score", *FLAGS}:
            raise InputError(f"a reward logs {name!r} itself; give the metric another name=")
        self.needs = tuple(dict.fromkeys(f for metric in self.metrics for f in metric.needs))
        self.optional = tuple(dict.fromkeys(f for metric in self.metrics for f in metric.optional))
        ends = np.array([np.sort(t.merit(np.array([t.low, t.high]))) for t in terms])
        self._weights = np.array([term.weight for term in terms])
        if rescale:
            # Each metric counts by its weight, whatever its units.
            self._weights /= self._weights.sum() * (ends[:, 1] - ends[:, 0])
        self._floor, self._ceiling = self._sum(ends).tolist()
        self.range = (0.0, 1.0) if rescale else (self._floor, self._ceiling)
        self._warned: set[str] = set()

    def _sum(self, merits: Iterable[Floats]) -> Floats:
        # Term by term, since a matrix product may round a row by its place in the batch.
        return np.add.reduce([w * m for w, m in zip(self._weights, merits, strict=True)])

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            warn(message)

    def _complete(self, sample: Sample) -> bool:
        return all(field in sample.fields for field in self.needs)

    def __call__(self, jobs: list[list[Sample]]) -> list[Outcome]:
        outcome, answers, start = self._evaluate(list(chain.from_iterable(jobs))), [], 0
        for job in jobs:
            answers.append(outcome.take(slice(start, start + len(job))))
            start += len(job)
        return answers

    def _evaluate(self, samples: list[Sample]) -> Outcome:
        count = len(samples)
        logs: dict[str, Floats] = {}
        for term in self.terms:
            logs[term.metric.name] = np.full(count, term.worst)
            logs |= {f"{term.metric.name}.{part}": np.zeros(count) for part in term.metric.parts}
        flags = {flag: np.zeros(count, bool) for flag in FLAGS}

        # Rows that have the same optional fields are scored together.
        groups: dict[tuple[str, ...], list[int]] = {}
        for row, sample in enumerate(samples):
            if not self._complete(sample):
                flags["missing"][row] = True
            elif not has_words(sample.text[:LONGEST_COMPLETION]):
                flags["empty"][row] = True
            else:
                present = tuple(field for field in self.optional if field in sample.fields)
                groups.setdefault((*self.needs, *present), []).append(row)
        for fields, members in groups.items():
            found = self._attempt(partial(measure_rows, self.metrics), samples, members, fields)
            flags["missing"][members] = True
            for own, longest, measured in found:
                flags["missing"][own] = False
                flags["truncated"][own] = [len(samples[row].text) > longest for row in own]
                for term, figures in zip(self.terms, measured, strict=True):
                    self._record(term, figures, own, logs, flags)

        factors, live = np.ones((count, len(self._guards.names))), list(chain(*groups.values()))
        if live:
            factors[live] = self._guards.factors(samples[row] for row in live)
        rewards = self._sum(term.merit(logs[term.metric.name]) for term in self.terms)
        # Written as a loss, so that a row that no guard touches keeps the metric's exact value.
        rewards -= (1 - factors.prod(axis=1)) * (rewards - self._floor)
        rewards = rewards.clip(self._floor, self._ceiling)
        scores = (rewards - self._floor) / (self._ceiling - self._floor)
        logs |= {f"guard.{name}": factors[:, k] for k, name in enumerate(self._guards.names)}
        logs |= {flag: raised.astype(np.float64) for flag, raised in flags.items()}
        return Outcome(scores if self._rescale else rewards, scores, logs)

    def credit(self, samples: list[Sample]) -> list[Credit | None]:
        """The first metric's credit, with offsets into the cleaned texts."""
        members = [row for row, sample in enumerate(samples) if self._complete(sample)]
        found = self._attempt(partial(token_credit, self.metrics[0]), samples, members, self.needs)
        credits = {row: c for own, _, some in found for row, c in zip(own, some, strict=True)}
        return [credits.get(row) for row in range(len(samples))]

    def _attempt(
        self,
        work: Callable[[Rows], T],
        samples: list[Sample],
        members: list[int],
        fields: tuple[str, ...],
    ) -> Iterator[tuple[list[int], int, T]]:
        """Do ``work`` on the members. A row that it refuses is tried shorter, and then left out.

        Yields some members, the characters to which their texts were cut, and their result.
        """
        pending = [(members, LONGEST_COMPLETION)]
        while pending:
            members, longest = pending.pop()
            texts = [samples[row].text[:longest] for row in members]
            columns = {field: [samples[row].fields[field] for row in members] for field in fields}
            try:
                yield members, longest, work(Rows(texts, columns))
            except RowError as error:
                if half := len(members) // 2:
                    pending += [(members[:half], longest), (members[half:], longest)]
                elif len(texts[0]) > _SHORT:
                    pending.append((members, len(texts[0]) // 2))
                else:
                    self.warn_once("refused", f"a row cannot be rewarded: {error.reason}")

    def _record(
        self,
        term: Term,
        measured: Measured,
        members: list[int],
        logs: dict[str, Floats],
        flags: dict[str, NDArray[np.bool_]],
    ) -> None:
        name, values, none = term.metric.name, measured.values, np.zeros(len(members), bool)
        assert values is not None
        raised = {"empty": none, "truncated": none} | measured.flags
        # An infinite value is logged as the bound that it is clipped to.
        values = np.where(np.isinf(values), values.clip(term.low, term.high), values)
        logs[name][members] = np.where(raised["empty"] | np.isnan(values), term.worst, values)
        for part in term.metric.parts:
            figures = measured.parts[part]
            logs[f"{name}.{part}"][members] = np.where(np.isfinite(figures), figures, 0)
        flags["empty"][members] |= raised["empty"]
        flags["truncated"][members] |= raised["truncated"]
        self._report_once(term.metric, raised)

    def _report_once(self, metric: Metric, raised: dict[str, NDArray[np.bool_]]) -> None:
        """The metric's own warnings would come at every step; the logs count the flags anyway."""
        topics = {f"{metric.name} {flag}" for flag, rows in raised.items() if rows.any()}
        if not topics <= self._warned:
            self._warned |= topics
            metric._report(raised)
