"""What the server does with a request, apart from HTTP."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from textmetrics.core.errors import InputError
from textmetrics.metrics.metric import Metric, measure_rows
from textmetrics.metrics.options import suggest
from textmetrics.metrics.rows import Rows
from textmetrics.metrics.suite import Suite
from textmetrics.rewards.batcher import Batcher
from textmetrics.rewards.formula import Outcome
from textmetrics.rewards.reward import Reward

Answer = dict[str, Any]


@dataclass(frozen=True, eq=False)
class ScoreJob:
    metrics: tuple[Metric, ...]
    rows: Rows
    corpus: bool

    @property
    def batch_key(self) -> Hashable:
        """Jobs that agree in this are merged. One whose figures depend on its rows stays alone."""
        if self.corpus or any(m.set_level or m.fits_references for m in self.metrics):
            return self
        return self.metrics, (*self.rows.fields, *self.rows.numbers)


def _listed(values: Any) -> Any:
    """JSON has no NaN, so that is null."""
    return np.ma.masked_invalid(np.asarray(values, np.float64)).tolist()


def _joined(pieces: list[Rows]) -> Rows:
    first = pieces[0]
    return Rows(
        list(chain.from_iterable(rows.candidates for rows in pieces)),
        {f: list(chain.from_iterable(rows.fields[f] for rows in pieces)) for f in first.fields},
        {f: np.concatenate([rows.numbers[f] for rows in pieces]) for f in first.numbers},
    )


def _score_together(jobs: list[ScoreJob]) -> list[Answer]:
    first = jobs[0]
    rows = first.rows if len(jobs) == 1 else _joined([job.rows for job in jobs])
    fitted = [metric._fitted(rows) for metric in first.metrics]
    answers: list[Answer] = [{} for _ in jobs]
    for metric, measured in zip(fitted, measure_rows(fitted, rows), strict=True):
        # The answer has the flags, so there is nothing to warn the server's operator of.
        scores, stop = metric._scores(measured, len(rows)), 0
        for job, answer in zip(jobs, answers, strict=True):
            own = slice(stop, stop := stop + len(job.rows))
            answer[metric.name] = {
                "values": None if scores.values is None else _listed(scores.values[own]),
                "parts": {
                    part: _listed(values if metric.set_level else values[own])
                    for part, values in scores.parts.items()
                },
                "flags": {flag: values[own].tolist() for flag, values in scores.flags.items()},
                "corpus": _listed(scores.corpus) if job.corpus or metric.set_level else None,
                "signature": scores.signature,
            }
    return answers


def _score(jobs: list[ScoreJob]) -> list[Answer]:
    groups: dict[Hashable, list[ScoreJob]] = {}
    for job in jobs:
        groups.setdefault(job.batch_key, []).append(job)
    answers: dict[ScoreJob, Answer] = {}
    for group in groups.values():
        answers.update(zip(group, _score_together(group), strict=True))
    return [answers[job] for job in jobs]


class Service:
    """The served metrics, and a reward made of them.

    ``settings`` are the reward's arguments, with ``spec`` naming served metrics. Without any, the
    reward is the first metric, if that can be one as it is.
    """

    def __init__(self, suite: Suite, settings: Mapping[str, Any]) -> None:
        self.suite = suite
        self._batcher = Batcher(_score)
        self.reward: Reward | None = None
        self.why_no_reward = ""
        chosen = self._choose(settings.get("spec", next(iter(suite))))
        try:
            reward = Reward(chosen, **{k: v for k, v in settings.items() if k != "spec"})
            reward._check_for_openrlhf()
            self.reward = reward
        except InputError as error:
            if settings:
                raise
            self.why_no_reward = f"this server has no reward, unless --reward sets one: {error}"

    @property
    def batches(self) -> int:
        return self._batcher.batches + (self.reward._batcher.batches if self.reward else 0)

    def _choose(self, names: Any) -> list[Metric]:
        """Only by name: a request must never make the server load a model or open a file."""
        names = [names] if isinstance(names, str) else names
        if not isinstance(names, Sequence) or not names:
            raise InputError(f"give the metrics as a list of names from {', '.join(self.suite)}")
        for name in names:
            if not isinstance(name, str) or name not in self.suite:
                shown = str(name)[:80]
                raise InputError(
                    f"the metric {shown!r} is not served here{suggest(shown, self.suite)}; "
                    f"choose from {', '.join(self.suite)}"
                )
        return [self.suite[name] for name in dict.fromkeys(names)]

    def warm_up(self) -> None:
        """Compile and load now what would otherwise hold up the first request."""
        text = "The ferry left late. Fog had closed the harbour."
        for metric in self.suite.values():
            rows = Rows([text], {field: [(text,)] for field in metric.needs})
            if not metric.fits_references and not metric.set_level:
                try:
                    measure_rows([metric], rows)
                except InputError:  # a table of the user's may not know these words
                    continue

    def submit_score(self, body: dict[str, Any]) -> Future[Answer]:
        names, corpus = body.pop("metrics", None), body.pop("corpus", False)
        if not isinstance(corpus, bool):
            raise InputError("corpus is not valid; give true or false")
        suite = self.suite if names is None else Suite(self._choose(names))
        candidates = body.pop("candidates")
        rows = Rows.check(" + ".join(suite), candidates, body, suite.needs, suite.optional)
        return self._batcher.submit(ScoreJob(tuple(suite.values()), rows, corpus))

    def submit_reward(self, body: dict[str, Any]) -> Future[Outcome]:
        if self.reward is None:
            raise InputError(self.why_no_reward)
        for key in body.keys() - {"query", "prompts", "labels"}:
            raise InputError(f"the key {key[:80]!r} is unknown; send query, prompts and labels")
        samples = self.reward._of_queries(body["query"], body.get("prompts"), body.get("labels"))
        return self.reward._submit(samples)

    def reward_answer(self, outcome: Outcome) -> Answer:
        assert self.reward is not None
        return self.reward._for_openrlhf(outcome, np.ndarray.tolist)
