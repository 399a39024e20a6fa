"""Texts as token ids, and what two of them have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textmetrics import _native
from textmetrics.core.arrays import Ids, Ints

# The different items in the order of their first appearance, and each item's place there.
distinct = _native.ragged.distinct
_RUN = 128  # the most rows of one reference that a thread takes at a time


class Tokens(NamedTuple):
    """Text k is ``ids[offsets[k]:offsets[k + 1]]``. Every id is below ``vocabulary``."""

    ids: Ids
    offsets: Ints
    vocabulary: int

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def followed_by(self, other: Tokens) -> Tokens:
        """Both lists of texts. Their ids differ in meaning, so compare within a list only."""
        ids, offsets = (
            np.r_[self.ids, other.ids],
            np.r_[self.offsets, other.offsets[1:] + len(self.ids)],
        )
        return Tokens(ids, offsets, max(self.vocabulary, other.vocabulary))

    def renamed(self, names: Sequence[str]) -> tuple[Tokens, list[str]]:
        """The same texts with ``names[id]`` for each id, and the words of the new ids."""
        words, ids = distinct(names)
        return Tokens(ids.astype(np.int32)[self.ids], self.offsets, len(words)), words


class IdPairs(NamedTuple):
    """Row r pairs text ``candidates[r]`` with each of ``references[offsets[r]:offsets[r + 1]]``.

    No row is without a reference. Results come one per pair, in the order of ``references``.
    """

    candidates: Ints
    references: Ints
    offsets: Ints

    @property
    def single(self) -> bool:
        """Whether each row is one pair."""
        return len(self.references) == len(self.candidates)

    def one_by_one(self) -> IdPairs:
        """Each pair as a row of its own."""
        offsets = np.arange(len(self.references) + 1)
        return IdPairs(self.spread(self.candidates), self.references, offsets)

    def spread(self, by_row: NDArray) -> NDArray:
        """Each row's value, once for each of its pairs."""
        return by_row if self.single else np.repeat(by_row, np.diff(self.offsets), axis=0)

    def reduce(self, how: np.ufunc, by_pair: NDArray) -> NDArray:
        """One value for each row, such as the sum of its pairs' with ``np.add``."""
        return by_pair if self.single else how.reduceat(by_pair, self.offsets[:-1], axis=0)

    def best(self, merit: NDArray) -> Ints | slice:
        """Each row's first pair of the highest merit, as an index."""
        if self.single:
            return slice(None)
        highest = np.flatnonzero(merit == self.spread(self.reduce(np.maximum, merit)))
        return highest[np.searchsorted(highest, self.offsets[:-1])]


def match_ngrams(
    tokens: Tokens, pairs: IdPairs, order: int, threads: int, *, pooled: bool = False
) -> Ints:
    """[pairs, order]: the n-grams in both texts, each as often as the text with fewer has it.

    If ``pooled``, a pair has only the matches that no earlier pair of its row has.
    """
    count = len(pairs.candidates)
    if (
        count < 2 * _RUN
        or not pairs.single
        or count < 2 * np.count_nonzero(np.bincount(pairs.references))
    ):
        return _native.ngrams.match_ngrams(tokens, pairs, order, pooled, threads)
    # Systems share their references, so each of those is indexed once and not each candidate.
    rows = np.argsort(pairs.references, kind="stable")
    shared = pairs.references[rows]
    starts = np.flatnonzero((np.diff(shared, prepend=-1) > 0) | (np.arange(count) % _RUN == 0))
    turned = shared[starts], pairs.candidates[rows], np.append(starts, count)
    matches = np.empty((count, order), np.int64)
    matches[rows] = _native.ngrams.match_ngrams(tokens, turned, order, False, threads)
    return matches


def lcs_lengths(tokens: Tokens, pairs: IdPairs, threads: int) -> Ints:
    """The length of each pair's longest common subsequence."""
    return _native.ngrams.lcs_lengths(tokens, pairs, threads)


def union_lcs_lengths(
    sentences: Tokens, first_sentence: Ints, pairs: IdPairs, threads: int
) -> Ints:
    """Lin's summary-level LCS. Text k of ``pairs`` starts at sentence ``first_sentence[k]``."""
    return _native.ngrams.union_lcs_lengths(sentences, first_sentence, pairs, threads)


def count_edits(tokens: Tokens, pairs: IdPairs, long_from: int, threads: int) -> Ints:
    """TER's edits for each pair. A reference past ``long_from`` tokens is searched in parts too."""
    return _native.ngrams.count_edits(tokens, pairs, long_from, threads)


def align_words(
    tokens: Tokens, pairs: IdPairs, stem_of: Ids, synonyms: Tokens, threads: int
) -> Ints:
    """[pairs, 2]: METEOR's matches and chunks. ``synonyms`` lists stem ids for each stem id."""
    return _native.ngrams.align_words(tokens, pairs, stem_of, synonyms, threads)
