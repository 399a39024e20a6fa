"""Coherence by entailment (Dziri et al., 2019): does a response follow from its context?"""

from __future__ import annotations

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.arrays import Span
from textmetrics.core.errors import InputError
from textmetrics.core.options import Options
from textmetrics.encoders import pinned
from textmetrics.text.segments import has_words

_CHUNK_ROWS = 1024


class Entailment(Metric):
    """The probability that the context entails the response, by an inference model."""

    kind = "entailment"
    needs = ("contexts",)
    range = (0.0, 1.0)
    parts: tuple[str, ...] = ("entailment", "neutral", "contradiction")

    def configure(self, options: Options) -> None:
        from textmetrics.embedders.public_classifier import PublicClassifier, asks_for_public

        asks_for_public(options)
        options.defaults.update(pinned.MDEBERTA if options.is_foreign else pinned.NLI_DEBERTA)
        self._turns = options.integer("turns", 0, 0)
        self._classifier = PublicClassifier(options, compares=True)
        self._names = self._read_labels(options)
        self.parts = tuple(name for name in Entailment.parts if name in self._names)

    def _read_labels(self, options: Options) -> list[str]:
        own = [label.lower() for label in self._classifier.labels]
        given = options.raw("labels", own)
        names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
        if (
            isinstance(names, list | tuple)
            and all(isinstance(name, str) for name in names)
            and len(set(names)) == len(names) == len(own) > 1
            and "entailment" in names
        ):
            return options.sign("labels", list(names))
        raise InputError(
            f"entailment: the labels {given} do not say which of the {len(own)} outputs of "
            f"{self._classifier.model.name} is entailment; give an inference model, or name its "
            'outputs in order, as in labels="entailment,neutral,contradiction"'
        )

    def measure(self, rows: Rows) -> Measured:
        from scipy.special import softmax

        premises = [
            " ".join([turn.strip() for turn in turns if has_words(turn)][-self._turns :])
            for turns in rows.fields["contexts"]
        ]
        both = zip(premises, rows.candidates, strict=True)
        empty = np.array([not (premise and has_words(text)) for premise, text in both], bool)
        chances, truncated = np.zeros((len(rows), len(self._names))), np.zeros(len(rows), bool)
        scored = np.flatnonzero(~empty)
        texts = [premises[row] for row in scored], [rows.candidates[row] for row in scored]
        windows = self._classifier.windows(*texts, scored.tolist(), aligned=False)
        owners = scored[windows.owners]
        found = np.empty((len(owners), len(self._names)))
        for start in range(0, len(owners), _CHUNK_ROWS):
            run = slice(start, start + _CHUNK_ROWS)
            pairs = self._classifier.frame(
                windows.first[run],
                windows.second[run],
                rows=owners[run].tolist(),
                cut="first_start",
            )
            found[run] = softmax(self._classifier.logits(pairs), axis=1)
            truncated[owners[run][pairs.truncated]] = True
        # Each part of the response counts by its length, with the premise that best entails it.
        best: dict[tuple[int, Span], int] = {}
        for window in np.argsort(
            -found[:, self._names.index("entailment")], kind="stable"
        ).tolist():
            best.setdefault((owners[window], windows.spans[window]), window)
        for (row, (start, stop)), window in sorted(best.items()):
            chances[row] += found[window] * ((stop - start) / len(rows.candidates[row]))
        chances = chances.clip(max=1)
        parts = {name: chances[:, self._names.index(name)].copy() for name in self.parts}
        return Measured(parts["entailment"].copy(), parts, {"empty": empty, "truncated": truncated})
