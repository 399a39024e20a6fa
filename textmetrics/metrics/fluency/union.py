"""UNION (Guan and Huang, 2020) and DisScore: the probability that a person wrote a story."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles
from textmetrics.core.options import Options
from textmetrics.core.ragged import runs_within
from textmetrics.embedders.checkpoint import read_checkpoint
from textmetrics.embedders.pair_reader import PairReader
from textmetrics.encoders.pairs import FramedPairs, frame_pairs
from textmetrics.metrics.fluency.union_view import SentenceCosts
from textmetrics.perturb.story import Story
from textmetrics.text.canonical_story import canonical_story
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

    def configure(self, options: Options) -> None:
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

    def _logits(self, ids: FramedPairs) -> Doubles:
        from textmetrics.nn.inference import apply

        return apply(self._classifier, self._reader.states(ids), ids.lengths, threads=self.threads)

    def _stories(self, texts: Sequence[str]) -> Measured:
        stories = [canonical_story(text, self._names) for text in texts]
        first_rows: dict[str, int] = {}
        twins = [first_rows.setdefault(story, row) for row, story in enumerate(stories)]
        empty = np.array([not has_words(story) for story in stories], bool)
        distinct = [row for row in first_rows.values() if not empty[row]]
        logits, truncated = np.full(len(texts), -np.inf), np.zeros(len(texts), bool)
        reader = self._reader
        spans = [
            (row, *s) for row in distinct for s in reader.parts(stories[row], row, reader.room(1))
        ]
        logits[distinct], size = 0, max(1, _CHUNK_TOKENS // reader.max_tokens)
        for start in range(0, len(spans), size):
            some = spans[start : start + size]
            rows = [row for row, _, _ in some]
            ids = reader.frame([stories[row][a:b] for row, a, b in some], rows=rows)
            found = self._logits(ids) - self._repetition * excess_repeats(ids)
            np.add.at(logits, rows, found * [(b - a) / len(stories[row]) for row, a, b in some])
            np.logical_or.at(truncated, rows, ids.truncated)
        values = np.exp(-np.logaddexp(0, -logits[twins] / self._temperature))
        return Measured(values, flags={"empty": empty, "truncated": truncated[twins]})

    def measure(self, rows: Rows) -> Measured:
        return self._stories(rows.candidates)

    def explain_row(self, row: Rows) -> SentenceCosts:
        scores = self.publish(self.measure(row), 1)
        assert scores.values is not None
        score, truncated = float(scores.values[0]), bool(scores.flags["truncated"][0])
        sentences = [] if scores.flags["empty"][0] else [*Story.of(row.candidates[0]).sentences]
        groups = self._groups(sentences)[: 1 if truncated else None]
        costs = np.concatenate([np.zeros(0), *map(self._costs, groups)])
        return SentenceCosts(score, self.signature, sentences[: len(costs)], costs, truncated)

    def _groups(self, sentences: list[str]) -> list[list[str]]:
        """Runs that fit the model. Else leaving a sentence out would move the windows."""
        spelled = [canonical_story(text, self._names) for text in sentences]
        ids = frame_pairs(self._reader.model, spelled, max_tokens=self._reader.max_tokens)
        runs = runs_within(ids.first[:, 1] - ids.first[:, 0], self._reader.room(1))
        return [sentences[run] for run in runs]

    def _costs(self, sentences: list[str]) -> Doubles:
        # The first sentence is the leading context, which training never damages.
        shortened = [sentences[:at] + sentences[at + 1 :] for at in range(1, len(sentences))]
        found = self._stories([*map(" ".join, [sentences, *shortened])]).values
        assert found is not None
        return found - found[0]


class DisScore(Union):
    """How likely a story is to be a person's rather than a model's. Has to be trained."""

    kind = "disscore"
    _shipped = None
