import numpy as np
import pytest

from textmetrics.core.ragged import Ragged
from textmetrics.text.repeats import excess_repeats


def test_it_equals_a_plain_count():
    rng = np.random.default_rng(0)
    texts = [rng.integers(1 + length % 40, size=length).tolist() for length in range(0, 300, 7)]
    expected = []
    for text in texts:
        pairs = [text[at : at + 2] for at in range(len(text) - 1)]
        repeats = sum(pair in pairs[max(0, at - 64) : at] for at, pair in enumerate(pairs))
        expected.append(max(0, (repeats - 8) / max(1, len(text)) - 0.04))
    assert 0 < np.count_nonzero(expected) < len(texts)
    assert excess_repeats(Ragged.pack(texts, np.int32)) == pytest.approx(expected)
