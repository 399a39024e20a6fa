"""Texts as token ids, and what two of them have in common."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from textmetrics import _native

Ints = NDArray[np.int64]
Ids = NDArray[np.int32]
Item = TypeVar("Item", bound=Hashable)


def distinct(items: Iterable[Item]) -> tuple[list[Item], Ints]:
    """The different items in the order of their first appearance, and each item's place there."""
    places: dict[Item, int] = {}
    found = [places.setdefault(item, len(places)) for item in items]
    return list(places), np.fromiter(found, np.int64, len(found))


class Tokens(NamedTuple):
    """Text k is ``ids[offsets[k]:offsets[k + 1]]``. Every id is below ``vocabulary``."""

    ids: Ids
    offsets: Ints
    vocabulary: int

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def renamed(self, names: Sequence[str]) -> tuple[Tokens, list[str]]:
        """The same texts with ``names[id]`` for each id, and the words of the new ids."""
        words, ids = distinct(names)
        return Tokens(ids.astype(np.int32)[self.ids], self.offsets, len(words)), words


@dataclass(frozen=True, eq=False)
class Pairs:
    """Row r pairs text ``candidates[r]`` with each of ``references[offsets[r]:offsets[r + 1]]``.

    No row is without a reference. Results come one per pair, in the order of ``references``.
    """

    candidates: Ints
    references: Ints
    offsets: Ints

    @property
    def arrays(self) -> tuple[Ints, Ints, Ints]:
        return self.candidates, self.references, self.offsets

    @property
    def single(self) -> bool:
        """Whether each row is one pair."""
        return len(self.references) == len(self.candidates)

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


def ngram_counts(lengths: Ints, order: int) -> Ints:
    """[texts, order]: how many 1-grams, 2-grams and so on texts of these lengths have."""
    return np.maximum(lengths[:, None] - np.arange(order), 0)


def match_ngrams(
    tokens: Tokens, pairs: Pairs, order: int, threads: int, *, pooled: bool = False
) -> Ints:
    """[pairs, order]: the n-grams in both texts, each as often as the text with fewer has it.

    If ``pooled``, a pair has only the matches that no earlier pair of its row has.
    """
    return _native.ngrams.match_ngrams(tokens, pairs.arrays, order, pooled, threads)


def lcs_lengths(tokens: Tokens, pairs: Pairs, threads: int) -> Ints:
    """The length of each pair's longest common subsequence."""
    return _native.ngrams.lcs_lengths(tokens, pairs.arrays, threads)


def union_lcs_lengths(sentences: Tokens, first_sentence: Ints, pairs: Pairs, threads: int) -> Ints:
    """Lin's summary-level LCS. Text k of ``pairs`` starts at sentence ``first_sentence[k]``."""
    return _native.ngrams.union_lcs_lengths(sentences, first_sentence, pairs.arrays, threads)


def align_words(tokens: Tokens, pairs: Pairs, stem_of: Ids, synonyms: Tokens, threads: int) -> Ints:
    """[pairs, 2]: METEOR's matches and chunks. ``synonyms`` lists stem ids for each stem id."""
    return _native.ngrams.align_words(tokens, pairs.arrays, stem_of, synonyms, threads)
