"""UNION with and without reconstruction, trained on one story corpus and tried on both.

All four runs have the same encoder, steps and seed, and a far smaller budget than the shipped
checkpoint's. The score is the classifier's own, with no charge for repetition.
"""

import tempfile
from pathlib import Path

from scipy.stats import pearsonr

import textmetrics as tm
from benchmarks.common import data_parser, markdown_table, read_set, sample
from textmetrics.encoders.pinned import MINILM
from textmetrics.training import train

CORPORA = {"ROCStories": "rocstories_train", "WritingPrompts": "writingprompts_train"}
RATED = ("union_roc", "union_wp")


def agreement(metric: tm.Metric, rows: list[dict]) -> str:
    values = metric.score([row["candidate"] for row in rows]).values
    found = pearsonr(values, [row["human"]["reasonable"] for row in rows])
    low, high = found.confidence_interval()
    return f"{found.statistic:.3f} [{low:.2f}, {high:.2f}]"


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--encoder", default=MINILM["encoder"])
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--stories", type=int, default=1000, help="from each corpus")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    rated = [read_set(args.data, name) for name in RATED]
    settings = {"encoder": args.encoder, "steps": args.steps, "threads": args.threads}
    settings |= {"graph": Path(args.data, "conceptnet", "union_antonyms.tsv.gz"), "tagger": "none"}
    settings |= {"passage_words": 80, "tuned_layers": 2, "checks": 1, "repetition": 0}
    lines = []
    for corpus, name in CORPORA.items():
        stories = sample(read_set(args.data, name), args.stories)
        for weight in (0.1, 0.0):
            with tempfile.TemporaryDirectory() as folder:
                train("union", stories, folder, reconstruction=weight, **settings)
                metric = tm.load("union", checkpoint=folder, dtype="int8", threads=args.threads)
                lines.append([corpus, f"{weight:g}", *(agreement(metric, rows) for rows in rated)])
    print(markdown_table(["Trained on", "Reconstruction", *RATED], lines))


if __name__ == "__main__":
    main()
