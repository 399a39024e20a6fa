"""RUBER, BERT-RUBER and SS."""

from statistics import mean

from benchmarks.quality.entries import Entry

SETS = ("grade_eval",)
# BERT-RUBER's Spearman for each system of a corpus, as measured by Huang et al. 2020.
BY_SYSTEM = {
    "dailydialog": [0.225, 0.182],
    "convai2": [0.274, 0.173, 0.111, 0.085],
    "empatheticdialogues": [-0.034, -0.177],
}

ENTRIES = [
    Entry(
        "BERT-RUBER",
        "bert_ruber",
        SETS,
        {"grade_eval": [mean(figures) for figures in BY_SYSTEM.values()]},
        "Huang et al. 2020, BERT-RUBER, as the mean over each corpus's systems",
    ),
    Entry("BERT-RUBER, unreferenced", "bert_ruber:blend=unreferenced", SETS),
    Entry("BERT-RUBER, int8", "bert_ruber:dtype=int8", SETS),
    Entry("RUBER", "ruber", SETS),
    Entry("RUBER, unreferenced", "ruber:blend=unreferenced", SETS),
    Entry("Dialogue similarity (SS), negated", "dialogue_similarity", SETS),
]

GAPS = {
    "grade_eval": """
BERT-RUBER's published figures are means of correlations within each system, and ours pool a
corpus's systems; [the ablations](ablations.md#ruber) have ours by the published
protocol. Ours also pools a sentence encoder in place of plain BERT.
"""
}
