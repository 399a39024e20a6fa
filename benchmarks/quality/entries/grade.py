"""GRADE. It reads the graph in the cache; see NOTES."""

from benchmarks.quality.entries import Entry

ENTRIES = [
    Entry(
        "GRADE",
        "grade",
        ("grade_eval",),
        {"grade_eval": [0.253, 0.571, 0.297]},
        "Yeh et al.'s DialEvalMetrics, for the authors' GRADE checkpoint",
    ),
]

GAPS = {
    "grade_eval": """
`grade-v1` tunes adapters in four layers on 17,600 triples, where the authors tune all of BERT for
five passes over 118,528. That is the suspected cause of its gaps; it is not measured.
"""
}
NOTES = {
    "grade_eval": """
### GRADE in detail

GRADE's mean over the three corpora is .329, and that of the authors' checkpoint .374. Its graph
here is a sample of 405,924 ConceptNet edges, built into the cache with `textmetrics graph build`.
`python -m benchmarks.metrics.grade DATA_FOLDER` gives the tables below. For each system, with 150
rows each, beside Huang et al. 2020:

| Corpus | System | Pearson | published | Spearman | published |
| --- | --- | --- | --- | --- | --- |
| ConvAI2 | bert_ranker | 0.404 | 0.502 | 0.376 | 0.425 |
| ConvAI2 | dialogGPT | 0.451 | 0.487 | 0.441 | 0.485 |
| ConvAI2 | transformer_generator | 0.559 | 0.606 | 0.596 | 0.617 |
| ConvAI2 | transformer_ranker | 0.418 | 0.535 | 0.507 | 0.558 |
| DailyDialog | transformer_generator | 0.314 | 0.358 | 0.270 | 0.368 |
| DailyDialog | transformer_ranker | 0.250 | 0.261 | 0.133 | 0.187 |
| Empathetic | transformer_generator | 0.298 | 0.257 | 0.282 | 0.223 |
| Empathetic | transformer_ranker | 0.298 | 0.375 | 0.300 | 0.338 |

How far scores move on a thinner graph, and Spearman's rho with people there. A denser graph than
the sample was not at hand.

| Links kept | Mean change | Largest | Rho with all | ConvAI2 | DailyDialog | Empathetic | mean |
| --- | --- | --- | --- | --- | --- | --- | --- |
| All | 0.000 | 0.000 | 1.000 | 0.515 | 0.188 | 0.285 | 0.329 |
| Half | 0.000 | 0.001 | 1.000 | 0.515 | 0.188 | 0.285 | 0.329 |
| A quarter | 0.000 | 0.001 | 1.000 | 0.515 | 0.188 | 0.285 | 0.329 |
| A tenth | 0.000 | 0.001 | 1.000 | 0.515 | 0.188 | 0.285 | 0.329 |
| `graph=none` | 0.001 | 0.003 | 1.000 | 0.515 | 0.188 | 0.285 | 0.329 |

**The graph hardly moves the shipped checkpoint's scores**, and its agreement comes from the text
branch. Keywords and the graph branch take 2.1% of the time, on one thread of an Intel Xeon and with
no neighbour known at the start.

With `--ablations DIR`, each model below is trained for 100 steps, an eleventh of the recipe, with
one seed, and scored in int8. At that length neither part shows an effect. The first two rows are
different models that agree to three decimals.

| Model | ConvAI2 | DailyDialog | Empathetic | mean |
| --- | --- | --- | --- | --- |
| Everything | 0.510 | 0.152 | 0.192 | 0.285 |
| Without the graph branch | 0.510 | 0.152 | 0.192 | 0.285 |
| Without hard negatives | 0.527 | 0.153 | 0.177 | 0.285 |
"""
}
