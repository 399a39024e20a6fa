"""Wrong responses for a dialogue context: hard ones as GRADE draws them, and random ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from textmetrics.core.arrays import Floats
from textmetrics.core.errors import InputError
from textmetrics.text.segments import WORD

_DRAWN, _NEAREST = 1000, 5


class Negatives:
    """Each sampler takes the index of the true response and returns that of another.

    ``responses`` are distinct. ``embed`` gives their vectors, and is called when first needed.
    """

    def __init__(self, responses: Sequence[str], embed: Callable[[Sequence[str]], Floats]) -> None:
        if len(responses) < 2:
            raise InputError("the dialogues have only one distinct response; give more of them")
        self.responses, self._embed = responses, embed
        self._index: Any = None
        self._vectors: Floats | None = None

    def random(self, true: int, random: np.random.Generator) -> int:
        other = int(random.integers(len(self.responses) - 1))
        return other + (other >= true)

    def lexical(self, true: int, random: np.random.Generator) -> int:
        """The middle one of the responses that BM25 finds for the true one."""
        scores = self._bm25(self.responses[true])
        scores[true] = 0
        hits = np.flatnonzero(scores > 0)
        if not len(hits):
            return self.random(true, random)
        middle = -np.partition(-scores[hits], len(hits) // 2)[len(hits) // 2]
        # Many hits tie, and the first of them would be drawn again and again.
        return int(random.choice(hits[scores[hits] == middle]))

    def embedding(self, true: int, random: np.random.Generator) -> int:
        """One of the 5 with the highest cosine to the true response, among 1,000 drawn."""
        if self._vectors is None:
            vectors = self._embed(self.responses)
            self._vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1)[:, None], 1e-12)
        others = len(self.responses) - 1
        drawn = random.choice(others, min(_DRAWN, others), replace=False)
        drawn += drawn >= true
        cosines = np.einsum("ij,j->i", self._vectors[drawn], self._vectors[true])
        return int(random.choice(drawn[np.argsort(-cosines, kind="stable")[:_NEAREST]]))

    def best_hits(self, query: str, count: int) -> list[str]:
        """At most ``count`` responses that share a word with ``query``, by falling BM25."""
        scores = self._bm25(query)
        least = np.partition(scores, -count)[-count] if count < len(scores) else 0
        hits = np.flatnonzero((scores >= least) & (scores > 0))
        return [self.responses[at] for at in hits[np.argsort(-scores[hits], kind="stable")][:count]]

    def _bm25(self, query: str) -> Floats:
        if not (words := WORD.findall(query)):
            return np.zeros(len(self.responses), np.float32)
        if self._index is None:
            import bm25s

            self._index = bm25s.BM25(method="lucene")
            self._index.index([WORD.findall(text) for text in self.responses], show_progress=False)
        return self._index.get_scores(words)
