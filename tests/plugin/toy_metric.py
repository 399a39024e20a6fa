"""A plug-in metric that is simple enough to check by hand, and can be made to fail."""

import os
import signal
import time
from pathlib import Path

import numpy as np

from textmetrics import Measured, Metric, RowError


class Toy(Metric):
    """The share of the candidate's words that some reference has."""

    kind = "toy"
    range = (0.0, 1.0)
    parts = ("words",)

    def configure(self, options):
        self._scale = options.number("scale", 1.0)
        # The first process to meet the candidate "FATAL" makes this file and dies.
        self._grave = options.raw("grave")

    def measure(self, rows):
        if self._grave and "FATAL" in rows.candidates and not Path(self._grave).exists():
            Path(self._grave).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        # The candidate "WAIT file" holds up its batch until that file exists.
        for text in rows.candidates:
            while text.startswith("WAIT ") and not Path(text[5:]).exists():
                time.sleep(0.005)
        if "NOISY" in rows.candidates:
            print("a library's chatter")
        if "REFUSED" in rows.candidates:
            raise RowError(rows.candidates.index("REFUSED"), "the toy refuses it")
        words = [text.split() for text in rows.candidates]
        known = [" ".join(texts).split() for texts in rows.fields["references"]]
        found = np.array([sum(w in k for w in ws) for ws, k in zip(words, known, strict=True)])
        counts = np.array(list(map(len, words)), float)
        values = self._scale * found / np.maximum(counts, 1)
        return Measured(values, {"words": counts}, {"empty": counts == 0})


def same_length(candidate, reference):
    return len(candidate) == len(reference)
