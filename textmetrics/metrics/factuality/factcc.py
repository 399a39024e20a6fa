"""FactCC and FactCCX (Kryściński et al., 2020): does a text keep to its sources?"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.errors import RowError
from textmetrics.core.options import Options
from textmetrics.text.claims.finding import Statement, find_statements
from textmetrics.text.claims.placed import Placed
from textmetrics.text.composition import places_as_given
from textmetrics.text.evidence import summary_sentences, trimmed
from textmetrics.text.segments import has_words

if TYPE_CHECKING:
    from textmetrics.contract.explanation import Explanation
    from textmetrics.metrics.factuality.judge import Ruling
    from textmetrics.metrics.factuality.questions import Question

MOST_CHARACTERS = 2_000_000
MOST_PAIRS = 20_000
# An aside is false if its chance of being uncontradicted is below this. Some honest ones
# are under 0.5.
_CONTRADICTED = 0.1
_PAIRS_AT_ONCE = 128
_RECENT_DOCUMENTS = 32


class FactCC(Metric):
    """The probability that a text's claims are consistent with its source."""

    kind = "factcc"
    needs = ("sources",)
    optional: tuple[str, ...] = ("contexts",)
    range = (0.0, 1.0)
    parts = ("mean", "min", "share")
    _finds_spans = False

    def configure(self, options: Options) -> None:
        from textmetrics.metrics.factuality.judge import read_judge
        from textmetrics.metrics.factuality.word_vectors import word_vectors

        judge = self._judge = read_judge(options, self._finds_spans)
        trained, most = judge.settings, judge.reader.max_tokens
        self._evidence = options.choice("evidence", ("retrieval", "windows"), trained["evidence"])
        usual = trained["evidence_tokens"] if trained["evidence_tokens"] < most else most // 2
        self._budget = options.integer("evidence_tokens", usual, 4, most - 1)
        self._vectors = None
        if self._evidence == "retrieval":
            match = options.correction("match", ("meaning", "words"), judge.usual_match, "words")
            self._vectors = word_vectors(judge.reader.source) if match == "meaning" else None
        self._records = options.correction("records", ("fields", "text"), "fields", "text")
        self._split = options.choice("split", ("claims", "sentences", "lines", "none"), "claims")
        self._aggregate = options.choice("aggregate", ("strict", *self.parts), "strict")
        if self._split != "claims":
            self.optional = ()
            return
        self._abstention = options.number("abstention", 0.1, zero_allowed=True)
        if self._abstention > 1:
            raise options.refuse("abstention", self._abstention, "a value from 0 to 1")

    def _statements(self, rows: Rows, row: int) -> list[Statement]:
        text = rows.candidates[row]
        if self._split == "claims":
            contexts = rows.fields["contexts"][row] if "contexts" in rows.fields else ()
            found = find_statements(text, contexts, rows.fields["sources"][row])
        else:
            spans = summary_sentences(text, self._split)
            found = [Statement(Placed.of(text, *span), span) for span in spans]
        return [part for statement in found for part in self._fitted(statement, row)]

    def _fitted(self, statement: Statement, row: int) -> list[Statement]:
        """One that is too long to stand beside its evidence is several."""
        reader, (wording, span, kind) = self._judge.reader, statement
        room = max(4, reader.room(2) - self._budget)
        # Canonical spelling can add tokens.
        room -= room // 4 * self._judge.speller.normalize
        if len(ends := [stop for _, stop in reader.parts(wording.text, row, room)]) == 1:
            return [statement]
        parts = (wording[start:stop] for start, stop in trimmed(wording.text, ends))
        return [Statement(part, part.span(span) or span, kind) for part in parts]

    def _questions(
        self, rows: Rows, statements: Sequence[list[Statement]]
    ) -> Iterator[tuple[int, int, Question]]:
        """Each statement, by its row and its number, beside each piece of evidence for it."""
        from textmetrics.metrics.factuality.questions import Question

        read = functools.lru_cache(_RECENT_DOCUMENTS)(self._judge.speller.document)
        for row, own in enumerate(statements):
            if not (worded := [at for at, statement in enumerate(own) if statement.wording]):
                continue
            sources = rows.fields["sources"][row]
            document = read(sources, self._budget, self._records == "fields", self._vectors)
            windows: list[Sequence[int]] = []
            if self._evidence == "windows":
                windows += document.windows(self._budget)
            if len(worded) * max(1, len(windows)) > MOST_PAIRS:
                raise RowError(
                    row,
                    f"checking it would take over {MOST_PAIRS:,} runs of the model; "
                    "shorten the candidate" + ", or give evidence=retrieval" * bool(windows),
                )
            for number in worded:
                claim = own[number].wording.text
                for passages in windows or [document.retrieve(claim, self._budget)]:
                    yield row, number, Question(claim, document, passages)

    def measure(self, rows: Rows) -> Measured:
        _check(rows)
        statements = [self._statements(rows, row) for row in range(len(rows))]
        best: list[dict[int, dict[str, Any]]] = [{} for _ in statements]
        truncated = np.zeros(len(rows), bool)
        pending = self._questions(rows, statements)
        while batch := list(islice(pending, _PAIRS_AT_ONCE)):
            rulings = self._judge([asked for *_, asked in batch], [row for row, *_ in batch])
            for (row, number, question), ruling in zip(batch, rulings, strict=True):
                truncated[row] |= ruling.truncated
                found = self._detail(statements[row][number], question, ruling)
                if (
                    number not in best[row]
                    or found["probability"] > best[row][number]["probability"]
                ):
                    best[row][number] = found

        # What makes no claim earns nothing, and counts only if it is contradicted.
        details = [
            [
                {"sentence": text[slice(*each["span"])]} | each
                for number, each in checked.items()
                if own[number].asserts or each["probability"] < _CONTRADICTED
            ]
            for text, own, checked in zip(rows.candidates, statements, best, strict=True)
        ]
        abstained = np.array([any(s.kind == "abstention" for s in own) for own in statements], bool)
        parts = {name: np.full(len(rows), self.worst) for name in self.parts}
        for row, claims in enumerate(details):
            if len(chances := np.array([claim["probability"] for claim in claims])):
                parts["mean"][row], parts["min"][row] = chances.mean(), chances.min()
                parts["share"][row] = np.mean(chances >= 0.5)
            elif abstained[row]:
                for part in parts.values():
                    part[row] = self._abstention
        flags = {
            "empty": np.array([not claims for claims in details], bool) & ~abstained,
            "truncated": truncated,
        }
        if self._split == "claims":
            flags["abstained"] = abstained
        if rows.as_given is not None:
            _restore_offsets(details, rows.as_given)
        # True claims cannot drown a false one, as in the mean, and a second false one still costs.
        strict = np.sqrt(parts["mean"] * parts["min"])
        return Measured(parts.get(self._aggregate, strict).copy(), parts, flags, details)

    def _detail(self, statement: Statement, question: Question, ruling: Ruling) -> dict[str, Any]:
        chances = {"claim": ruling.probability, "denial": 1 - ruling.uncontradicted}
        read = (question.document.passages[at][:3] for at in question.passages)
        return {
            "span": statement.span,
            "claim": question.claim,
            "probability": chances.get(statement.kind, ruling.uncontradicted),
            "evidence": list(dict.fromkeys(read)),
        }

    def explain_row(self, row: Rows) -> Explanation:
        from textmetrics.metrics.factuality.view import CheckedSummary

        measured = self.publish(self.measure(row), 1)
        assert measured.values is not None and measured.details is not None
        row = row.as_given or row
        texts = row.candidates[0], row.fields["sources"][0]
        return CheckedSummary(
            float(measured.values[0]), self.signature, *texts, measured.details[0]
        )


class FactCCX(FactCC):
    """FactCC, with each sentence's supporting span in the source and its faulty span."""

    kind = "factccx"
    _finds_spans = True

    def _detail(self, statement: Statement, question: Question, ruling: Ruling) -> dict[str, Any]:
        found = super()._detail(statement, question, ruling)
        (wording, span, _), document, at = statement, question.document, ruling.support
        if (wording.span() or span)[0] < span[
            0
        ]:  # the span head may point at the setting's support
            own = (
                sign for sign, p in zip(wording.text, wording.places, strict=True) if p >= span[0]
            )
            at = document.closest("".join(own), question.passages)
        support = document.passages[at]
        # A fault in the setting is laid on the whole statement.
        error = ruling.error and wording[slice(*ruling.error)].span(span)
        return found | {
            "source": support.source,
            "support": (support.start, support.stop),
            "error": (error or span) if found["probability"] < 0.5 else None,
        }


def _restore_offsets(details: list[list[Any]], rows: Rows) -> None:
    """Make them count the characters of the texts as they were given."""
    for found, text, sources in zip(details, rows.candidates, rows.fields["sources"], strict=True):
        own, *theirs = (places_as_given(each).tolist() for each in (text, *sources))
        for each in found:
            each["evidence"] = [(n, theirs[n][a], theirs[n][b]) for n, a, b in each["evidence"]]
            for key in ("span", "error", "support"):
                if each.get(key):
                    places = theirs[each["source"]] if key == "support" else own
                    each[key] = tuple(places[at] for at in each[key])
            each["sentence"] = text[slice(*each["span"])]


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
