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
`grade-v1` is not the authors' model. It tunes adapters on 41,600 triples, where they tune all of
BERT for five passes over 118,528, and it also trains against
[decoys](../reference/dialogue.md#training).
No pair of a context's last turn and a rated response is in its training text.
"""
}
NOTES = {
    "grade_eval": """
### GRADE in detail

GRADE's mean over the three corpora is .456, and that of the authors' checkpoint .374. Its graph
here is a sample of 405,924 ConceptNet edges, built into the cache with `textmetrics graph build`.
`python -m benchmarks.metrics.grade DATA_FOLDER` gives the tables below. For each system, with 150
rows each, beside Huang et al. 2020:

| Corpus | System | Pearson | published | Spearman | published |
| --- | --- | --- | --- | --- | --- |
| ConvAI2 | bert_ranker | 0.340 | 0.502 | 0.322 | 0.425 |
| ConvAI2 | dialogGPT | 0.397 | 0.487 | 0.406 | 0.485 |
| ConvAI2 | transformer_generator | 0.546 | 0.606 | 0.544 | 0.617 |
| ConvAI2 | transformer_ranker | 0.489 | 0.535 | 0.523 | 0.558 |
| DailyDialog | transformer_generator | 0.464 | 0.358 | 0.467 | 0.368 |
| DailyDialog | transformer_ranker | 0.436 | 0.261 | 0.471 | 0.187 |
| Empathetic | transformer_generator | 0.419 | 0.257 | 0.413 | 0.223 |
| Empathetic | transformer_ranker | 0.368 | 0.375 | 0.330 | 0.338 |

How far scores move on a thinner graph, and Spearman's rho with people there. A denser graph than
the sample was not at hand.

| Links kept | Mean change | Largest | Rho with all | ConvAI2 | DailyDialog | Empathetic | mean |
| --- | --- | --- | --- | --- | --- | --- | --- |
| All | 0.000 | 0.000 | 1.000 | 0.525 | 0.474 | 0.368 | 0.456 |
| Half | 0.001 | 0.009 | 1.000 | 0.525 | 0.476 | 0.368 | 0.456 |
| A quarter | 0.001 | 0.011 | 1.000 | 0.526 | 0.475 | 0.369 | 0.457 |
| A tenth | 0.001 | 0.015 | 1.000 | 0.526 | 0.475 | 0.369 | 0.457 |
| `graph=none` | 0.002 | 0.018 | 1.000 | 0.525 | 0.474 | 0.369 | 0.456 |

**The graph hardly moves the shipped checkpoint's scores**, and its agreement comes from the text
branch. Keywords and the graph branch take 1.4% of the time, on one thread of an AMD EPYC and with
no neighbour known at the start.

With `--ablations DIR`, each model below is trained for 260 steps, a tenth of the recipe, with one
seed, and scored in int8, so gaps of .01 mean little. At that length neither the graph branch nor
the paper's hard negatives show a gain. Decoys do, on DailyDialog alone, and cost a little on
Empathetic.

| Model | ConvAI2 | DailyDialog | Empathetic | mean |
| --- | --- | --- | --- | --- |
| Everything | 0.519 | 0.410 | 0.218 | 0.382 |
| Without the graph branch | 0.531 | 0.414 | 0.225 | 0.390 |
| Without decoys | 0.520 | 0.170 | 0.273 | 0.321 |
| Without hard negatives or decoys | 0.532 | 0.175 | 0.251 | 0.319 |
"""
}
