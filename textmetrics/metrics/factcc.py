"""FactCC and FactCCX (Kryściński et al., 2020): does a summary keep to its document?"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from textmetrics.core.errors import RowError
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.options import Options
from textmetrics.metrics.rows import Rows
from textmetrics.metrics.scores import Measured
from textmetrics.text.evidence import SPLITS, Span, summary_sentences
from textmetrics.text.segments import has_words

if TYPE_CHECKING:
    from textmetrics.metrics.explanation import Explanation
    from textmetrics.metrics.factcc_input import Question
    from textmetrics.metrics.factcc_judge import Verdict

MOST_CHARACTERS = 2_000_000
MOST_PAIRS = 20_000
_PAIRS_AT_ONCE = 128
_RECENT_DOCUMENTS = 32


class FactCC(Metric):
    """The probability that a summary's sentences are consistent with its source."""

    kind = "factcc"
    needs = ("sources",)
    range = (0.0, 1.0)
    parts = ("mean", "min", "share")
    _finds_spans = False

    def _configure(self, options: Options) -> None:
        from textmetrics.metrics.factcc_judge import read_judge

        self._judge = read_judge(options, self._finds_spans)
        trained, most = self._judge.settings, self._judge.reader.max_tokens
        self._evidence = options.choice("evidence", ("retrieval", "windows"), trained["evidence"])
        usual = trained["evidence_tokens"] if trained["evidence_tokens"] < most else most // 2
        self._budget = options.integer("evidence_tokens", usual, 4, most - 1)
        self._split = options.choice("split", SPLITS, "sentences")
        self._aggregate = options.choice("aggregate", self.parts, "mean")

    def _questions(
        self, rows: Rows, sentences: Sequence[list[Span]]
    ) -> Iterator[tuple[int, int, Question]]:
        """Each sentence, by its row and its number, beside each piece of evidence for it."""
        from textmetrics.metrics.factcc_input import Question

        read = functools.lru_cache(_RECENT_DOCUMENTS)(self._judge.speller.document)
        for row, spans in enumerate(sentences):
            if not spans:
                continue
            document = read(rows.fields["sources"][row], self._budget)
            windows: list[Sequence[int]] = []
            if self._evidence == "windows":
                windows += document.windows(self._budget)
            if len(spans) * max(1, len(windows)) > MOST_PAIRS:
                raise RowError(
                    row,
                    f"checking it would take over {MOST_PAIRS:,} runs of the model; "
                    "shorten the candidate" + ", or give evidence=retrieval" * bool(windows),
                )
            for number, (start, stop) in enumerate(spans):
                claim = rows.candidates[row][start:stop]
                for passages in windows or [document.retrieve(claim, self._budget)]:
                    yield row, number, Question(claim, document, passages)

    def _measure(self, rows: Rows) -> Measured:
        _check(rows)
        sentences = [summary_sentences(text, self._split) for text in rows.candidates]
        details: list[list[Any]] = [[None] * len(spans) for spans in sentences]
        truncated = np.zeros(len(rows), bool)
        pending = self._questions(rows, sentences)
        while batch := list(islice(pending, _PAIRS_AT_ONCE)):
            verdicts = self._judge([asked for *_, asked in batch], [row for row, *_ in batch])
            for (row, number, question), verdict in zip(batch, verdicts, strict=True):
                truncated[row] |= verdict.truncated
                best = details[row][number]
                if best is None or verdict.probability > best["probability"]:
                    details[row][number] = self._detail(sentences[row][number], question, verdict)

        parts = {name: np.full(len(rows), self.worst) for name in self.parts}
        for row, found in enumerate(details):
            if len(chances := np.array([sentence["probability"] for sentence in found])):
                parts["mean"][row], parts["min"][row] = chances.mean(), chances.min()
                parts["share"][row] = np.mean(chances >= 0.5)
        flags = {
            "empty": np.array([not spans for spans in sentences], bool),
            "truncated": truncated,
        }
        return Measured(parts[self._aggregate].copy(), parts, flags, details)

    def _detail(self, span: Span, question: Question, verdict: Verdict) -> dict[str, Any]:
        return {
            "sentence": question.claim,
            "span": span,
            "probability": verdict.probability,
            "evidence": [tuple(question.document.passages[at]) for at in question.passages],
        }

    def _explain(self, row: Rows) -> Explanation:
        from textmetrics.metrics.factcc_view import CheckedSummary

        measured = self._publish(self._measure(row), 1)
        assert measured.values is not None and measured.details is not None
        texts = row.candidates[0], row.fields["sources"][0]
        return CheckedSummary(
            float(measured.values[0]), self.signature, *texts, measured.details[0]
        )


class FactCCX(FactCC):
    """FactCC, with each sentence's supporting span in the source and its faulty span."""

    kind = "factccx"
    _finds_spans = True

    def _detail(self, span: Span, question: Question, verdict: Verdict) -> dict[str, Any]:
        support, error = question.document.passages[verdict.support], verdict.error
        return super()._detail(span, question, verdict) | {
            "source": support.source,
            "support": (support.start, support.stop),
            "error": error and (span[0] + error[0], span[0] + error[1]),
        }


def _check(rows: Rows) -> None:
    for row, (text, sources) in enumerate(
        zip(rows.candidates, rows.fields["sources"], strict=True)
    ):
        if max(len(text), sum(map(len, sources))) > MOST_CHARACTERS:
            raise RowError(
                row,
                f"the candidate or its source has over {MOST_CHARACTERS:,} characters; split it",
            )
        if has_words(text) and not any(map(has_words, sources)):
            raise RowError(row, "the source is empty; give the document that was summarised")
