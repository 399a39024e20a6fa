"""MoverScore, BERTScore, θ_I and the counting metrics."""

from collections.abc import Sequence

from benchmarks.quality.entries import Entry
from benchmarks.quality.peers import RougeRecall

BERT = "google-bert/bert-base-uncased"
V1, BERTSCORE = "moverscore:preset=v1", f"bertscore:encoder={BERT}"
ZHAO = "Zhao et al. 2019"
SENTENCES, TAC = ("wmt17_da", "bagel", "sfhotel"), ("tac2008",)
SUMMARIES = ("realsumm", "summeval")
SEVERAL_REFERENCES = ("tac2008", "bagel", "sfhotel")
ALL = (*SENTENCES, *TAC)

# TAC's columns are pyramid and responsiveness, each with Pearson and Spearman.
WMD_1 = {
    "wmt17_da": [0.725],
    "tac2008": [0.755, 0.660, 0.729, 0.595],
    "bagel": [0.298, 0.212, 0.163],
    "sfhotel": [0.203, 0.261, 0.182],
}
WMD_2_MNLI = {"wmt17_da": [0.743], "tac2008": [0.752, 0.663, 0.734, 0.601]}
BERTSCORE_F1 = {
    "wmt17_da": [0.719],
    "tac2008": [0.750, 0.649, 0.724, 0.594],
    "bagel": [0.267, 0.210, 0.178],
    "sfhotel": [0.163, 0.193, 0.118],
}


def _v1(label: str, options: str, sets: Sequence[str] = ALL, **more) -> list[Entry]:
    """As published, v1 drops stop words from summaries only."""
    stopped = {",stop_words=english": TAC, "": SENTENCES}
    return [
        Entry(f"MoverScore v1{label}", V1 + options + stop, [s for s in among if s in sets], **more)
        for stop, among in stopped.items()
    ]


def _counting() -> list[Entry]:
    with_references = {
        "BLEU": "bleu",
        "chrF": "chrf",
        "METEOR, 13a": "meteor:tokenize=13a,synonyms=wordnet",
        "ROUGE-2 F1, stemmed": "rouge2:use_stemmer=true",
        "ROUGE-L F1, stemmed": "rougeL:use_stemmer=true",
    }
    with_sources = {
        "θ_I": "theta_i",
        "θ_I, unseen words skipped": "theta_i:unseen=skip",
        "θ_I, without stop words": "theta_i:stop_words=english",
        "θ_I's JS baseline": "theta_i:measure=js",
        "Input similarity": "input_similarity",
        "ICSI": "icsi",
        "LexRank": "lexrank",
        "Edmundson": "edmundson",
    }
    return [
        *(Entry(*item, ("wmt17_da", *SUMMARIES)) for item in with_references.items()),
        *(Entry(*item, SUMMARIES) for item in with_sources.items()),
    ]


ENTRIES = [
    Entry("MoverScore", "moverscore", ALL),
    Entry("MoverScore fast", "moverscore:preset=fast", ALL),
    *_v1("", ",idf=references", published=WMD_1, source=f"{ZHAO}, WMD-1 with BERT and power means"),
    *_v1(
        ", bigrams",
        ",idf=references,ngram=2",
        published=WMD_2_MNLI,
        source=f"{ZHAO}, WMD-2, which is given only for BERT fine-tuned on MNLI",
    ),
    *_v1(", an IDF table per side", "", two_tables=BERT),
    *_v1(", no IDF", ",idf=uniform"),
    *_v1(", best reference", ",idf=references,multi_reference=max", SEVERAL_REFERENCES),
    Entry("BERTScore, BERT-base", BERTSCORE, ALL, BERTSCORE_F1, f"{ZHAO}, BERTScore F1"),
    Entry("BERTScore, BERT-base, IDF", f"{BERTSCORE},idf=references", ALL),
    Entry(
        "BERTScore, BERT-base, mean of references",
        f"{BERTSCORE},multi_reference=mean",
        SEVERAL_REFERENCES,
    ),
    Entry(
        "BERTScore, BERT-base, IDF, mean of references",
        f"{BERTSCORE},idf=references,multi_reference=mean",
        SEVERAL_REFERENCES,
    ),
    Entry(
        "ROUGE-1 recall (rouge-score)",
        RougeRecall,
        TAC,
        {"tac2008": [0.747, 0.632, 0.703, 0.578]},
        f"{ZHAO}, ROUGE-1",
    ),
    *_counting(),
]

GAPS = {
    "wmt17_da": """
The published bigram figure is for the authors' BERT fine-tuned on MNLI, and ours is for plain
BERT. In the paper that fine-tuning adds .018 with unigrams and bigrams add nothing, which would
leave a gap as small as the unigram one. We have not run that checkpoint, so this cause is inferred.
""",
    "tac2008": """
Most of the gap lies in the protocol: ROUGE-1, which has no model, is about as far from its
published figures. We leave out the human summaries, and the paper's released script keeps all.
Measured: with them included (and IDF unchanged), pyramid Pearson and Spearman rise to .692 and .632
for `v1`, .647 and .605 for BERTScore, and .644 and .613 for ROUGE-1. For BERTScore, the mean of
references then gives .685 and .633. Suspected, not measured, for the rest: that script skips
one-sentence summaries, and a human summary may have been among its own references. The bigram row
also lacks the paper's MNLI fine-tuning.
""",
    "bagel": """
Measured: the gap comes from how several references are combined. `v1` takes their mean, as the
released scorer does. With `multi_reference=max`, the row "best reference", all three figures are
within .002 of the published ones.
""",
    "sfhotel": """
Measured: as on BAGEL, taking the best reference closes more than half of the gaps in naturalness
and quality, though it lowers informativeness. It leaves .035 to .05 in each, which is inside our
intervals. The IDF variants move a figure by about .02 at most. BERTScore comes within .011 of its
published figures, so the ratings and texts are probably the paper's. Suspected, not measured: the
paper filtered tokens or fitted IDF differently here; the released examples do not cover this set.
""",
}
