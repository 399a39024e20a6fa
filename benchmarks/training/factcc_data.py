"""Write the files on which the shipped FactCC was trained and validated.

    python -m benchmarks.training.factcc_data DATA_FOLDER OUT_FOLDER

The first stage has RAGTruth's marked answers, SummEdits' evaluation split, and news articles from
which training makes claims. SummEdits has many false edits of a few sentences, which teaches
distrust of their wording. So the second stage leaves it out, and has other articles and made-up
fact sheets. No reporting set is trained on.
"""

import difflib
import json
import random
import re
from itertools import product
from pathlib import Path

from benchmarks.common import data_parser, read_set, sample
from benchmarks.training.fact_sheets import sheet

REPORTING = ("factcc_test", "qags", "ragtruth_test", "summedits")
HELD, ARTICLES = 0.1, 500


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
    rows += [{"source": r["text"]} for r in sample(read_set(args.data, "news_train"), ARTICLES)]
    draw, first = random.Random(0), {row["source"] for row in rows}
    later = [r["text"] for r in read_set(args.data, "news_train") if r["text"] not in first]
    second = [row for row in rows if "context" in row and draw.random() < 0.2]
    second += [{"source": text} for text in sample(later, 330)] + [sheet(draw) for _ in range(450)]
    sources = {row["source"]: shingles(row["source"]) for row in rows + second}
    shared = {text for text, own in sources.items() if len(own & seen) > 0.15 * len(own)}
    print(f"{len(shared)} sources are left out, since a reporting set has them")
    args.out.mkdir(parents=True, exist_ok=True)
    for (stage, given), name in product(enumerate((rows, second), 1), ("train", "valid")):
        own = [
            row
            for row in given
            if row["source"] not in shared
            and (random.Random(row["source"]).random() < HELD) == (name == "valid")
        ]
        name += str(stage)
        lines = (json.dumps(row) + "\n" for row in own)
        (args.out / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")
        print(f"{name}: {len(own)} rows, {sum('spans' in row for row in own)} of them answers")


if __name__ == "__main__":
    main()
