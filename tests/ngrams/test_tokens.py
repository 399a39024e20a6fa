from collections import Counter

import numpy as np
import pytest

from textmetrics import InputError
from textmetrics.core.ragged import Ragged
from textmetrics.ngrams.bags import Bags, number_ngrams
from textmetrics.ngrams.tokens import IdPairs, Tokens, lcs_lengths, match_ngrams


def tokens_of(texts, vocabulary):
    packed = Ragged.pack(texts, np.int32)
    return Tokens(packed.values, packed.offsets, vocabulary)


def test_ngram_numbers_and_bags_equal_plain_counting():
    draw = np.random.default_rng(0)
    texts = [draw.integers(4, size=size).tolist() for size in (0, 1, 2, 3, 50, 300, 0)]
    numbered = number_ngrams(tokens_of(texts, 4), 3)
    grams = [list(zip(text, text[1:], text[2:], strict=False)) for text in texts]
    units = Ragged(numbered.ids, numbered.offsets).select(numbered.ids >= 0)
    gram_of = dict(zip(units.values.tolist(), sum(grams, []), strict=True))  # noqa: RUF017
    assert [[gram_of[k] for k in text] for text in units] == grams
    assert len(set(gram_of.values())) == len(gram_of) == numbered.vocabulary

    tokens, groups = Tokens(units.values, units.offsets, numbered.vocabulary), [[4, 5, 4], [0], [3]]
    bags, queries = Bags.count(tokens, Ragged.pack(groups)), Bags.each(tokens, np.array([5, 4, 5]))
    counters = [Counter(k for text in group for k in units[text].tolist()) for group in groups]
    entries = [(group, k) for group, counter in zip(groups, counters, strict=True) for k in counter]
    assert bags.units.ids.tolist() == [k for _, k in entries]
    assert bags.documents.tolist() == [sum(k in units[t] for t in group) for group, k in entries]
    bag_of = np.array([2, 0, 1])
    asked = zip(bag_of[queries.owner], queries.units.ids, strict=True)
    assert bags.counts_of(queries, bag_of).tolist() == [counters[bag][k] for bag, k in asked]


@pytest.mark.parametrize(
    ("ids", "offsets", "reference"),
    [([0, 2], [0, 2], 0), ([0, -1], [0, 2], 0), ([0, 1], [0, 3], 0), ([0, 1], [0, 2], 1)],
)
def test_indices_out_of_range_are_refused(ids, offsets, reference):
    tokens = Tokens(np.array(ids, np.int32), np.array(offsets), 2)
    pairs = IdPairs(np.array([0]), np.array([reference]), np.array([0, 1]))
    with pytest.raises(InputError):
        match_ngrams(tokens, pairs, 2, 1)
    with pytest.raises(InputError):
        lcs_lengths(tokens, pairs, 1)
