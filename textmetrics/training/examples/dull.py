"""Replies that fit almost any context, and so say nothing about this one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

_SENTENCE_END = re.compile(r"(?<=[.!?]) ")
# The number of a list's item and an initial are no sentences.
_WORD = re.compile(r"[^\W\d_]{2}")
# One sentence in so many counts as stock, if it is said often enough.
_RARITY, _LEAST_COUNT, _MOST = 100, 4, 300
_JOINED = (1, 1, 1, 2, 2, 3)


def _sentences(text: str) -> list[str]:
    return list(filter(_WORD.search, _SENTENCE_END.split(text)))


class DullReplies:
    """Made of the ``responses``' commonest sentences. Few dialogues give none."""

    def __init__(self, responses: Sequence[str]) -> None:
        counts = Counter(each for text in responses for each in dict.fromkeys(_sentences(text)))
        common = counts.most_common(min(len(counts) // _RARITY, _MOST))
        self._stock = {sentence: n**0.5 for sentence, n in common if n >= _LEAST_COUNT}

    def __len__(self) -> int:
        return len(self._stock)

    def __contains__(self, text: str) -> bool:
        return all(sentence in self._stock for sentence in _sentences(text))

    def draw(self, random: np.random.Generator) -> str:
        odds = np.array(list(self._stock.values()))
        chosen = random.choice(list(self._stock), random.choice(_JOINED), p=odds / odds.sum())
        return " ".join(dict.fromkeys(chosen.tolist()))
