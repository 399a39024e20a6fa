"""The objective of the ICSI summariser (Gillick and Favre, 2009)."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.options import Options
from textmetrics.core.ragged import Ragged
from textmetrics.metrics.summary.topics import SourceMetric
from textmetrics.ngrams.bags import Bags, at


class Icsi(SourceMetric):
    """Over a summary's distinct bigrams, the number of source documents that hold each."""

    kind = "icsi"
    range = (0.0, math.inf)

    def configure(self, options: Options) -> None:
        self._least = options.integer("min_documents", 3, 1)
        self._read_units(options, "english", ngram=2)

    def _substance(self, bags: Bags, words: Ragged) -> NDArray:
        return words.sums()  # sources of one word have no bigram, and every summary scores 0

    def measure(self, rows: Rows) -> Measured:
        topics = self._topics(rows)
        summaries, sources, of_row = topics.summaries, topics.sources.bags, topics.sources.of_row
        documents = at(sources.documents, sources.find(summaries, of_row))
        least = np.minimum(self._least, sources.texts)[of_row][summaries.owner]
        return self._measured(summaries.sum(documents * (documents >= least)), {}, topics.wordless)
