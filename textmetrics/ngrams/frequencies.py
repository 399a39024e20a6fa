"""Document frequencies."""

import numpy as np

from textmetrics.core.arrays import Ids, Ints
from textmetrics.core.jit import kernel


@kernel
def count_documents(ids: Ids, offsets: Ints, counts: Ints) -> None:
    """Add to ``counts[id]`` the number of texts that hold ``id``."""
    last_text = np.full(len(counts), -1, np.int64)
    for text in range(len(offsets) - 1):
        for piece in ids[offsets[text] : offsets[text + 1]]:
            if last_text[piece] != text:
                last_text[piece] = text
                counts[piece] += 1
