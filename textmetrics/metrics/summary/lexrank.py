"""LexRank (Erkan and Radev, 2004) as the score of a summary."""

from __future__ import annotations

import math

import numpy as np

from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles
from textmetrics.core.options import Options
from textmetrics.core.threads import resolve_threads
from textmetrics.metrics.summary.sentence_topics import SentenceTopics, Topic
from textmetrics.metrics.summary.topics import SourceMetric

DAMPING = 0.85
_TOLERANCE = 1e-13


class LexRank(SourceMetric):
    """The summed centrality, among the source's sentences, of a summary's sentences.

    A sentence that the source does not have gets the highest product of a source sentence's
    centrality and their cosine.
    """

    kind = "lexrank"
    range = (0.0, math.inf)

    def configure(self, options: Options) -> None:
        self._threshold = options.number("threshold", 0.1, zero_allowed=True)
        if self._threshold >= 1:
            raise options.refuse("threshold", self._threshold, "a cosine from 0 to below 1")
        self._read_units(options, "english")

    def measure(self, rows: Rows) -> Measured:
        topics = SentenceTopics(rows, self._units, resolve_threads(self.threads))
        ids, offsets, _ = topics.read.written

        def wording(sentence: int) -> bytes:
            return ids[offsets[sentence] : offsets[sentence + 1]].tobytes()

        values = np.zeros(len(rows))
        for topic in topics:
            centrality = self._centrality(topic)
            nearest = np.concatenate(
                [
                    (cosines * centrality).max(1)
                    for _, cosines in topic.cosines(topic.summary_vectors)
                ]
            )
            copied = dict(zip(map(wording, topic.source), centrality, strict=True))
            summary = zip(map(wording, topic.summary), nearest, strict=True)
            np.add.at(values, topic.row, [copied.get(words, near) for words, near in summary])
        return self._measured(values, {}, topics.empty)

    def _centrality(self, topic: Topic) -> Doubles:
        """Solve p = 0.15 / n + 0.85 Tᵀ p by power iteration."""
        from scipy.sparse import csr_array

        count = len(topic.source)
        joined = np.empty((count, count), bool)
        for run, cosines in topic.cosines(topic.source_vectors):
            joined[run] = cosines > self._threshold
        np.fill_diagonal(joined, True)
        passed_on, into = DAMPING / joined.sum(1), csr_array(joined.T, dtype=np.float64)
        centrality = np.full(count, 1 / count)
        # The change shrinks by DAMPING or more at each step, which bounds their number.
        for _ in range(math.ceil(math.log(_TOLERANCE / 2, DAMPING))):
            previous = centrality
            centrality = (1 - DAMPING) / count + into @ (passed_on * previous)
            if np.abs(centrality - previous).sum() < _TOLERANCE:
                break
        return centrality
