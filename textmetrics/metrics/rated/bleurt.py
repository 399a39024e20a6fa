"""BLEURT (Sellam et al., 2020): a cross-encoder that predicts human ratings."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from textmetrics.contract.explanation import Explanation
from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured, OnDemand
from textmetrics.core.errors import RowError
from textmetrics.core.options import Options
from textmetrics.core.ragged import offsets_of
from textmetrics.embedders.checkpoint import read_checkpoint
from textmetrics.embedders.public_classifier import asks_for_public
from textmetrics.metrics.charges import Charge, Charges, costliest
from textmetrics.metrics.rated.bleurt_penalties import PenaltyModel, Verdict
from textmetrics.metrics.rated.bleurt_regressors import Linear, Public, predict
from textmetrics.text.language import is_surely_not, language_of, spelled_alike, sure_language
from textmetrics.text.segments import has_words

_WRONG_LANGUAGE = 10.0  # in serious errors


@dataclass
class _Case:
    """One row, with the verdicts that it needs."""

    references: list[Verdict]
    source: Verdict | None
    wrong_language: bool


class Bleurt(Metric):
    """A translation's quality, given a reference, its source or both; our model, not Google's."""

    kind = "bleurt"
    needs: tuple[str, ...] = ()
    optional: tuple[str, ...] = ("references", "sources")
    range = (0.0, 1.0)

    def configure(self, options: Options) -> None:
        self._best = options.choice("multi_reference", ("max", "mean"), "max") == "max"
        checkpoint = None if asks_for_public(options) else read_checkpoint(options, "bleurt-v2")
        self._regressor: Linear | Public | None = None
        if not checkpoint or checkpoint.settings.get("head") != "penalties":
            self._regressor = Linear(options, checkpoint) if checkpoint else Public(options)
            self.needs, self.optional, self.range = ("references",), (), Metric.range
            self.bottom = self._regressor.lowest
            return
        self._model, self.range = PenaltyModel(options, checkpoint), (*checkpoint.header["range"],)
        self._source_weight = options.number("source_weight", 0.4, zero_allowed=True)
        if self._source_weight > 1:
            raise options.refuse("source_weight", self._source_weight, "a share from 0 to 1")
        self._language = options.language and options.sign("lang", options.language)

    def measure(self, rows: Rows) -> Measured:
        if self._regressor:
            return self._regress(self._regressor, rows)
        cases = self._cases(rows)
        values = np.array([self._value(case) if case else self.worst for case in cases], np.float64)
        cut = [bool(case) and any(v.truncated for v in self._verdicts(case)) for case in cases]
        flags = {
            "empty": np.array([not case for case in cases], bool),
            "truncated": np.array(cut, bool),
            "wrong_language": np.array([bool(c and c.wrong_language) for c in cases], bool),
        }

        def details(row: int) -> list[dict[str, object]]:
            return [charge._asdict() for charge in costliest(self._charges(cases[row]))]

        return Measured(values, flags=flags, details=OnDemand(len(rows), details))

    def _cases(self, rows: Rows) -> list[_Case | None]:
        """None for a row with nothing to score. Equal pairs are judged once."""
        verdicts: dict[tuple[str, str, bool], Verdict] = {}
        cases: list[_Case | None] = []
        given = (rows.fields.get(field) or [()] * len(rows) for field in ("references", "sources"))
        for row, (candidate, texts, sources) in enumerate(
            zip(rows.candidates, *given, strict=True)
        ):
            if not texts and not sources:
                raise RowError(row, f"{self.name} needs references or sources; give either or both")
            source = " ".join(sources)
            copied = [text for text in texts if text.strip() == candidate.strip() != ""]
            references = copied * self._best or [text for text in texts if has_words(text)]
            # Beside a reference in its own language, a source is a document and not the original.
            if not has_words(source) or (
                references
                and (
                    copied
                    or not self._source_weight
                    or language_of(source) == language_of(references[0])
                )
            ):
                source = ""
            if not (has_words(candidate) or copied) or not (references or source):
                cases.append(None)
                continue
            keys = [(text, False) for text in references] + [(source, True)] * bool(source)
            own = [
                verdicts.setdefault((t, candidate, s), Verdict(t, candidate, s, row))
                for t, s in keys
            ]
            wrong = not copied and self._in_wrong_language(candidate, references, source)
            cases.append(_Case(own[: len(references)], own[-1] if source else None, wrong))
        self._model.judge(list(verdicts.values()))
        return cases

    def _in_wrong_language(self, candidate: str, references: list[str], source: str) -> bool:
        wanted = [self._language] if self._language else list(map(sure_language, references[:8]))
        if not wanted:  # then any language will do but the source's own
            return sure_language(candidate) == (sure_language(source) or "")
        if not all(language and is_surely_not(candidate, language) for language in wanted):
            return False
        return not any(spelled_alike(candidate, text) for text in references[:8])

    @staticmethod
    def _verdicts(case: _Case | None) -> list[Verdict]:
        return [*case.references, *filter(None, [case.source])] if case else []

    def _value(self, case: _Case) -> float:
        penalties = np.array([verdict.penalty for verdict in case.references])
        if case.source:
            share = self._source_weight if case.references else 1.0
            penalties = share * case.source.penalty + (1 - share) * (
                penalties if case.references else np.zeros(1)
            )
        quality = 1 / (1 + penalties + _WRONG_LANGUAGE * case.wrong_language)
        share = float(quality.max() if self._best else quality.mean())
        return (1 - share) * self.range[0] + share * self.range[1]

    def _shown(self, case: _Case | None) -> list[tuple[Verdict, float]]:
        """The nearest reference's verdict and the source's, with their weights."""
        if not case:
            return []
        nearest = sorted(case.references, key=lambda verdict: verdict.penalty)[:1]
        if case.source and nearest:
            return [(nearest[0], 1 - self._source_weight), (case.source, self._source_weight)]
        return [(case.source or nearest[0], 1.0)]

    def _charges(self, case: _Case | None) -> list[Charge]:
        total: dict[tuple[str, int], Charge] = {}
        for verdict, weight in self._shown(case):
            for charge in self._model.charges(verdict, 1) + self._model.charges(verdict, 0):
                before = total.get(charge[:2], charge._replace(cost=0))
                total[charge[:2]] = before._replace(cost=before.cost + weight * charge.cost)
        return sorted(total.values())

    def explain_row(self, row: Rows) -> Explanation:
        if self._regressor:
            return super().explain_row(row)
        (case,) = self._cases(row)
        texts = {"candidate": row.candidates[0]}
        texts |= {"source" if v.sourced else "reference": v.anchor for v, _ in self._shown(case)}
        note = "The candidate is in the wrong language." if case and case.wrong_language else ""
        score = self._value(case) if case else self.worst
        return Charges(score, self.signature, texts, self._charges(case), note)

    def _regress(self, model: Linear | Public, rows: Rows) -> Measured:
        compared = [
            [(text, candidate) for text in references if has_words(text) and has_words(candidate)]
            for candidate, references in zip(
                rows.candidates, rows.fields["references"], strict=True
            )
        ]
        counts = np.array(list(map(len, compared)), np.int64)
        scored, starts = counts > 0, offsets_of(counts)[:-1][counts > 0]
        blamed = np.repeat(np.arange(len(rows)), counts)
        by_pair, cut = predict(model, [pair for row in compared for pair in row], blamed)

        values, truncated = np.full(len(rows), self.worst), np.zeros(len(rows), bool)
        truncated[blamed[cut]] = True
        if self._best:
            values[scored] = np.maximum.reduceat(by_pair, starts)
        else:
            values[scored] = np.add.reduceat(by_pair, starts) / counts[scored]
        return Measured(values, flags={"empty": ~scored, "truncated": truncated})
