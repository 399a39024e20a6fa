"""Summaries and their sources as sentences with tf-idf vectors, for LexRank and Edmundson."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from textmetrics.contract.rows import Rows
from textmetrics.core.arrays import Doubles, Ints, Mask
from textmetrics.core.errors import RowError
from textmetrics.core.ragged import Ragged, offsets_of, runs_within
from textmetrics.metrics.summary.topics import check_worded
from textmetrics.ngrams.bags import Bags, at, inverse_frequency
from textmetrics.ngrams.tokens import distinct
from textmetrics.text.segments import split_sentences
from textmetrics.text.units import Units

MAX_SENTENCES = 5000
_COSINES_AT_ONCE = 1 << 20
_BLANK_LINE = re.compile(r"\n\s*\n")


@dataclass(frozen=True, eq=False)
class Topic:
    """One list of source documents, and the sentences of all its summaries.

    Attributes:
        source, summary: Sentence numbers. A sentence with no word to count has none.
        row: By summary sentence, its row.
        at_edge: By source sentence, whether it opens or closes a paragraph.
        source_vectors, summary_vectors: Sparse tf-idf vectors of length 1, with the IDF of the
            source's sentences.
    """

    source: Ints
    summary: Ints
    row: Ints
    at_edge: Mask
    source_vectors: Any
    summary_vectors: Any

    def cosines(self, vectors: Any) -> Iterator[tuple[slice, Doubles]]:
        """The cosines of ``vectors`` with the source's sentences, some of them at a time."""
        columns = self.source_vectors.T.tocsr()
        for run in runs_within([len(self.source)] * vectors.shape[0], _COSINES_AT_ONCE):
            yield run, (vectors[run] @ columns).toarray()


class SentenceTopics:
    """The rows' distinct texts, cut into sentences.

    Attributes:
        read: The units of each sentence.
        sentences: By text, the numbers of its sentences that have a unit.
        empty: By row, whether its summary has none.
    """

    def __init__(self, rows: Rows, units: Units, threads: int) -> None:
        groups, self._group_of = distinct(rows.fields["sources"])
        texts, places = distinct(chain(rows.candidates, *groups))
        self._own = places[: len(rows)]
        self._groups = Ragged(places[len(rows) :], offsets_of(list(map(len, groups))))

        paragraphs = list(map(_BLANK_LINE.split, texts))
        cut = list(map(split_sentences, chain.from_iterable(paragraphs)))
        self.read = units.read(chain.from_iterable(cut), threads)
        worded = self.read.units.lengths > 0
        by_paragraph = Ragged(np.arange(len(worded)), offsets_of(list(map(len, cut)))).select(
            worded
        )
        first_paragraph = offsets_of(list(map(len, paragraphs)))
        self.sentences = Ragged(by_paragraph.values, by_paragraph.offsets[first_paragraph])
        position, lengths = by_paragraph.positions(), by_paragraph.lengths
        self._at_edge = np.zeros(len(worded), bool)
        last = np.repeat(lengths - 1, lengths)
        self._at_edge[by_paragraph.values] = (position == 0) | (position == last)

        self.empty = self.sentences.lengths[self._own] == 0
        sizes = Ragged(self.sentences.lengths[self._groups.values], self._groups.offsets).sums()
        sizes = sizes[self._group_of].astype(np.int64)
        check_worded("sources", (sizes == 0) & ~self.empty)
        for row in (sizes > MAX_SENTENCES).nonzero()[0][:1]:
            raise RowError(
                int(row),
                f"the sources have {sizes[row]:,} sentences, and the limit is {MAX_SENTENCES:,}; "
                "give shorter ones",
            )

    def __iter__(self) -> Iterator[Topic]:
        """Each topic that has a summary to score."""
        scored = np.flatnonzero(~self.empty)
        scored = scored[np.argsort(self._group_of[scored], kind="stable")]
        groups, starts = np.unique(self._group_of[scored], return_index=True)
        by_group = Ragged(scored, np.append(starts, len(scored)))
        members = self.sentences.take(self._groups.values)
        sources = Ragged(members.values, members.offsets[self._groups.offsets]).take(groups)
        own = self.sentences.take(self._own[scored])
        summaries = Ragged(own.values, own.offsets[by_group.offsets])
        rows = Ragged(np.repeat(scored, own.lengths), summaries.offsets)

        pooled = Bags.count(self.read.units, sources)
        vectors = (self._vectors(pooled, sentences) for sentences in (sources, summaries))
        for source, summary, row, *both in zip(sources, summaries, rows, *vectors, strict=True):
            yield Topic(source, summary, row, self._at_edge[source], *both)

    def _vectors(self, pooled: Bags, sentences: Ragged) -> Iterator[Any]:
        """A matrix for each topic, with a column for each word of its sources."""
        from scipy.sparse import csr_array

        bags = Bags.each(self.read.units, sentences.values)
        topic_of = np.repeat(np.arange(len(sentences)), sentences.lengths)
        entries, topic = pooled.find(bags, topic_of), topic_of[bags.owner]
        weights = bags.counts * inverse_frequency(
            at(pooled.documents, entries), pooled.texts[topic]
        )
        weights /= np.sqrt(bags.sum(weights**2))[bags.owner]
        known = entries >= 0
        weights, columns = weights[known], (entries - pooled.units.offsets[topic])[known]
        offsets = offsets_of(known)[bags.units.offsets]
        for k, width in enumerate(pooled.sizes):
            ends = offsets[sentences.offsets[k] : sentences.offsets[k + 1] + 1]
            span = slice(ends[0], ends[-1])
            yield csr_array((weights[span], columns[span], ends - ends[0]), (len(ends) - 1, width))
