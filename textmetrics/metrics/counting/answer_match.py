"""SQuAD's exact match and token F1 (Rajpurkar et al., 2016)."""

from __future__ import annotations

import functools
from abc import abstractmethod
from collections import Counter

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.options import Options
from textmetrics.metrics.counting.answer_words import answer_words

_DECIMAL_COMMA = (
    "af az be bg ca cs da de el es et fi fr hr hu id is it kk lt lv nb nl no pl pt ro ru sk sl "
    "sq sr sv tr uk vi"
)


class AnswerMatch(Metric):
    """Compares normalised words. Of several references the best counts."""

    range = (0.0, 1.0)
    is_quick = True

    def configure(self, options: Options) -> None:
        usual = "comma" if options.language in _DECIMAL_COMMA.split() else "point"
        self._decimal = (
            "." if options.choice("decimal", ("point", "comma"), usual) == "point" else ","
        )

    @abstractmethod
    def _figures(self, candidate: list[str], reference: list[str]) -> tuple[float, ...]:
        """The value, then the parts. Both texts have words."""

    def measure(self, rows: Rows) -> Measured:
        words = functools.lru_cache(1024)(functools.partial(answer_words, decimal=self._decimal))
        table, empty = np.zeros((1 + len(self.parts), len(rows))), np.zeros(len(rows), bool)
        for row, references in enumerate(rows.fields["references"]):
            own, others = words(rows.candidates[row]), list(filter(None, map(words, references)))
            if own and others:
                table[:, row] = max(self._figures(own, other) for other in others)
            else:
                empty[row] = True
        return Measured(table[0], dict(zip(self.parts, table[1:], strict=True)), {"empty": empty})


class ExactMatch(AnswerMatch):
    """1 if the candidate has a reference's words in their order, else 0."""

    kind = "exact_match"

    def _figures(self, candidate: list[str], reference: list[str]) -> tuple[float, ...]:
        return (candidate == reference,)


class TokenF1(AnswerMatch):
    """The F-score of the words that a candidate shares with a reference, in any order."""

    kind = "token_f1"
    parts = ("precision", "recall")

    def _figures(self, candidate: list[str], reference: list[str]) -> tuple[float, ...]:
        shared = (Counter(candidate) & Counter(reference)).total()
        sizes = len(candidate), len(reference)
        return 2 * shared / sum(sizes), shared / sizes[0], shared / sizes[1]
