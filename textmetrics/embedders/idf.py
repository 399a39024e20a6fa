"""Frozen inverse document frequencies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.caching import cached_property
from textmetrics.core.columns import as_list, as_text
from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath, content_hash, load_arrays, save_arrays
from textmetrics.text.composition import compose
from textmetrics.text.tokenizers.tokenizer import Tokenizer

FORMAT_VERSION = 1
WHOLE = 1 << 28
_TEXTS_AT_ONCE = 4096


class Idf:
    """In how many of N texts each piece of one vocabulary occurs. Immutable.

    A piece's weight is ln((N + 1) / (count + 1)). Tables of one vocabulary add up with ``+``.

    Attributes:
        documents: N.
    """

    def __init__(self, counts: Ints, documents: int, vocabulary: str) -> None:
        self._counts = counts
        self.documents = documents
        self.vocabulary = vocabulary

    @classmethod
    def fit(
        cls,
        texts: Iterable[str],
        *,
        encoder: StrPath,
        revision: str | None = None,
        max_tokens: int | None = None,
    ) -> Idf:
        """Count ``texts``, repeats too, with the tokenizer of ``encoder``, in constant memory.

        With ``max_tokens``, each text is cut to that many pieces first.
        """
        from textmetrics.encoders.source import open_source

        source = open_source(encoder, revision)
        if max_tokens is not None and (not isinstance(max_tokens, int) or max_tokens < 4):
            raise InputError(f"max_tokens={max_tokens!r} is not valid; give 4 or more")
        return cls.count(texts, source.tokenizer, max_tokens or WHOLE)

    @classmethod
    def count(cls, texts: Iterable[str], tokenizer: Tokenizer, max_tokens: int) -> Idf:
        from textmetrics.ngrams.frequencies import count_documents

        stream = texts if isinstance(texts, Iterator) else iter(as_list(texts, "texts"))
        checked = (compose(as_text(text, "texts", row)) for row, text in enumerate(stream))
        counts, documents = np.zeros(tokenizer.size, np.int64), 0
        while some := list(islice(checked, _TEXTS_AT_ONCE)):
            ids, _ = tokenizer.tokenize(some, max_tokens)
            count_documents(ids.values, ids.offsets, counts)
            documents += len(some)
        if not documents:
            raise InputError("there are no texts to fit an IDF table on; give at least two")
        return cls(counts, documents, tokenizer.vocabulary)

    @cached_property
    def weights(self) -> Doubles:
        """The weight of each piece id."""
        weights = np.log((self.documents + 1) / (self._counts + 1))
        weights.flags.writeable = False
        return weights

    @cached_property
    def digest(self) -> str:
        return content_hash(*self._stored())

    def _stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        header = {"documents": self.documents, "vocabulary": self.vocabulary}
        seen = np.flatnonzero(self._counts)
        arrays: dict[str, NDArray[Any]] = {
            "ids": seen.astype(np.int32),
            "counts": self._counts[seen],
        }
        return header | {"size": len(self._counts)}, arrays

    def save(self, path: StrPath) -> None:
        save_arrays(path, "idf", FORMAT_VERSION, *self._stored())

    @classmethod
    def load(cls, path: StrPath) -> Idf:
        return _restore(*load_arrays(path, "idf", FORMAT_VERSION))

    def __add__(self, other: Idf) -> Idf:
        if not isinstance(other, Idf):
            return NotImplemented
        if other.vocabulary != self.vocabulary:
            raise InputError(
                "these IDF tables have different vocabularies; fit both with one encoder"
            )
        return Idf(self._counts + other._counts, self.documents + other.documents, self.vocabulary)

    def __radd__(self, other: int) -> Idf:
        return self if other == 0 else NotImplemented  # so that sum(tables) works

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Idf) and other.digest == self.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, self._stored()

    def __repr__(self) -> str:
        return f"Idf(documents={self.documents}, hash={self.digest})"


def _restore(header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Idf:
    counts = np.zeros(header["size"], np.int64)
    counts[arrays["ids"]] = arrays["counts"]
    return Idf(counts, header["documents"], header["vocabulary"])
