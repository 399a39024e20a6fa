"""UNION (Guan and Huang, 2020) and DisScore: the probability that a person wrote a story."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from textmetrics.encoders.pairs import Pairs
from textmetrics.metrics.checkpoint import read_checkpoint
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.options import Options
from textmetrics.metrics.pair_reader import PairReader
from textmetrics.metrics.rows import Rows
from textmetrics.metrics.scores import Measured
from textmetrics.metrics.union_view import SentenceCosts
from textmetrics.text.canonical_story import canonical_story
from textmetrics.text.perturb.story import Story
from textmetrics.text.repeats import excess_repeats
from textmetrics.text.segments import has_words

# At most 50 MB of token vectors from a base-sized encoder.
_CHUNK_TOKENS = 16_384


class Union(Metric):
    """How likely a story is to be a person's rather than a damaged one, with no reference.

    sigmoid((logit - repetition * excess repeats) / temperature), of the story's canonical form.
    """

    kind = "union"
    needs = ()
    range = (0.0, 1.0)
    _shipped: ClassVar[str | None] = "union-v1"

    def _configure(self, options: Options) -> None:
        checkpoint = read_checkpoint(options, self._shipped)
        settings = checkpoint.settings
        self._reader = PairReader(options, checkpoint)
        self._temperature = options.number("temperature", settings["temperature"])
        self._repetition = options.number("repetition", settings["repetition"], zero_allowed=True)
        self._names = frozenset(checkpoint.words("names"))

        from textmetrics.nn.inference import building
        from textmetrics.nn.story import StoryClassifier

        with building():
            self._classifier = StoryClassifier(self._reader.width, settings["pooling"])
            checkpoint.restore(self._classifier)

    def _logits(self, ids: Pairs) -> NDArray[np.float64]:
        from textmetrics.nn.inference import apply

        return apply(self._classifier, self._reader.states(ids), ids.lengths, threads=self._threads)

    def _stories(self, texts: Sequence[str]) -> Measured:
        stories = [canonical_story(text, self._names) for text in texts]
        first_rows: dict[str, int] = {}
        twins = [first_rows.setdefault(story, row) for row, story in enumerate(stories)]
        empty = np.array([not has_words(story) for story in stories], bool)
        distinct = [row for row in first_rows.values() if not empty[row]]
        logits, truncated = np.full(len(texts), -np.inf), np.zeros(len(texts), bool)
        size = max(1, _CHUNK_TOKENS // self._reader.max_tokens)
        for start in range(0, len(distinct), size):
            rows = distinct[start : start + size]
            ids = self._reader.frame([stories[row] for row in rows], rows=rows)
            logits[rows] = self._logits(ids) - self._repetition * excess_repeats(ids)
            truncated[rows] = ids.truncated
        values = np.exp(-np.logaddexp(0, -logits[twins] / self._temperature))
        return Measured(values, flags={"empty": empty, "truncated": truncated[twins]})

    def _measure(self, rows: Rows) -> Measured:
        return self._stories(rows.candidates)

    def _explain(self, row: Rows) -> SentenceCosts:
        scores = self._publish(self._measure(row), 1)
        assert scores.values is not None
        score, truncated = float(scores.values[0]), bool(scores.flags["truncated"][0])
        sentences = [] if scores.flags["empty"][0] else [*Story.of(row.candidates[0]).sentences]
        if truncated:
            sentences = self._within_limit(sentences)
        costs = np.zeros(len(sentences))
        if len(sentences) > 1:
            # The first sentence is the leading context, which training never damages.
            shortened = [sentences[:at] + sentences[at + 1 :] for at in range(1, len(sentences))]
            found = self._stories([*map(" ".join, [sentences, *shortened])]).values
            assert found is not None
            costs = found - found[0]
        return SentenceCosts(score, self.signature, sentences, costs, truncated)

    def _within_limit(self, sentences: list[str]) -> list[str]:
        """Else leaving a sentence out would let in another, and be charged for it."""
        room = self._reader.max_tokens - 2
        ids = self._reader.frame([canonical_story(text, self._names) for text in sentences[:room]])
        used = np.cumsum(ids.first[:, 1] - ids.first[:, 0])
        return sentences[: max(1, int((used <= room).sum()))]


class DisScore(Union):
    """How likely a story is to be a person's rather than a model's. Has to be trained."""

    kind = "disscore"
    _shipped = None
