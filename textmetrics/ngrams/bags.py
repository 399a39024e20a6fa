"""Bags of words or n-grams: how often each occurs in a text, or in a group of texts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from textmetrics import _native
from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.caching import cached_property
from textmetrics.core.ragged import Ragged, offsets_of, ranges
from textmetrics.ngrams.tokens import Tokens


def number_ngrams(tokens: Tokens, order: int) -> Tokens:
    """At each token, the id of the n-gram that starts there, or -1 where the text ends first."""
    ids, vocabulary = _native.ngrams.number_ngrams(tokens, order)
    return Tokens(ids, tokens.offsets, vocabulary)


@dataclass(frozen=True, eq=False)
class Bags:
    """Each bag's distinct ids, with an entry for each in ``counts`` and ``documents``.

    Ids stand in the order of their first appearance in the bag, so a sum over a bag does not
    depend on the other bags, to the last bit.

    Attributes:
        documents: How many of the bag's texts hold the id.
        totals: By bag, the sum of its counts.
        sizes: By bag, the number of its distinct ids.
        texts: By bag, the number of its texts.
    """

    units: Tokens
    counts: Ints
    documents: Ints
    totals: Ints
    sizes: Ints
    texts: Ints

    @classmethod
    def count(cls, tokens: Tokens, groups: Ragged) -> Bags:
        """A bag for each group of text numbers."""
        ids, offsets, counts, documents = _native.ngrams.count_bags(
            tokens, groups.values, groups.offsets
        )
        units, totals = Tokens(ids, offsets, tokens.vocabulary), offsets_of(counts)[offsets]
        return cls(units, counts, documents, np.diff(totals), units.lengths, groups.lengths)

    @classmethod
    def each(cls, tokens: Tokens, texts: Ints) -> Bags:
        """A bag for each of these texts."""
        return cls.count(tokens, Ragged(texts, np.arange(len(texts) + 1)))

    def __len__(self) -> int:
        return len(self.totals)

    @cached_property
    def owner(self) -> Ints:
        """By entry, its bag."""
        return np.repeat(np.arange(len(self)), self.units.lengths)

    @property
    def shares(self) -> Doubles:
        """By entry, its relative frequency."""
        return self.counts / self.totals[self.owner]

    def sum(self, by_entry: NDArray) -> Doubles:
        return np.bincount(self.owner, by_entry, len(self)).astype(np.float64)

    def take(self, bags: Ints) -> Bags:
        lengths = self.units.lengths[bags]
        entries = ranges(self.units.offsets[bags], lengths)
        units = Tokens(self.units.ids[entries], offsets_of(lengths), self.units.vocabulary)
        by_bag = self.totals[bags], self.sizes[bags], self.texts[bags]
        return Bags(units, self.counts[entries], self.documents[entries], *by_bag)

    def find(self, queries: Bags, bag_of: Ints) -> Ints:
        """For each entry of query k, the entry with its id in bag ``bag_of[k]``, or -1."""
        return _native.ngrams.look_up(queries.units, self.units, bag_of)

    def counts_of(self, queries: Bags, bag_of: Ints) -> Ints:
        """For each entry of query k, its count in bag ``bag_of[k]``."""
        return at(self.counts, self.find(queries, bag_of))


def at(values: NDArray, entries: Ints) -> NDArray:
    """``values[entries]``, with 0 where the entry is -1."""
    if not len(values):
        return np.zeros(len(entries), values.dtype)
    return np.where(entries < 0, 0, values[entries])


def log(values: NDArray) -> Doubles:
    """The natural logarithm, with 0 in place of that of 0, as in 0 ln 0 = 0."""
    return np.log(np.where(values > 0, values, 1.0))


def jensen_shannon(bags: Bags, other_shares: Doubles) -> Doubles:
    """The divergence of each bag from a distribution given at the bag's own entries.

    The rest of that distribution adds half of ln 2 for each unit of its mass.
    """
    p, q = bags.shares, other_shares
    middle = np.log((p + q) / 2)
    inside = bags.sum(p * (np.log(p) - middle) + q * (log(q) - middle))
    return np.clip((inside + (1 - bags.sum(q)) * np.log(2)) / 2, 0, np.log(2))


def inverse_frequency(documents: Ints, texts: Ints | int) -> Doubles:
    """An IDF that is above 0 for every word, and is 1 throughout if there are no texts."""
    return np.log((texts + 1) / (documents + 1)) + 1
