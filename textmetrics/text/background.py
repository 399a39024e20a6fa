"""Frozen word counts of what a reader knows already."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.caching import cached_property
from textmetrics.core.columns import as_list, as_text, text_column
from textmetrics.core.errors import InputError
from textmetrics.core.language_codes import target_language
from textmetrics.core.ragged import Ragged
from textmetrics.core.storage import StrPath, content_hash, load_arrays, save_arrays
from textmetrics.core.threads import resolve_threads
from textmetrics.ngrams.bags import Bags
from textmetrics.ngrams.tokens import Tokens
from textmetrics.text.composition import compose
from textmetrics.text.stems import stem_language
from textmetrics.text.stop_words import STOP_LISTS
from textmetrics.text.units import MAX_NGRAM, WORD_SPLITTERS, ReadTexts, Units

FORMAT_VERSION = 1
_TEXTS_AT_ONCE = 4096


class Background:
    """How often each word occurs in a corpus, and in how many of its texts. Immutable.

    It is the ``background`` of ``theta_i`` and ``input_similarity``. Those of equal settings add
    up with ``+``.

    Attributes:
        documents: The number of texts.
    """

    def __init__(
        self, counts: Counter[str], holders: Counter[str], documents: int, settings: dict[str, Any]
    ) -> None:
        self._counts, self._holders, self._total = counts, holders, counts.total()
        self.documents = documents
        self.settings = settings

    @classmethod
    def fit(
        cls,
        texts: Iterable[str],
        *,
        use_stemmer: bool = True,
        stop_words: str | Collection[str] | None = None,
        ngram: int = 1,
        lang: str = "en",
        threads: int | None = None,
    ) -> Background:
        """Count ``texts``, a few thousand at a time. The defaults are those of ``theta_i``."""
        if not isinstance(ngram, int) or not 1 <= ngram <= MAX_NGRAM:
            raise InputError(f"ngram={ngram!r} is not valid; give 1 to {MAX_NGRAM}")
        if not isinstance(use_stemmer, bool):
            raise InputError(f"use_stemmer={use_stemmer!r} is not valid; give True or False")
        if (language := target_language(lang)) is None:
            raise InputError(f"lang={lang!r} is not valid; give a language code such as de")
        if stop_words is None:
            stop_words = "english" if ngram > 1 and language == "en" else "none"
        if isinstance(stop_words, str) and stop_words in STOP_LISTS:
            stopped = STOP_LISTS[stop_words]
        elif isinstance(stop_words, str) or not isinstance(stop_words, Collection):
            raise InputError(
                f"stop_words={stop_words!r} is not valid; give english, none or a list"
            )
        else:
            stopped = frozenset(map(str.lower, text_column(list(stop_words), "stop_words")))
        units = Units(use_stemmer, stopped, ngram, language=stem_language(language))
        return cls.count(texts, units, resolve_threads(threads))

    @classmethod
    def count(cls, texts: Iterable[str], units: Units, threads: int) -> Background:
        stream = texts if isinstance(texts, Iterator) else iter(as_list(texts, "texts"))
        checked = (compose(as_text(text, "texts", row)) for row, text in enumerate(stream))
        counts, holders, documents = Counter[str](), Counter[str](), 0
        while some := list(islice(checked, _TEXTS_AT_ONCE)):
            read = units.read(some, threads)
            bag = Bags.count(read.units, Ragged.pack([np.arange(len(some))]))
            names = read.names(bag.units.ids)
            counts.update(dict(zip(names, bag.counts.tolist(), strict=True)))
            holders.update(dict(zip(names, bag.documents.tolist(), strict=True)))
            documents += len(some)
        if not counts:
            raise InputError("the background has no word to count; give texts that have some")
        return cls(counts, holders, documents, units.settings)

    def holds_unspaced_runs(self) -> bool:
        """Whether it has whole runs of an unspaced script as words, like ``tokenize=spaces``."""
        words = [word for name in self._counts if not name.isascii() for word in name.split()]
        return bool(words) and bool((WORD_SPLITTERS["auto"].tokens(words, 1).lengths > 1).any())

    def bag(self, read: ReadTexts) -> Bags:
        """One bag with entries for the units of ``read`` only, but the totals of the whole."""
        ids = np.unique(read.units.ids)
        names = read.names(ids)
        counts, holders = (
            np.array([table.get(name, 0) for name in names], np.int64)
            for table in (self._counts, self._holders)
        )
        known = counts > 0
        units = Tokens(ids[known], np.array([0, known.sum()]), read.units.vocabulary)
        whole = np.array([[self._total], [len(self._counts)], [self.documents]])
        return Bags(units, counts[known], holders[known], *whole)

    @cached_property
    def digest(self) -> str:
        return content_hash(*self._stored())

    def _stored(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        names = sorted(self._counts)
        arrays: dict[str, NDArray[Any]] = {
            "words": np.frombuffer("\n".join(names).encode(), np.uint8),
            "counts": np.array([self._counts[name] for name in names], np.int64),
            "documents": np.array([self._holders[name] for name in names], np.int64),
        }
        return {"documents": self.documents, "settings": self.settings}, arrays

    def save(self, path: StrPath) -> None:
        save_arrays(path, "background", FORMAT_VERSION, *self._stored())

    @classmethod
    def load(cls, path: StrPath) -> Background:
        return _restore(*load_arrays(path, "background", FORMAT_VERSION))

    def __add__(self, other: Background) -> Background:
        if not isinstance(other, Background):
            return NotImplemented
        if other.settings != self.settings:
            raise InputError("these backgrounds count different units; fit both with equal options")
        counts, holders = self._counts + other._counts, self._holders + other._holders
        return Background(counts, holders, self.documents + other.documents, self.settings)

    def __radd__(self, other: int) -> Background:
        return self if other == 0 else NotImplemented  # so that sum(backgrounds) works

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Background) and other.digest == self.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, self._stored()

    def __repr__(self) -> str:
        return f"Background(documents={self.documents}, hash={self.digest})"


def _restore(header: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Background:
    names = arrays["words"].tobytes().decode().split("\n")
    counts, holders = (
        Counter(dict(zip(names, arrays[key].tolist(), strict=True)))
        for key in ("counts", "documents")
    )
    return Background(counts, holders, header["documents"], header["settings"])
