"""Node vectors for a concept graph that has no Numberbatch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from textmetrics.core.arrays import Floats
from textmetrics.core.storage import StrPath
from textmetrics.encoders.loading import load_table
from textmetrics.encoders.source import Source, open_source

__all__ = ["TermEmbedder"]


class TermEmbedder:
    """Maps terms to the mean of their pieces' input embeddings, scaled to length 1.

    No layer is run, because two hops from a common word lies a good part of the graph.
    ``encoder`` is a model or a file of word vectors; ``identity`` is its commit or hash.
    """

    def __init__(self, encoder: StrPath, revision: str | None = None) -> None:
        self._source = open_source(encoder, revision)
        self._table = load_table(self._source, unit=False)
        self.identity = self._source.identity

    def __reduce__(self) -> tuple[Any, ...]:
        return TermEmbedder, (self._source.name, None if self._source.local else self.identity)

    def __call__(self, terms: Sequence[str]) -> Floats:
        """[terms, width]; zeros for a term with no known piece."""
        tokenizer = self._source.tokenizer
        texts = [term.replace("_", " ") for term in terms]
        ids, _ = tokenizer.tokenize(texts, self._source.max_tokens)
        counted = ~(tokenizer.is_frame(ids) | tokenizer.is_unknown(ids))
        shape = len(texts), len(self._table)
        sums = csr_array((counted.astype(np.float32), ids.values, ids.offsets), shape) @ self._table
        lengths = np.linalg.norm(sums, axis=1, keepdims=True)
        return sums / np.where(lengths > 0, lengths, 1)


def term_embedder(source: Source) -> TermEmbedder:
    return TermEmbedder(source.name, None if source.local else source.identity)
