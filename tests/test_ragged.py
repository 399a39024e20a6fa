"""The compiled bookkeeping of packed arrays, against plain Python."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import textmetrics as tm
from textmetrics._native import ragged as native
from textmetrics.core.ragged import Ragged

ITEMS = st.lists(st.lists(st.integers(0, 9), max_size=6), max_size=6)


@given(ITEMS, st.integers(0, 3), st.integers(0, 3))
def test_sums_selections_and_ends(items, before, after):
    packed = Ragged.pack(items, np.int64)
    assert packed.sums().tolist() == list(map(sum, items))
    odd = packed.select(packed.values % 2 == 1)
    assert [own.tolist() for own in odd] == [[x for x in own if x % 2] for own in items]
    ends = [not before <= at < len(own) - after for own in items for at in range(len(own))]
    assert native.ends(packed.offsets, len(ends), before, after).tolist() == ends


@given(ITEMS, st.integers(0, 7))
def test_ids_are_cut_and_framed(items, room):
    bodies = [np.array(own, np.int32).tobytes() for own in [[-1], [], *items]]
    ids, offsets, cut = native.join_ids(bodies[2:], *bodies[:2], 4 * room)
    assert [own.tolist() for own in Ragged(ids, offsets)] == [[-1, *own[:room]] for own in items]
    assert cut.tolist() == [len(own) > room for own in items]


@pytest.mark.parametrize("offsets", [[], [1, 3], [0, 2], [0, 4, 3], [[0, 3]], [0.0, 3.0], 3])
def test_offsets_that_do_not_fit_are_refused(offsets):
    for form in (offsets, np.array(offsets)):
        with pytest.raises(tm.InputError, match="rise from 0"):
            Ragged(np.arange(3), form)


def test_offsets_of_any_integer_type_and_stride_are_taken():
    for offsets in ([0, 1, 3], np.array([0, 1, 3], np.uint8), np.array([0, 9, 1, 9, 3])[::2]):
        assert Ragged(np.arange(3), offsets).sums().tolist() == [0, 3]
