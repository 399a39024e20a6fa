"""Perplexity under a causal language model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.errors import InputError, RowError
from textmetrics.core.ragged import Ragged, runs_within
from textmetrics.core.threads import resolve_threads
from textmetrics.encoders import pinned
from textmetrics.encoders.loading import DTYPES
from textmetrics.encoders.source import Model
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.options import Options
from textmetrics.metrics.reader import read_source
from textmetrics.metrics.rows import Rows
from textmetrics.metrics.scores import Measured

LONGEST_TEXT = 1_000_000  # characters of a candidate with its context
_USUAL_WINDOW = 1024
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

    def _configure(self, options: Options) -> None:
        options.defaults.update(pinned.GPT2)
        model = read_source(options)
        if not isinstance(model, Model):
            raise options.refuse("encoder", model.name, "a causal language model, not word vectors")
        dtype, device = options.choice("dtype", DTYPES, "float32"), options.raw("device", "cpu")
        usual = min(model.max_tokens, _USUAL_WINDOW)
        self._window = options.integer("max_tokens", usual, 2, model.max_tokens)
        self._stride = options.integer("stride", self._window // 2, 1, self._window - 1)
        # Each token has a logit for the whole vocabulary, so batches are smaller than an encoder's.
        usual = 512 if device == "cpu" else 4096
        self._batch_tokens = options.integer("batch_tokens", usual, 1, 1 << 20, signed=False)
        if options.flag("use_context", True):
            self._separator = options.sign("separator", options.raw("separator", " "))
            if not isinstance(self._separator, str):
                raise options.refuse("separator", self._separator, "a string")
        else:
            self.optional = ()
        options.finish()

        from textmetrics.encoders.language_model import load_language_model

        self._tokenizer = model.tokenizer
        self._model = load_language_model(model, dtype, str(device))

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

    def _measure(self, rows: Rows) -> Measured:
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
        return Measured(
            _perplexity(logprob, tokens),
            {"logprob": logprob, "tokens": tokens},
            {"empty": tokens == 0},
            totals=np.array([logprob.sum(), tokens.sum()]),
        )

    def _read(self, pairs: Sequence[tuple[str, str]]) -> NDArray[np.float64]:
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
        threads, packed = resolve_threads(self._threads), Ragged.pack(windows, np.int32)
        found = self._model.log_probabilities(packed, unscored, self._batch_tokens, threads)
        return np.array([np.bincount(owner, weights, len(pairs)) for weights in (found, scored)])

    def corpus_from(self, totals: NDArray[np.float64]) -> float:
        return float(_perplexity(totals[0], totals[1]))

    def _corpus_of_each(self, totals: NDArray[np.float64]) -> NDArray[np.float64]:
        return _perplexity(totals[:, 0], totals[:, 1])


def _perplexity(logprob: NDArray[np.float64], tokens: NDArray[np.float64]) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.exp(-logprob / tokens)
