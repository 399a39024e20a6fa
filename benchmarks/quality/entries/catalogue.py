"""Perplexity, PyrEval and the metrics that ask questions."""

from benchmarks.quality.entries import Entry

SAMPLES = ("realsumm_sample", "summeval_sample")

ENTRIES = [
    # These stories begin with their context, so it is not given again.
    Entry(
        "Perplexity, GPT-2, negated",
        "perplexity:use_context=false",
        ("union_roc", "union_wp"),
        {"union_roc": [0.2464], "union_wp": [-0.0705]},
        "Guan and Huang 2020, perplexity",
    ),
    Entry("PyrEval", "pyreval", ("tac2008",)),
    Entry("APES, int8", "apes:dtype=int8", ("realsumm_sample",)),
    Entry("SummaQA F1, int8", "summaqa:dtype=int8", ("summeval_sample",)),
    Entry("ROUGE-2 F1, stemmed", "rouge2:use_stemmer=true", SAMPLES),
]
