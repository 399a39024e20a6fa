"""Perplexity under a causal language model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged, runs_within
from textmetrics.core.threads import resolve_threads
from textmetrics.embedders.encoder_options import (
    read_placement,
    read_source,
    read_unknown,
)
from textmetrics.encoders import pinned
from textmetrics.encoders.source import Model

LONGEST_TEXT = 1_000_000  # characters of a candidate with its context
_USUAL_WINDOW = 1024
# The corpus figure weighs a text by its length, so a blank must count as a long one.
_TOKENS_OF_A_BLANK = 100
_CHARACTERS_AT_ONCE = 1 << 20


def slide(length: int, given: int, window: int, stride: int) -> Iterator[tuple[int, int, int]]:
    """Windows as (start, first scored token, stop), which score each token past ``given`` once."""
    start = 0
    while given < length:
        if given < (stop := min(start + window, length)):
            yield start, given, stop
            given = stop
        start += stride


class Perplexity(Metric):
    """exp of the mean negative log-probability of the tokens under a causal language model."""

    kind = "perplexity"
    needs = ()
    optional: tuple[str, ...] = ("contexts",)
    range = (1.0, math.inf)
    higher_is_better = False
    parts = ("logprob", "tokens")
    bottom = 1e12

    def configure(self, options: Options) -> None:
        options.defaults.update(pinned.GPT2)
        model = read_source(options)
        if not isinstance(model, Model):
            raise options.refuse("encoder", model.name, "a causal language model, not word vectors")
        if options.is_foreign and model.name == pinned.GPT2["encoder"]:
            raise options.refuse(
                "lang", options.raw("lang"), "encoder= too, as GPT-2 knows English"
            )
        read_unknown(options, model, "refuse")
        dtype, device, self._batch_tokens = read_placement(options, logits=True)
        usual = min(model.max_tokens, _USUAL_WINDOW)
        self._window = options.integer("max_tokens", usual, 2, model.max_tokens)
        self._stride = options.integer("stride", self._window // 2, 1, self._window - 1)
        if options.flag("use_context", True):
            self._separator = options.sign("separator", options.raw("separator", " "))
            if not isinstance(self._separator, str):
                raise options.refuse("separator", self._separator, "a string")
        else:
            self.optional = ()
        options.finish()

        from textmetrics.encoders.language_model import load_language_model

        self._tokenizer = model.tokenizer
        self._model = load_language_model(model, dtype, device)

    def _lead(self, turns: Sequence[str], candidate: str) -> str:
        """What the model reads before the candidate."""
        context = self._separator.join(turns)
        if (
            not context
            or context.endswith(self._separator)
            or candidate.startswith(self._separator)
        ):
            return context
        return context + self._separator

    def measure(self, rows: Rows) -> Measured:
        leads = [""] * len(rows)
        if self.optional and "contexts" in rows.fields:
            leads = list(map(self._lead, rows.fields["contexts"], rows.candidates))
        distinct: dict[tuple[str, str], int] = {}
        place = []
        for row, pair in enumerate(zip(leads, rows.candidates, strict=True)):
            if sum(map(len, pair)) > LONGEST_TEXT:
                raise RowError(
                    row, f"the text has more than {LONGEST_TEXT:,} characters; score it in parts"
                )
            place.append(distinct.setdefault(pair, len(distinct)))
        pairs, sums = list(distinct), np.zeros((2, len(distinct)))
        for run in runs_within([len(a) + len(b) + 64 for a, b in pairs], _CHARACTERS_AT_ONCE):
            sums[:, run] = self._read(pairs[run])
        logprob, tokens = sums[:, place]
        if np.isnan(logprob).any():
            raise InputError(
                f"{self.name}: the model gave probabilities that are not numbers; "
                "give dtype=float32, or check its weights"
            )
        empty = tokens == 0
        counted = np.where(empty, _TOKENS_OF_A_BLANK, tokens)
        totals = np.column_stack(
            [np.where(empty, -counted * math.log(self.worst), logprob), counted]
        )
        parts = {"logprob": logprob, "tokens": tokens}
        values = np.where(empty, self.worst, _perplexity(*totals.T))
        return Measured(values, parts, {"empty": empty}, row_totals=totals)

    def _read(self, pairs: Sequence[tuple[str, str]]) -> Doubles:
        """[2, pairs]: the log-probability of each candidate after its lead, and its tokens."""
        start, windows, spans = np.array(self._model.start), [], []
        for index, (lead, candidate) in enumerate(pairs):
            if not candidate.strip():
                continue
            own, led = self._tokenizer.verbatim(lead + candidate, len(lead))
            ids, given = np.concatenate([start, own]), len(start) + led
            for begin, first, stop in slide(len(ids), given, self._window, self._stride):
                windows.append(ids[begin:stop])
                spans.append((index, first - begin, stop - first))
        owner, unscored, scored = np.array(spans, np.int64).reshape(-1, 3).T
        threads, packed = resolve_threads(self.threads), Ragged.pack(windows, np.int32)
        found = self._model.log_probabilities(packed, unscored, self._batch_tokens, threads)
        return np.array([np.bincount(owner, weights, len(pairs)) for weights in (found, scored)])

    def corpus_from(self, totals: Doubles) -> float:
        return float(_perplexity(totals[0], totals[1]))

    def corpus_of_each(self, totals: Doubles) -> Doubles:
        return _perplexity(totals[:, 0], totals[:, 1])


def _perplexity(logprob: Doubles, tokens: Doubles) -> Doubles:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.exp(-logprob / tokens)
