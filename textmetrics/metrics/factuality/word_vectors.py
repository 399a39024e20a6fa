"""Static word vectors from the classifier's own input embeddings, so that none are fetched."""

from __future__ import annotations

import numpy as np

from textmetrics.core.arrays import Floats
from textmetrics.encoders.loading import load_table
from textmetrics.encoders.source import Model
from textmetrics.encoders.weights import PackedWeights
from textmetrics.text.evidence import WordVectors

_SAMPLED_ROWS = 512


def word_vectors(model: Model) -> WordVectors:
    """A word's vector is the sum of its pieces', at unit length."""
    table = PackedWeights(model).words() if model.architecture else load_table(model, False)
    # All rows share a direction, which would make any two words alike.
    spread = np.linspace(0, model.tokenizer.size - 1, _SAMPLED_ROWS).astype(np.int64)
    centre = table[spread].mean(axis=0)

    def vectors(words: list[str]) -> Floats:
        found = np.zeros((len(words), len(centre)), np.float32)
        for vector, pieces in zip(found, model.tokenizer.split(words), strict=True):
            vector += (table[np.frombuffer(pieces, np.int32)[:16]] - centre).sum(axis=0)
        return found / np.linalg.norm(found, axis=1, keepdims=True).clip(min=1e-9)

    return vectors
