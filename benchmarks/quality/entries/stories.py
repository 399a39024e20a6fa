"""UNION, and the share of distinct trigrams."""

import numpy as np

from benchmarks.quality.entries import Entry
from textmetrics.contract.metric import Metric
from textmetrics.contract.scores import Measured

SETS = ("union_roc", "union_wp")


class DistinctTrigrams(Metric):
    """The share of a text's trigrams of space-separated tokens that are distinct."""

    kind = "distinct_trigrams"
    needs = ()
    range = (0.0, 1.0)

    def configure(self, options):
        pass

    def measure(self, rows):
        words = (text.split() for text in rows.candidates)
        trigrams = (list(zip(each, each[1:], each[2:], strict=False)) for each in words)
        return Measured(np.array([len(set(each)) / max(1, len(each)) for each in trigrams]))


ENTRIES = [
    Entry(
        "UNION",
        "union",
        SETS,
        {"union_roc": [0.369], "union_wp": [0.366]},
        "Guan and Huang 2020, with one model for each corpus",
    ),
    Entry("Share of distinct trigrams", DistinctTrigrams, SETS),
]

GAPS = {
    "union_roc": """
Our UNION is not the authors' model: it starts from DeBERTa-v3 tuned for entailment, where theirs
starts from BERT. That this explains the gain is inferred, not measured.
""",
}
NOTES = {
    "union_wp": """
Our UNION adds a charge for repeated phrases to the published method, and needs it here: see
[what each part adds](ablations.md#union).
""",
}
