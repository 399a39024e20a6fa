"""Write the files on which FactCC is retrained for the answers of language models.

    python -m benchmarks.training.factcc_data DATA_FOLDER OUT_FOLDER
    textmetrics train factccx OUT_FOLDER/train.jsonl --valid OUT_FOLDER/valid.jsonl \\
        --recipe answers --out DIR

They have RAGTruth's marked answers, SummEdits' evaluation split, and news articles from which
training makes claims, so that the model does not forget those. No reporting set is trained on.
"""

import difflib
import json
import random
import re
from pathlib import Path

from benchmarks.common import data_parser, read_set, sample

REPORTING = ("factcc_test", "qags", "ragtruth_test", "summedits")
HELD = 0.1


def shingles(text):
    words = re.findall(r"\w+", text.lower())
    return {hash(tuple(words[at : at + 8])) for at in range(len(words) - 7)}


def edited_spans(original, edited):
    """Where SummEdits changed a summary. A deletion marks the word after it."""
    old, new = original.split(), list(re.finditer(r"\S+", edited))
    steps = difflib.SequenceMatcher(None, old, [word[0] for word in new], False).get_opcodes()
    changed = [(min(c, len(new) - 1), d) for step, _, _, c, d in steps if step != "equal"]
    return [[new[first].start(), new[max(first, stop - 1)].end()] for first, stop in changed]


def answers(folder):
    for row in read_set(folder, "ragtruth_train"):
        spans = [[span["start"], span["end"]] for span in row["spans"]]
        yield row, {"context": row.get("context") or [], "spans": spans}
    for row in read_set(folder, "summedits"):
        if row["split"] == "evaluation":
            spans = [] if row["label"] else edited_spans(row["references"][0], row["candidate"])
            if row["label"] or spans:
                yield row, {"spans": spans}


def main():
    parser = data_parser(__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--articles", type=int, default=1000)
    args = parser.parse_args()
    reported = {
        row["source"]
        for name in REPORTING
        for row in read_set(args.data, name)
        if row.get("split") != "evaluation"
    }
    seen = set().union(*map(shingles, reported))
    rows = [
        {"source": row["source"], "candidate": row["candidate"]} | more
        for row, more in answers(args.data)
    ]
    rows += [
        {"source": r["text"]} for r in sample(read_set(args.data, "news_train"), args.articles)
    ]
    sources = {row["source"]: shingles(row["source"]) for row in rows}
    shared = {text for text, own in sources.items() if len(own & seen) > 0.15 * len(own)}
    print(
        f"{sum(row['source'] in shared for row in rows)} rows share a source with a reporting set"
    )
    args.out.mkdir(parents=True, exist_ok=True)
    for name, is_held in (("train", False), ("valid", True)):
        own = [
            row
            for row in rows
            if row["source"] not in shared
            and (random.Random(row["source"]).random() < HELD) == is_held
        ]
        lines = (json.dumps(row) + "\n" for row in own)
        (args.out / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")
        print(f"{name}: {len(own)} rows, {sum('spans' in row for row in own)} of them answers")


if __name__ == "__main__":
    main()
