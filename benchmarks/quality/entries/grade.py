"""GRADE."""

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
`grade-v2` is not the authors' model. It tunes adapters on 48,000 triples, where they tune all of
BERT for five passes over 118,528, and it also trains against
[decoys and dull replies](../reference/dialogue.md#training).
No pair of a context's last turn and a rated response is in its training text.
"""
}
NOTES = {
    "grade_eval": """
### GRADE in detail

GRADE's mean over the three corpora is .428, and that of the authors' checkpoint .374. Release
0.1.0's checkpoint had .456, but ranked "OK." level with a true response; the loss is on
DailyDialog. `python -m benchmarks.metrics.grade DATA_FOLDER` gives the tables below. For each
system, with 150 rows each, beside Huang et al. 2020:

| Corpus | System | Pearson | published | Spearman | published |
| --- | --- | --- | --- | --- | --- |
| ConvAI2 | bert_ranker | 0.359 | 0.502 | 0.359 | 0.425 |
| ConvAI2 | dialogGPT | 0.406 | 0.487 | 0.415 | 0.485 |
| ConvAI2 | transformer_generator | 0.576 | 0.606 | 0.568 | 0.617 |
| ConvAI2 | transformer_ranker | 0.496 | 0.535 | 0.538 | 0.558 |
| DailyDialog | transformer_generator | 0.322 | 0.358 | 0.287 | 0.368 |
| DailyDialog | transformer_ranker | 0.424 | 0.261 | 0.467 | 0.187 |
| Empathetic | transformer_generator | 0.419 | 0.257 | 0.418 | 0.223 |
| Empathetic | transformer_ranker | 0.383 | 0.375 | 0.346 | 0.338 |

Spearman's rho with a part changed. The last column is a paired bootstrap over the rows. The whole
graph is a sample of 405,924 ConceptNet edges; the full release was not at hand.

| With | ConvAI2 | DailyDialog | Empathetic | mean | The first row's gain |
| --- | --- | --- | --- | --- | --- |
| The checkpoint's own links | 0.534 | 0.381 | 0.371 | 0.428 | |
| The whole graph | 0.534 | 0.380 | 0.370 | 0.428 | 0.000 [0.000, 0.001] |
| No links | 0.533 | 0.382 | 0.370 | 0.429 | 0.000 [-0.004, 0.004] |
| No graph branch | 0.531 | 0.398 | 0.372 | 0.433 | -0.005 [-0.015, 0.005] |

**The graph adds nothing to the agreement on this set.** On the sets on which its share was chosen
it adds little: .006 of rho on USR, and one point in ranking a true turn above a random one.
Keywords and the graph branch take 1.2% of the time, on one thread of an AMD EPYC.

How often the true reply scores higher than a stand-in, in int8. The turns are from DailyDialog's
validation set, which also helped to choose the checkpoint. The answers have over 400 characters,
and are from RAGTruth's test rows. There are twelve dull replies, such as "I see." and "Tell me
more."

| The true reply | Rows | A dull reply | "OK." | The last turn | Another context's reply |
| --- | --- | --- | --- | --- | --- |
| A third turn | 240 | 91.7% | 90.8% | 98.3% | 95.8% |
| A long answer | 47 | 100% | 100% | 100% | 100% |

With `--ablations DIR`, each model below is trained for 260 steps, a tenth of the recipe `small`,
with one seed, and scored in int8, so gaps of .01 mean little. At that length neither the graph
branch nor the paper's hard negatives show a gain. Decoys do, on DailyDialog alone, and cost a
little on Empathetic.

| Model | ConvAI2 | DailyDialog | Empathetic | mean |
| --- | --- | --- | --- | --- |
| Everything | 0.519 | 0.410 | 0.218 | 0.382 |
| Without the graph branch | 0.531 | 0.414 | 0.225 | 0.390 |
| Without decoys | 0.520 | 0.170 | 0.273 | 0.321 |
| Without hard negatives or decoys | 0.532 | 0.175 | 0.251 | 0.319 |
"""
}
