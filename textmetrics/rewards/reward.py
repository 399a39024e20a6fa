"""A metric as a reward function, in the call shapes of TRL, verl and OpenRLHF."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.columns import as_list
from textmetrics.core.errors import InputError, RowError
from textmetrics.metrics.credit import Credit
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.rows import COMMON_FIELDS
from textmetrics.rewards.batcher import Batcher
from textmetrics.rewards.cleaning import Cleaner
from textmetrics.rewards.formula import FLAGS, Formula, Outcome
from textmetrics.rewards.guards import Guards
from textmetrics.rewards.samples import (
    Sample,
    SampleReader,
    completion_text,
    opening,
)
from textmetrics.rewards.terms import read_terms

Pair = tuple[float, float]
# verl passes no prompt, but its data sets often keep one in extra_info.
_VERL_PROMPTS = ("prompt", "raw_prompt", "question")


def _or_none(values: NDArray[np.float64], missing: NDArray[np.bool_]) -> list[float | None]:
    pairs = zip(values.tolist(), missing.tolist(), strict=True)
    return [None if skipped else value for value, skipped in pairs]


class Reward:
    """A metric, or a weighted sum of metrics, as a function for TRL's ``reward_funcs``.

    Rewards are finite, higher is better, and each depends on its own row alone. Calls from several
    threads are merged into batches. It pickles as its settings.

    Args:
        spec: What :func:`textmetrics.load` takes: a spec, a metric, or a list of them to add up.
        weights: One number above 0 for each metric of a list. Default: 1 each.
        bounds: ``(low, high)`` in the metric's own units, or such pairs by metric name. Values are
            clipped to them. Default: the metric's range, which then has to be finite.
        rescale: Map each metric's bounds onto [0, 1], and take the weighted mean.
        guards: True, False, or a list from length, repetition, copy, order and keywords.
        max_characters: Where the length guard starts. Default: about twice the longest reference.
        strip_reasoning: Remove ``<think>`` blocks, or those between two strings of your own.
        strip_special_tokens: Remove the common special tokens, and those of a list if given one.
        name: The ``__name__`` under which TRL logs it. Default: the metrics' names.
        **options: ``reference_column=``, and likewise for each other field, names the column
            that holds it. All else goes to the metrics.

    Attributes:
        range: The floor, which an empty completion gets, and the highest reward.
    """

    def __init__(
        self,
        spec: str | Metric | Sequence[str | Metric],
        *,
        reference_column: str | None = None,
        source_column: str | None = None,
        context_column: str | None = None,
        weights: Sequence[float] | None = None,
        bounds: Pair | Mapping[str, Pair] | None = None,
        rescale: bool = False,
        guards: bool | Sequence[str] = True,
        max_characters: int | None = None,
        strip_reasoning: bool | tuple[str, str] = True,
        strip_special_tokens: bool | Sequence[str] = True,
        name: str | None = None,
        **options: Any,
    ) -> None:
        columns = {key: options.pop(key) for key in list(options) if key.endswith("_column")}
        columns.update(
            reference_column=reference_column,
            source_column=source_column,
            context_column=context_column,
        )
        for key, value in {**columns, "name": name}.items():
            if value is not None and (not isinstance(value, str) or not value):
                raise InputError(f"{key}={value!r} is not valid; give a string that is not empty")
        if not isinstance(rescale, bool):
            raise InputError(f"rescale={rescale!r} is not valid; give True or False")
        chosen = Guards(guards, max_characters)
        cleaner = Cleaner(strip_reasoning, strip_special_tokens)
        formula = Formula(read_terms(spec, weights, bounds, options), chosen, rescale)

        named = {k.removesuffix("_column") + "s": v for k, v in columns.items() if v is not None}
        read = {*formula.needs, *formula.optional, *(COMMON_FIELDS if chosen.names else ())}
        for field in named.keys() - read:
            raise InputError(
                f"{field.removesuffix('s')}_column would have no effect, since nothing in this "
                f"reward reads {field}; leave it out"
            )
        self._formula, self._batcher = formula, Batcher(formula)
        self._reader = SampleReader(formula.needs, formula.optional, named, cleaner)
        self.__name__ = name or "+".join(metric.name for metric in formula.metrics)
        self.range = formula.range

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} {self.__name__} from {self.range[0]:g} to {self.range[1]:g}>"
        )

    def __call__(
        self, prompts: Any = None, completions: Any = None, **columns: Any
    ) -> list[float | None]:
        """One reward per completion; None where the row lacks a field, such as its reference."""
        samples = self._reader.read(completions, prompts, columns)
        return self._for_trl(self._batcher.run(samples), columns)

    def _for_trl(self, outcome: Outcome, keywords: Mapping[str, Any]) -> list[float | None]:
        missing = outcome.logs["missing"] > 0
        log_metric: Callable[[str, float], None] | None = keywords.get("log_metric")
        log_extra: Callable[[str, list[Any]], None] | None = keywords.get("log_extra")
        # Every key is logged in every call, since all ranks must log the same ones.
        for key, values in outcome.logs.items():
            if log_metric is not None:
                counted = values if key == "missing" or missing.all() else values[~missing]
                mean = float(counted.sum()) / max(len(counted), 1)
                log_metric(f"rewards/{self.__name__}/{key}", mean)
            if log_extra is not None and key not in FLAGS and not key.startswith("guard."):
                log_extra(f"{self.__name__}/{key}", _or_none(values, missing))
        return _or_none(outcome.rewards, missing)

    def compute_score(
        self,
        data_source: Any = None,
        solution_str: Any = None,
        ground_truth: Any = None,
        extra_info: Any = None,
        *,
        data_sources: Any = None,
        solution_strs: Any = None,
        ground_truths: Any = None,
        extra_infos: Any = None,
        reward_router_address: Any = None,
        reward_model_tokenizer: Any = None,
    ) -> Any:
        """verl's call: ``{"score": reward, **parts}``, or a list of those for its batch form."""
        batched = solution_strs is not None
        if not batched:
            solution_strs, ground_truths, extra_infos = [solution_str], [ground_truth], [extra_info]
        texts = as_list(solution_strs, "solution_strs")
        given = [None] * len(texts) if extra_infos is None else as_list(extra_infos, "extra_infos")
        infos = [info if isinstance(info, Mapping) else {} for info in given]
        prompts = [
            next((info[key] for key in _VERL_PROMPTS if info.get(key) is not None), None)
            for info in infos
        ]
        names = {name for own in self._reader.columns.values() for name in own}
        columns = {
            name: [info.get(name) for info in infos]
            for name in names
            if any(name in info for info in infos)
        }
        outcome = self._batcher.run(self._labelled(texts, prompts, ground_truths, columns))
        self._warn_of_missing(outcome)
        table = {"score": outcome.rewards, **outcome.logs}
        rows = zip(*(values.tolist() for values in table.values()), strict=True)
        answers = [dict(zip(table, row, strict=True)) for row in rows]
        return answers if batched else answers[0]

    def reward_func(self, queries: Any, prompts: Any, labels: Any) -> dict[str, Any]:
        """OpenRLHF's call. A query is its prompt and the response; the answer holds tensors."""
        import torch

        outcome = self._batcher.run(self._of_queries(queries, prompts, labels))
        return self._for_openrlhf(outcome, lambda values: torch.tensor(values, dtype=torch.float32))

    def _check_for_openrlhf(self) -> None:
        """Raise now if a query, a prompt and a label cannot fill the fields that are read."""
        self._of_queries([""], [""], [""])

    def _submit(self, samples: list[Sample]) -> Future[Outcome]:
        return self._batcher.submit(samples)

    def _of_queries(self, queries: Any, prompts: Any, labels: Any) -> list[Sample]:
        queries = as_list(queries, "queries")
        prompts = [None] * len(queries) if prompts is None else as_list(prompts, "prompts")
        if len(prompts) != len(queries):
            raise InputError(
                f"there are {len(queries)} queries but {len(prompts)} prompts; give one for each"
            )
        responses = []
        for row, (query, prompt) in enumerate(zip(queries, prompts, strict=True)):
            if not isinstance(query, str) or not isinstance(prompt, str | None):
                raise RowError(row, "a query or its prompt is not text; give both as strings")
            responses.append(self._reader.cleaner.response(query, prompt or ""))
        return self._labelled(responses, prompts, labels, {})

    def _labelled(
        self, texts: list[str], prompts: list[Any], labels: Any, columns: dict[str, Any]
    ) -> list[Sample]:
        """Samples for the trainers that pass one label.

        It is the reference, or where none is read, the first field that has no column.
        """
        wanted, present = self._reader.columns, {*columns, "prompt"}
        lacking = [field for field in self._formula.needs if present.isdisjoint(wanted[field])]
        for field in ["references", *lacking]:
            if field in wanted and field not in self._reader.named:
                labels = [None] * len(texts) if labels is None else labels
                columns = {**columns, wanted[field][0]: labels}
                break
        return self._reader.read(texts, prompts, columns)

    def _warn_of_missing(self, outcome: Outcome) -> None:
        if outcome.logs["missing"].any():
            self._formula.warn_once(
                "missing",
                f"{self.__name__}: a sample has no {' or no '.join(self._formula.needs)} and got "
                "the floor; check the labels that the trainer passes (logged as 'missing')",
            )

    def _for_openrlhf(self, outcome: Outcome, convert: Callable[[Any], Any]) -> dict[str, Any]:
        self._warn_of_missing(outcome)
        return {
            "rewards": convert(outcome.rewards),
            "scores": convert(outcome.scores),
            "extra_logs": {key: convert(values) for key, values in outcome.logs.items()},
        }

    def credit(
        self, prompts: Any = None, completions: Any = None, **columns: Any
    ) -> list[Credit | None]:
        """For each completion, its transport distance split among its tokens.

        Takes what a call takes. Offsets count characters of the completion as it was given. None
        stands for a row with an empty completion or with no reference.
        """
        if len(self._formula.metrics) > 1:
            raise InputError(f"{self.__name__} is a sum; make a Reward of one metric for credit")
        raw = as_list(completions, "completions")
        starts = [None] * len(raw) if prompts is None else as_list(prompts, "prompts")
        samples = self._reader.read(raw, starts, columns)
        credits = self._formula.credit(samples)
        for row, credit in enumerate(credits):
            if credit is not None:
                text = completion_text(raw[row], row)
                offsets = self._reader.cleaner.restore(credit.offsets, text, opening(starts[row]))
                credits[row] = dataclasses.replace(credit, offsets=offsets)
        return credits


class AsyncReward(Reward):
    """A :class:`Reward` whose call is awaited. The work is done off the event loop."""

    async def __call__(  # type: ignore[override]
        self, prompts: Any = None, completions: Any = None, **columns: Any
    ) -> list[float | None]:
        samples = self._reader.read(completions, prompts, columns)
        return self._for_trl(await asyncio.wrap_future(self._submit(samples)), columns)

    # inspect.iscoroutinefunction, by which trainers know what to await, accepts an instance that
    # has these. A closure would pass too, but could not be pickled.
    __code__ = __call__.__code__
    __defaults__ = __call__.__defaults__
    __kwdefaults__ = None
    __annotations__ = {}
