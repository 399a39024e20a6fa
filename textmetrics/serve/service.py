"""What the server does with a request, apart from HTTP."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from textmetrics.contract.metric import Metric, measure_rows
from textmetrics.contract.rows import Rows
from textmetrics.contract.suite import Suite
from textmetrics.core.columns import text_column
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.options import suggest
from textmetrics.rewards.batcher import Batcher
from textmetrics.rewards.calls import CallReader, checked_column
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


@dataclass(frozen=True, eq=False)
class PairwiseJob:
    metrics: tuple[Metric, ...]
    candidates: list[str]
    references: list[str]

    def answer(self) -> Answer:
        return {
            metric.name: {
                "values": _listed(metric.pairwise(self.candidates, self.references)),
                "signature": metric.signature,
            }
            for metric in self.metrics
        }


def _check_keys(body: dict[str, Any], known: Collection[str]) -> None:
    for key in body.keys() - set(known):
        raise InputError(f"the key {key[:80]!r} is unknown; send {', '.join(dict.fromkeys(known))}")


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
    fitted = [metric.fitted(rows) for metric in first.metrics]
    answers: list[Answer] = [{} for _ in jobs]
    for metric, measured in zip(fitted, measure_rows(fitted, rows), strict=True):
        # The answer has the flags, so there is nothing to warn the server's operator of.
        scores, stop = metric.scores_of(measured, len(rows)), 0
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


def _score(jobs: list[ScoreJob | PairwiseJob]) -> list[Answer]:
    groups: dict[Hashable, list[ScoreJob]] = {}
    answers: dict[ScoreJob | PairwiseJob, Answer] = {}
    for job in jobs:
        if isinstance(job, PairwiseJob):
            answers[job] = job.answer()
        else:
            groups.setdefault(job.batch_key, []).append(job)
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
        self.batcher = Batcher(_score)
        self.reward: Reward | None = None
        self.why_no_reward = ""
        chosen = self._choose(settings.get("spec", next(iter(suite))))
        try:
            reward = Reward(chosen, **{k: v for k, v in settings.items() if k != "spec"})
            reward.check_for_openrlhf()
            self.reward = reward
        except InputError as error:
            if settings:
                raise
            self.why_no_reward = f"this server has no reward, unless --reward sets one: {error}"

    @property
    def batches(self) -> int:
        return self.batcher.batches + (self.reward.batcher.batches if self.reward else 0)

    def describe(self) -> Answer:
        """What is served, with all that a remote ``Reward`` has to know of the reward."""
        facts: Answer = {"metrics": {name: metric.signature for name, metric in self.suite.items()}}
        if self.reward is None:
            return facts | {"reward": None, "why_no_reward": self.why_no_reward}
        wanted = ("range", "needs", "optional", "reads", "keys")
        shape = {key: getattr(self.reward.formula, key) for key in wanted}
        return facts | {"reward": self.reward.__name__, "reward_shape": shape}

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
            rows = Rows([text], {field: [(text,)] for field in metric.usual_fields})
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
        return self.batcher.submit(ScoreJob(tuple(suite.values()), rows, corpus))

    def submit_pairwise(self, body: dict[str, Any]) -> Future[Answer]:
        _check_keys(body, ("candidates", "references", "metrics"))
        names = body.get("metrics")
        metrics = self.suite.values() if names is None else self._choose(names)
        left, right = (text_column(body[side], side) for side in ("candidates", "references"))
        return self.batcher.submit(PairwiseJob(tuple(metrics), left, right))

    def _served_reward(self) -> Reward:
        if self.reward is None:
            raise InputError(self.why_no_reward)
        return self.reward

    def submit_queries(self, body: dict[str, Any]) -> Future[Outcome]:
        reward = self._served_reward()
        _check_keys(body, ("query", "prompts", "labels"))
        rows = reward.of_queries(body["query"], body.get("prompts"), body.get("labels"))
        return reward.batcher.submit(rows)

    def submit_completions(self, body: dict[str, Any]) -> Future[Outcome]:
        reward = self._served_reward()
        _check_keys(body, ("completions", "prompts", "openings", *reward.formula.reads))
        # The caller has chosen its columns, and sends each under the name of its field.
        named = {field: field for field in reward.formula.reads if field in body}
        reader = CallReader(reward.formula.needs, (), named, reward.reader.policy)
        rows = reader.read(body["completions"], body.get("prompts"), body)
        for row, opening in enumerate(checked_column(body.get("openings"), "openings", len(rows))):
            if not isinstance(opening, str | bool | None):
                raise RowError(row, "the opening is not valid; give a string, true, false or null")
            if (opening is not None and reader.policy.opened is None) or isinstance(opening, bool):
                rows[row] = rows[row]._replace(opening=opening)
        return reward.batcher.submit(rows)

    def reward_answer(self, outcome: Outcome) -> Answer:
        return self._served_reward().for_openrlhf(outcome, np.ndarray.tolist)
