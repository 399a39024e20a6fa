"""Edmundson's (1969) four signs of an important sentence, as the score of a summary."""

from __future__ import annotations

import numpy as np

from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Doubles
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged
from textmetrics.core.threads import resolve_threads
from textmetrics.metrics.summary.sentence_topics import SentenceTopics
from textmetrics.metrics.summary.topics import SourceMetric

_NO_WORDS = {"none": frozenset[str]()}


class Edmundson(SourceMetric):
    """A weighted sum of a summary's cue words, key words, title words and sentence places."""

    kind = "edmundson"
    optional = ("titles",)
    parts = ("cue", "key", "title", "location")

    def configure(self, options: Options) -> None:
        self._weights = [options.number(f"{p}_weight", 1.0, zero_allowed=True) for p in self.parts]
        self._least = options.integer("min_count", 2, 1)
        self._read_units(options, "english")
        self._bonus, self._stigma = (
            self._cue_words(options, key) for key in ("bonus_words", "stigma_words")
        )

    def _cue_words(self, options: Options, key: str) -> frozenset[str]:
        words = sorted(options.words(key, _NO_WORDS, "none"))
        read = self._units.read(words, 1)
        for index in (read.written.lengths != 1).nonzero()[0][:1]:
            raise options.refuse(key, words[index], "single words")
        return frozenset(read.stems)

    def measure(self, rows: Rows) -> Measured:
        topics = self._topics(rows)
        summaries, read = topics.summaries, topics.read
        in_source = topics.sources.counts_of(summaries)
        cues = np.array(
            [(stem in self._bonus) - (stem in self._stigma) for stem in read.stems], int
        )
        in_title = topics.titles.counts_of(summaries) > 0 if topics.titles else 0
        parts = {
            "cue": Ragged(cues[read.stemmed.ids], read.stemmed.offsets).sums()[topics.texts],
            "key": summaries.sum(summaries.counts * in_source * (in_source >= self._least)),
            "title": summaries.sum(summaries.counts * in_title),
            "location": self._location(rows),
        }
        values = np.zeros(len(rows))
        for weight, part in zip(self._weights, parts.values(), strict=True):
            values += weight * part
        # Only stigma words count against a summary; let no more do so than the sources have words.
        words = topics.sources.bags.totals[topics.sources.of_row]
        lowest = 0.0 - self._weights[0] * words * bool(self._stigma)
        return self._measured(values, parts, topics.wordless, lowest)

    def _location(self, rows: Rows) -> Doubles:
        """By row, its sentences whose most similar source sentence is at a paragraph's edge."""
        location = np.zeros(len(rows))
        for topic in SentenceTopics(rows, self._units, resolve_threads(self.threads)):
            for run, cosines in topic.cosines(topic.summary_vectors):
                nearest = cosines.round(12).argmax(1)  # of equals, the first
                np.add.at(location, topic.row[run], topic.at_edge[nearest] & cosines.any(1))
        return location
