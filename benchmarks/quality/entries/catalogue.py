"""Perplexity, PyrEval and the metrics that ask questions."""

from benchmarks.quality.entries import Entry

SAMPLES = ("realsumm_sample", "summeval_sample")
# The stories begin with their context, so it is not given again.
PERPLEXITY = "perplexity:use_context=false"
PUBLISHED = {
    "published": {"union_roc": [0.2464], "union_wp": [-0.0705]},
    "source": "Guan and Huang 2020, perplexity",
}

ENTRIES = [
    Entry("Perplexity, GPT-2, negated", PERPLEXITY, ("union_roc",), **PUBLISHED),
    Entry(
        "Perplexity, GPT-2, int8, negated", f"{PERPLEXITY},dtype=int8", ("union_wp",), **PUBLISHED
    ),
    Entry("PyrEval, int8", "pyreval:dtype=int8", ("tac2008",)),
    Entry("APES, int8", "apes:dtype=int8", ("realsumm_sample",)),
    Entry("SummaQA F1, int8", "summaqa:dtype=int8", ("summeval_sample",)),
    Entry("ROUGE-2 F1, stemmed", "rouge2:use_stemmer=true", SAMPLES),
]

_STORIES = """
Measured: the authors' saved perplexities give their figure on these rows, so the gap lies in the
model. Ours is the public GPT-2, to which this tokenised text is foreign. Theirs is said to be
fine-tuned, which is unconfirmed.
"""
GAPS = dict.fromkeys(("union_roc", "union_wp"), _STORIES)
