"""Write the dialogues that the shipped `grade` was trained and validated on.

    python -m benchmarks.training.grade_data DATA_FOLDER OUT_FOLDER

DailyDialog's turns are short, so questions with assistants' long answers are added, from EVOUNA
and RAGTruth. `mixed.jsonl` has them beside a part of DailyDialog, for the text branch.
"""

import json
import random
import re
from pathlib import Path

from benchmarks.common import data_parser, read_set, sample

HELD, LONGEST = 0.06, 700
# Assistants open so, and the words are no sign of a dull reply when an answer follows.
OPENINGS = ("Sure!", "Of course.", "Good question.", "OK.", "Well,", "I see.", "Certainly!")


def shortened(text):
    """To whole sentences, because a step's cost grows with its tokens."""
    ends = [found.end() for found in re.finditer(r"[.!?](?=\s|$)", text[:LONGEST])]
    return text if len(text) <= LONGEST else text[: max(ends, default=LONGEST)]


def answers(folder):
    longest = {}
    for row in sorted(read_set(folder, "evouna_train"), key=lambda row: len(row["candidate"])):
        if row["human"]["correct"] == 1 and len(row["candidate"]) > 150:
            longest[row["source"]] = row["candidate"]
    asked = [
        (row["context"][-1], row["candidate"])
        for row in read_set(folder, "ragtruth_train")
        if row.get("context") and len(row["candidate"]) > 250
    ]
    return sample(list(longest.items()), 500) + asked


def main():
    parser = data_parser(__doc__)
    parser.add_argument("out", type=Path)
    args, draw = parser.parse_args(), random.Random(0)
    talks = [row["turns"] for row in read_set(args.data, "dailydialog_train")]
    wordy = sorted(talks, key=lambda turns: -sum(map(len, turns)) / len(turns))[:1000]
    files = {
        "mixed": sample(talks, 900) + sample(wordy, 150),
        "valid": [row["turns"] for row in read_set(args.data, "dailydialog_valid")][:100],
    }
    for question, answer in answers(args.data):
        opening = [draw.choice(OPENINGS)] * (draw.random() < 0.25)
        turns = [question, " ".join([*opening, shortened(answer)])]
        files["valid" if random.Random(question).random() < HELD else "mixed"].append(turns)
    args.out.mkdir(parents=True, exist_ok=True)
    for name, dialogues in files.items():
        lines = (json.dumps({"turns": turns}) + "\n" for turns in dialogues)
        (args.out / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")
        print(name, len(dialogues))


if __name__ == "__main__":
    main()
