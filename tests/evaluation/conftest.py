from types import SimpleNamespace

import numpy as np
import pytest

from textmetrics.contract.metric import Metric
from textmetrics.contract.scores import Measured


class Errors(Metric):
    """The share of a candidate's words that its reference lacks; the corpus figure pools words."""

    kind = "errors"
    higher_is_better = False

    def configure(self, options):
        self.whole = options.raw("whole")

    def measure(self, rows):
        pairs = zip(rows.candidates, rows.fields["references"], strict=True)
        counts = np.array(
            [[sum(w not in r[0].split() for w in c.split()), len(c.split())] for c, r in pairs],
            float,
        )
        if self.whole:
            return Measured(None, totals=counts.max(axis=0))
        return Measured(counts[:, 0] / counts[:, 1], row_totals=counts)

    def corpus_from(self, totals):
        return totals[0] / totals[1]


@pytest.fixture
def errors():
    return Errors


@pytest.fixture
def rated():
    """Five systems on twelve documents in two subsets, with a good and a poor score column."""
    rng = np.random.default_rng(0)
    system, doc = np.divmod(np.arange(60), 12)
    human = (system / 2 + rng.normal(size=60)).round()
    good, poor = human + rng.normal(size=60) / 2, human + 3 * rng.normal(size=60)
    records = [
        {
            "id": f"r{row}",
            "system": f"s{system[row]}",
            "doc_id": int(doc[row]),
            "subset": "ab"[doc[row] // 6],
            "candidate": " ".join(["x"] * int(rng.integers(1, 9)) + ["cat"] * int(4 + human[row])),
            "references": ["the cat"],
            "human": {"quality": human[row]},
            "good": good[row],
            "poor": poor[row],
        }
        for row in range(60)
    ]
    return SimpleNamespace(
        records=records, system=system, doc=doc, human=human, good=good, poor=poor
    )
