"""From samples to rewards: the metrics, their sum, the guards and the scale."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import TypeVar

import numpy as np

from textmetrics.contract.metric import Metric, measure_rows
from textmetrics.contract.rows import COMMON_FIELDS, Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles, Mask
from textmetrics.core.errors import InputError, RowError, warn
from textmetrics.metrics.embedding.credit import Credit, token_credit
from textmetrics.rewards.calls import Written
from textmetrics.rewards.cleaning import Cleaner
from textmetrics.rewards.guards import Guards
from textmetrics.rewards.samples import LONGEST_COMPLETION, Sample, samples_of
from textmetrics.rewards.terms import Term
from textmetrics.text.segments import has_words

T = TypeVar("T")
FLAGS = ("empty", "truncated", "missing")
_EMPTY, _TRUNCATED, _MISSING = -3, -2, -1
_SHORT = 256  # characters, for which no metric refuses a completion


@dataclass(frozen=True)
class Outcome:
    """A column per completion: its reward, the same from 0 to 1, and a figure for each key to log.

    All are finite. A row that is flagged ``missing`` has the floor, for the trainers that cannot
    skip it.
    """

    keys: tuple[str, ...]
    table: Doubles

    @property
    def missing(self) -> Mask:
        return self.table[_MISSING] > 0

    def cut(self, jobs: Sequence[Sized]) -> list[Outcome]:
        edges = pairwise(accumulate(map(len, jobs), initial=0))
        return [Outcome(self.keys, self.table[:, start:stop]) for start, stop in edges]


class Formula:
    """reward = floor + guards × (Σ weight × bounded value − floor), and nothing from the batch."""

    def __init__(self, terms: list[Term], guards: Guards, cleaner: Cleaner, rescale: bool) -> None:
        self._terms, self._guards, self._cleaner, self._rescale = terms, guards, cleaner, rescale
        self._metrics = [term.metric for term in terms]
        for name in {metric.name for metric in self._metrics} & {"score", *FLAGS}:
            raise InputError(f"a reward logs {name!r} itself; give the metric another name=")
        self.name = "+".join(term.key for term in terms)
        self.needs = tuple(dict.fromkeys(f for metric in self._metrics for f in metric.needs))
        self.optional = tuple(dict.fromkeys(f for metric in self._metrics for f in metric.optional))
        self.reads = (*self.needs, *self.optional, *(COMMON_FIELDS if guards.names else ()))

        unscored: dict[str, float] = {}
        for term in terms:
            name, parts = term.metric.name, term.metric.parts
            unscored |= dict.fromkeys([name, *(f"{name}.{part}" for part in parts)], 0.0)
            unscored[term.key] = term.worst
        self._factors = slice(2 + len(unscored), _EMPTY)
        unscored |= {f"guard.{name}": 1.0 for name in guards.names} | dict.fromkeys(FLAGS, 0.0)
        self.keys = tuple(unscored)
        self._unscored = np.array([0.0, 0.0, *unscored.values()])[:, None]
        self._lines = {key: line for line, key in enumerate(self.keys, 2)}

        self._weights = [term.sign * term.weight for term in terms]
        if rescale:
            # Each metric counts by its weight, whatever its units.
            total = sum(term.weight for term in terms)
            self._weights = [t.sign * t.weight / (total * (t.high - t.low)) for t in terms]
        ends = [np.array([t.worst, t.high if t.sign > 0 else t.low]) for t in terms]
        self._floor, self._ceiling = self._sum(ends).tolist()
        self.range = (0.0, 1.0) if rescale else (self._floor, self._ceiling)
        self._warned: set[str] = set()

    def _sum(self, values: list[Doubles]) -> Doubles:
        # Term by term, since a matrix product may round a row by its place in the batch.
        total = np.zeros(len(values[0]))
        for term, weight, own in zip(self._terms, self._weights, values, strict=True):
            total += weight * np.minimum(np.maximum(own, term.low), term.high)
        return total

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            warn(message)

    def _complete(self, sample: Sample) -> bool:
        return all(map(sample.fields.__contains__, self.needs))

    def __call__(self, jobs: list[list[Written]]) -> list[Outcome]:
        samples = samples_of(chain.from_iterable(jobs), self._cleaner)
        table = self._unscored.repeat(len(samples), axis=1)
        # Rows that have the same optional fields are scored together.
        groups: dict[tuple[str, ...], list[int]] = {}
        for row, sample in enumerate(samples):
            if not self._complete(sample):
                table[_MISSING, row] = 1
            elif not has_words(sample.text[:LONGEST_COMPLETION]):
                table[_EMPTY, row] = 1
            else:
                present = tuple(filter(sample.fields.__contains__, self.optional))
                groups.setdefault(present, []).append(row)
        for present, members in groups.items():
            self._measure(samples, members, (*self.needs, *present), table)

        rewards = self._sum([table[self._lines[term.key]] for term in self._terms])
        if self._guards.names:
            # Written as a loss, so that a row that no guard touches keeps the metric's exact value.
            rewards -= (1 - table[self._factors].prod(axis=0)) * (rewards - self._floor)
        rewards = np.maximum(rewards, self._floor)
        table[1] = (rewards - self._floor) / (self._ceiling - self._floor)
        table[0] = table[1] if self._rescale else rewards
        return Outcome(self.keys, table).cut(jobs)

    def _measure(
        self, samples: list[Sample], members: list[int], fields: tuple[str, ...], table: Doubles
    ) -> None:
        work = partial(measure_rows, self._metrics)
        table[_MISSING, members] = 1
        for own, longest, measured in self._attempt(work, samples, members, fields):
            figures = self._unscored.repeat(len(own), axis=1)
            for term, found in zip(self._terms, measured, strict=True):
                self._record(term, found, figures)
            # What was not read could be anything, so it earns nothing.
            if unread := [at for at, row in enumerate(own) if len(samples[row].text) > longest]:
                figures[:, unread] = self._unscored
                figures[_TRUNCATED, unread] = 1
            if self._guards.names:
                figures[self._factors] = self._guards.factors([samples[row] for row in own])
            table[:, own] = figures

    def credit(self, rows: list[Written]) -> list[Credit | None]:
        """With offsets into the completions as they were written."""
        if len(self._terms) > 1 or self._terms[0].part:
            raise InputError(f"{self.name} is a sum or a part; credit is for one whole metric")
        samples = samples_of(rows, self._cleaner)
        members = [row for row, sample in enumerate(samples) if self._complete(sample)]
        work, credits = partial(token_credit, self._metrics[0]), {}
        for own, longest, found in self._attempt(work, samples, members, self.needs):
            for row, credit in zip(own, found, strict=True):
                if credit is not None and len(samples[row].text) <= longest:
                    place = rows[row].text, rows[row].opening, samples[row].prose
                    offsets = self._cleaner.restore(credit.offsets, *place)
                    credits[row] = replace(credit, offsets=offsets)
        return [credits.get(row) for row in range(len(samples))]

    def _attempt(
        self,
        work: Callable[[Rows], T],
        samples: list[Sample],
        members: list[int],
        fields: tuple[str, ...],
    ) -> Iterator[tuple[list[int], int, T]]:
        """Do ``work`` on the members. A row that it refuses is tried short, to see if its length is
        the cause, and otherwise left out.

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
                    pending.append((members, _SHORT))
                else:
                    self._warn_once("refused", f"a row cannot be rewarded: {error.reason}")

    def _record(self, term: Term, measured: Measured, figures: Doubles) -> None:
        assert measured.values is not None
        first, paid = self._lines[term.metric.name], figures[self._lines[term.key]]
        own = figures[first : first + 1 + len(term.metric.parts)]
        own[:] = [measured.values, *map(measured.parts.__getitem__, term.metric.parts)]
        if not np.isfinite(own).all():
            # An infinite value is logged as the bound that it is clipped to.
            np.nan_to_num(paid, copy=False, nan=term.worst, neginf=term.low, posinf=term.high)
            own[~np.isfinite(own)] = 0
        if term.assumed and (paid.min() < term.low or paid.max() > term.high):
            cure = f"give bounds={{{term.key!r}: (low, high)}}"
            self._warn_once(
                term.key, f"{term.key} gave a value outside 0 to 1, now clipped; {cure}"
            )
        if any(map(np.count_nonzero, measured.flags.values())):
            none = np.zeros(len(paid), bool)
            raised = {"empty": none, "truncated": none} | measured.flags
            paid[raised["empty"]] = term.worst
            figures[_EMPTY, raised["empty"]] = figures[_TRUNCATED, raised["truncated"]] = 1
            self._report_once(term.metric, raised)

    def _report_once(self, metric: Metric, raised: dict[str, Mask]) -> None:
        """The metric's own warnings would come at every step; the logs count the flags anyway."""
        topics = {f"{metric.name} {flag}" for flag, rows in raised.items() if rows.any()}
        if not topics <= self._warned:
            self._warned |= topics
            metric.warn_of(raised)
