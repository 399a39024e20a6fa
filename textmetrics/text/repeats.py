"""How much more a text repeats itself than people's stories do."""

import numpy as np

from textmetrics.core.arrays import Doubles
from textmetrics.core.ragged import Ragged

# Looking back this far, short and long stories repeat equally often.
WINDOW = 64
# People may repeat a share of their bigrams, and a few more, since short stories vary by chance.
FREE_SHARE, FREE_REPEATS = 0.04, 8


def excess_repeats(ids: Ragged) -> Doubles:
    """Each text's share of pieces that end a recently seen bigram, beyond those that are free."""
    texts = np.repeat(np.arange(len(ids)), ids.lengths)
    ends = 1 + np.flatnonzero(texts[1:] == texts[:-1])
    keys = np.stack([ids.values[ends - 1], ids.values[ends], texts[ends]])
    order = np.lexsort(keys)
    keys, ends = keys[:, order], ends[order]
    repeated = (keys[:, 1:] == keys[:, :-1]).all(0) & (np.diff(ends) <= WINDOW)
    counts = np.bincount(texts[ends[1:][repeated]], minlength=len(ids))
    return np.maximum(0, (counts - FREE_REPEATS) / np.maximum(ids.lengths, 1) - FREE_SHARE)
