"""Words and sentences, by rule."""

import re
import unicodedata
from collections.abc import Collection
from itertools import pairwise

import numpy as np

from textmetrics._native import text as native
from textmetrics.core.arrays import Ints

# Python's \w leaves out combining marks, which would cut Indic and accented words apart.
MARKS = "".join(chr(c) for c in range(0x300, 0x2000) if unicodedata.category(chr(c))[0] == "M")
WORD = re.compile(rf"[\w{MARKS}]+")
WORD_OR_SIGN = re.compile(rf"{WORD.pattern}|\S")
# Scripts that put no space between words.
UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff]")

_LONGEST_WORD = 1000
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


def has_words(text: str) -> bool:
    """Whether there is more than white space and punctuation. An emoji counts."""
    if _LETTER_OR_DIGIT.search(text):
        return True
    return any(unicodedata.category(sign) == "So" for sign in set(text) - {"\ufffd"})


def _is_alphabetic(word: str) -> bool:
    return word.isalpha() or all(unicodedata.category(sign)[0] in "LM" for sign in word)


# The offsets after each line end, and each closing mark that is not a title's or an initial's.
sentence_ends = native.sentence_ends


def split_sentences(text: str) -> list[str]:
    """The text cut at each of :func:`sentence_ends`. Some parts may hold no word."""
    return [text[start:stop] for start, stop in pairwise([0, *sentence_ends(text), len(text)])]


def locate_pieces(
    text: str, spans: Ints, stop_words: Collection[str], or_any: bool
) -> tuple[Ints, Ints]:
    """For each [start, stop) piece of ``text``, the number of its word and of its sentence.

    Only alphabetic words that are not stop words count; a piece outside them has the word -1.
    With ``or_any``, in a text that has none, all words count.
    """
    text = text[: spans.max(initial=0) + _LONGEST_WORD]  # what was truncated costs no time
    word_at = np.full(len(text) + 1, -1)
    words = list(WORD.finditer(text))
    counted = [
        word for word in words if _is_alphabetic(word[0]) and word[0].lower() not in stop_words
    ]
    for number, word in enumerate(counted or words * or_any):
        word_at[word.start() : word.end()] = number
    last = np.where(spans[:, 1] > spans[:, 0], spans[:, 1] - 1, len(text))
    return word_at[last], np.searchsorted(sentence_ends(text), last, side="right")
