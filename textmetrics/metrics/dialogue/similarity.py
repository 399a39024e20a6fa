"""SS (Dziri et al., 2019): how far a response is from a turn of its context."""

from __future__ import annotations

import fnmatch
import math
import re
from collections.abc import Collection

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.options import Options
from textmetrics.embedders.sentence_vectors import SentenceReader, cosines
from textmetrics.encoders import pinned
from textmetrics.text.canonical import canonical
from textmetrics.text.segments import WORD
from textmetrics.text.stop_words import STOP_LISTS

_CHUNK_ROWS = 2048
# With more, the factor of the similarity could turn negative.
_MOST_TEMPLATE_WORDS = 18
_DULL_OPENINGS = (
    *(f"i {no} {verb}" for no in ("don't", "do not") for verb in ("know", "understand", "care")),
    *(f"{i_am} not sure" for i_am in ("i'm", "i am")),
    *("i have no idea", "no idea", "not sure"),
)
_DULL_ENDINGS = ("*", "what you mean *", "what you're talking about *", "what to say *")
TEMPLATES = {
    "none": frozenset[str](),
    "english": frozenset(f"{start} {end}" for start in _DULL_OPENINGS for end in _DULL_ENDINGS),
}


def _marked(text: str) -> str:
    """Each word in brackets, so that a pattern matches only whole words."""
    return "".join(f"({word})" for word in WORD.findall(text))


class _Templates:
    """Dull responses. A ``*`` is a free slot, which takes any number of words."""

    def __init__(self, templates: Collection[str], stop_words: Collection[str]) -> None:
        self._stop_words = stop_words
        by_count: dict[int, list[str]] = {}
        for template in map(canonical, templates):
            pattern = fnmatch.translate("*".join(map(_marked, template.split("*"))))
            by_count.setdefault(self._count(template), []).append(pattern)
        counts = sorted(by_count, reverse=True)
        self._patterns = [(count, re.compile("|".join(by_count[count]))) for count in counts]

    def _count(self, text: str) -> int:
        return sum(word not in self._stop_words for word in WORD.findall(text))

    def dullness(self, text: str) -> float:
        """log10((2 + n) / (2 + m)): n non-stop words, of which the best template leaves m free."""
        marked, n = _marked(text), self._count(text)
        fixed = next((count for count, pattern in self._patterns if pattern.match(marked)), 0)
        return math.log10((2 + n) / (2 + n - fixed))


class DialogueSimilarity(Metric):
    """The cosine distance from a response to a turn of its context; larger for dull responses."""

    kind = "dialogue_similarity"
    needs = ("contexts",)
    range = (0.0, math.inf)
    higher_is_better = False
    parts = ("cosine", "dullness")
    bottom = 4.0

    def configure(self, options: Options) -> None:
        options.defaults.update(pinned.MINILM)
        self._reader = SentenceReader(options)
        self._turn = options.integer("turn", 1, 1)
        if options.choice("form", ("distance", "similarity"), "distance") == "similarity":
            self.range, self.higher_is_better, self.bottom = (-1.0, 1.0), True, math.nan
        templates = options.words("templates", TEMPLATES, "english")
        for template in sorted(templates):
            if not 0 < len(WORD.findall(canonical(template))) <= _MOST_TEMPLATE_WORDS:
                wanted = f"templates of 1 to {_MOST_TEMPLATE_WORDS} words, with * for a free slot"
                raise options.refuse("templates", template[:80], wanted)
        stop_words = options.words("stop_words", STOP_LISTS, "english") if templates else ()
        self._templates = _Templates(templates, stop_words)
        options.finish()
        self._reader.prepare()

    def measure(self, rows: Rows) -> Measured:
        cosine, dullness = np.empty((2, len(rows)))
        empty, truncated = np.empty((2, len(rows)), bool)
        for start in range(0, len(rows), _CHUNK_ROWS):
            run = slice(start, start + _CHUNK_ROWS)
            numbers, texts = range(len(rows))[run], list(map(canonical, rows.candidates[run]))
            turns = [
                canonical(context[-self._turn]) if len(context) >= self._turn else ""
                for context in rows.fields["contexts"][run]
            ]
            turns, cut = self._reader.endings(turns)
            responses = self._reader.read(texts, numbers, keep=False)
            said = self._reader.read(turns, numbers)
            cosine[run] = cosines(responses.vectors, said.vectors)
            dullness[run] = list(map(self._templates.dullness, texts))
            empty[run] = responses.empty | said.empty
            truncated[run] = responses.truncated | said.truncated | cut
        values = cosine * (1 - dullness) if self.higher_is_better else (1 - cosine) * (1 + dullness)
        return Measured(
            np.where(empty, self.worst, values),
            {"cosine": cosine, "dullness": dullness},
            {"empty": empty, "truncated": truncated},
        )
