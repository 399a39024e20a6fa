"""A metric as a reward function, in the call shapes of TRL, verl and OpenRLHF."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from textmetrics.contract.registry import Spec
from textmetrics.core.arrays import Doubles
from textmetrics.core.columns import as_list
from textmetrics.core.errors import InputError, RowError, warn
from textmetrics.metrics.embedding.credit import Credit
from textmetrics.rewards.batcher import Batcher
from textmetrics.rewards.calls import CallReader, Written
from textmetrics.rewards.cleaning import Cleaner
from textmetrics.rewards.client import Client
from textmetrics.rewards.finding import Extract
from textmetrics.rewards.formula import FLAGS, Formula, Outcome
from textmetrics.rewards.guards import Guards
from textmetrics.rewards.policy import Policy
from textmetrics.rewards.remote import Remote
from textmetrics.rewards.terms import is_address, read_terms

DEFAULT_SPEC = "moverscore:preset=tuned,multi_reference=max"
Bounds = tuple[float, float]
# verl passes no prompt, but its data sets often keep one in extra_info.
_VERL_PROMPTS = ("prompt", "raw_prompt", "question")


def _or_none(values: Doubles, missing: list[bool]) -> list[float | None]:
    pairs = zip(values.tolist(), missing, strict=True)
    return [None if skipped else value for value, skipped in pairs]


class Reward:
    """A metric, or a weighted sum of metrics, as a function for TRL's ``reward_funcs``.

    Rewards are finite, higher is better, and each depends on its own row alone. Calls from several
    threads are merged into batches. It pickles as its settings.

    Args:
        spec: What :func:`textmetrics.load` takes: a spec, a metric, a function, or a list of them
            to add up. Or the address of a server, whose reward this then is. Default: the tuned
            MoverScore against the best reference.
        part: A part to pay for in place of the value, such as ``recall``; or parts by metric name.
        weights: One number above 0 for each metric of a list. Default: 1 each.
        bounds: ``(low, high)`` in the metric's own units, or such pairs by metric name. Values are
            clipped to them. Default: the metric's range, which has to be finite; 0 to 1 for a
            function.
        rescale: Map each metric's bounds onto [0, 1], and take the weighted mean.
        guards: True for those that the metrics need, False, or a list from musing, length,
            repetition, copy, order and keywords.
        max_characters: Where the length guard starts. Default: twice the longest reference + 600.
        extract: True finds answer tags, a box or code, and removes emphasis. Or False, a regular
            expression whose last match counts, or a function from a text to its answer or None.
        tokenizer: The policy's, or its name. It shows whether the chat template opens the
            reasoning, and restores the special tokens that TRL leaves out.
        reasoning_opened: Whether completions begin inside reasoning, if the call does not show it.
        strip_reasoning: Remove reasoning blocks and channels, or what two strings of yours enclose.
        strip_special_tokens: Remove the common special tokens, and those of a list if given one.
        name: The ``__name__`` under which TRL logs it. Default: the metrics' names.
        **options: ``reference_column=``, and likewise for each other field, names the column
            that holds it. All else goes to the metrics, or to a server's :class:`Client`.

    Attributes:
        range: The floor, which an empty completion gets, and the highest reward.
    """

    def __init__(
        self,
        spec: Spec | Sequence[Spec] = DEFAULT_SPEC,
        *,
        reference_column: str | None = None,
        source_column: str | None = None,
        context_column: str | None = None,
        part: str | Mapping[str, str] | None = None,
        weights: Sequence[float] | None = None,
        bounds: Bounds | Mapping[str, Bounds] | None = None,
        rescale: bool = False,
        guards: bool | Sequence[str] = True,
        max_characters: int | None = None,
        extract: Extract = True,
        tokenizer: Any = None,
        reasoning_opened: bool | None = None,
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
        if reasoning_opened is not None and strip_reasoning is False:
            raise InputError("reasoning_opened has no effect with strip_reasoning=False; drop one")
        policy = Policy(tokenizer, reasoning_opened)
        cleaner = Cleaner(strip_reasoning, strip_special_tokens, extract, policy.special_tokens)
        self.formula: Formula | Remote
        if is_address(spec):
            unset = part, weights, bounds, max_characters, rescale or None
            switches = guards, extract, strip_reasoning, strip_special_tokens
            changed = any(v is not None for v in unset) or any(v is not True for v in switches)
            if changed or options.keys() - {"token", "timeout"}:
                raise InputError(
                    "a server's reward is set by its --reward; here give only the columns, name, "
                    "tokenizer, reasoning_opened, token and timeout"
                )
            self.formula = Remote(Client(str(spec), **options))
        else:
            terms = read_terms(spec, part, weights, bounds, options)
            chosen = Guards(guards, max_characters, [term.metric for term in terms])
            self.formula = Formula(terms, chosen, cleaner, rescale)

        named = {k.removesuffix("_column") + "s": v for k, v in columns.items() if v is not None}
        for field in named.keys() - self.formula.reads:
            raise InputError(
                f"{field.removesuffix('s')}_column would have no effect, since nothing in this "
                f"reward reads {field}; leave it out"
            )
        self.reader = CallReader(self.formula.needs, self.formula.optional, named, policy)
        self.batcher: Batcher[list[Written], Outcome] = Batcher(self.formula)
        self.__name__, self.range = name or self.formula.name, self.formula.range
        self._cleaner, self._warned_of_missing = cleaner, False
        self._verl_keys = ("score", *self.formula.keys)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} {self.__name__} from {self.range[0]:g} to {self.range[1]:g}>"
        )

    def __call__(
        self, prompts: Any = None, completions: Any = None, **columns: Any
    ) -> list[float | None]:
        """One reward per completion; None where the row lacks a field, such as its reference."""
        rows = self.reader.read(completions, prompts, columns)
        return self._for_trl(self.batcher.run(rows), columns)

    def _for_trl(self, outcome: Outcome, keywords: Mapping[str, Any]) -> list[float | None]:
        missing, figures = outcome.missing, outcome.table[2:]
        skipped = missing.tolist()
        # Every key is logged in every call, since all ranks must log the same ones.
        if (log_metric := keywords.get("log_metric")) is not None:
            counted = figures if all(skipped) else figures[:, ~missing]
            means = counted.sum(axis=1) / max(counted.shape[1], 1)
            means[outcome.keys.index("missing")] = sum(skipped) / max(len(skipped), 1)
            for key, mean in zip(outcome.keys, means.tolist(), strict=True):
                log_metric(f"rewards/{self.__name__}/{key}", mean)
        if (log_extra := keywords.get("log_extra")) is not None:
            for key, values in zip(outcome.keys, figures, strict=True):
                if key not in FLAGS and not key.startswith("guard."):
                    log_extra(f"{self.__name__}/{key}", _or_none(values, skipped))
        return _or_none(outcome.table[0], skipped)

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
        columns = {
            name: [info.get(name) for info in infos]
            for own in self.reader.columns.values()
            for name in own
            if any(name in info for info in infos)
        }
        columns = self._labelled(len(texts), ground_truths, columns)
        outcome = self.batcher.run(self.reader.read(texts, prompts, columns, templated=True))
        self._warn_of_missing(outcome)
        answers = [
            dict(zip(self._verl_keys, (reward, *figures), strict=True))
            for reward, _, *figures in outcome.table.T.tolist()
        ]
        return answers if batched else answers[0]

    def reward_func(self, queries: Any, prompts: Any, labels: Any) -> dict[str, Any]:
        """OpenRLHF's call. A query is its prompt and the response; the answer holds tensors."""
        import torch

        outcome = self.batcher.run(self.of_queries(queries, prompts, labels))
        return self.for_openrlhf(outcome, lambda values: torch.tensor(values, dtype=torch.float32))

    def check_for_openrlhf(self) -> None:
        """Raise now if a query, a prompt and a label cannot fill the fields that are read."""
        self.of_queries([""], [""], [""])

    def of_queries(self, queries: Any, prompts: Any, labels: Any) -> list[Written]:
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
            responses.append(self._cleaner.response(query, prompt or ""))
        return self.reader.read(responses, prompts, self._labelled(len(queries), labels, {}))

    def _labelled(self, count: int, labels: Any, columns: dict[str, Any]) -> dict[str, Any]:
        """The columns, for the trainers that pass one label.

        It is the reference, or where none is read, the first field that has no column.
        """
        wanted, present = self.reader.columns, {*columns, "prompt"}
        lacking = [field for field in self.formula.needs if present.isdisjoint(wanted[field])]
        for field in ["references", *lacking]:
            if field in wanted and field not in self.reader.named:
                return {**columns, wanted[field][0]: [None] * count if labels is None else labels}
        return columns

    def _warn_of_missing(self, outcome: Outcome) -> None:
        if not self._warned_of_missing and np.count_nonzero(outcome.missing):
            self._warned_of_missing = True
            warn(
                f"{self.__name__}: a sample has no {' or no '.join(self.formula.needs)} and got "
                "the floor; check the labels that the trainer passes (logged as 'missing')",
            )

    def for_openrlhf(self, outcome: Outcome, convert: Callable[[Any], Any]) -> dict[str, Any]:
        self._warn_of_missing(outcome)
        rewards, scores, *figures = map(convert, outcome.table)
        logs = dict(zip(outcome.keys, figures, strict=True))
        return {"rewards": rewards, "scores": scores, "extra_logs": logs}

    def credit(
        self, prompts: Any = None, completions: Any = None, **columns: Any
    ) -> list[Credit | None]:
        """For each completion, its transport distance split among its tokens.

        Takes what a call takes. Offsets count characters of the completion as it was given. None
        stands for a row with an empty completion or with no reference.
        """
        if isinstance(self.formula, Remote):
            raise InputError("a server gives no credit; make a Reward of the metric itself")
        columns.pop("completion_ids", None)  # offsets are into the text that the caller has
        return self.formula.credit(self.reader.read(completions, prompts, columns))


class AsyncReward(Reward):
    """A :class:`Reward` whose call is awaited. The work is done off the event loop."""

    async def __call__(  # type: ignore[override]
        self, prompts: Any = None, completions: Any = None, **columns: Any
    ) -> list[float | None]:
        rows = self.reader.read(completions, prompts, columns)
        return self._for_trl(await asyncio.wrap_future(self.batcher.submit(rows)), columns)

    # inspect.iscoroutinefunction, by which trainers know what to await, accepts an instance that
    # has these. A closure would pass too, but could not be pickled.
    __code__ = __call__.__code__
    __defaults__ = __call__.__defaults__
    __kwdefaults__ = None
    __annotations__ = {}
