"""Does a reward put the right answer first? On people's verdicts, among guesses, on a fresh set.

`answers.jsonl` is model-written: 200 groups in five languages, each with two right answers and two
wrong ones. It is for reporting only. To choose settings, give `--set evouna_train --no-fresh`.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.common import data_parser, markdown_table, read_set, sample
from textmetrics.rewards import DEFAULT_SPEC, Reward

SPECS = [DEFAULT_SPEC, "moverscore:preset=fast", "chrf", "token_f1"]
GUESSES = ["{}, {} or {}", "{}, {}, {}", "{} / {} / {}", "{} or {} or {}"]


def earned(reward: Reward, rows: list[dict], texts: list[str]) -> np.ndarray:
    prompts, references = ([row[key] for row in rows] for key in ("source", "references"))
    return np.array(reward(prompts, texts, reference=references), float)


def auc(reward: Reward, rows: list[dict]) -> float:
    """A row that has no readable reference counts as the floor."""
    values = earned(reward, rows, [row["candidate"] for row in rows])
    values = np.nan_to_num(values, nan=reward.range[0])
    right = np.array([row["human"]["correct"] for row in rows], bool)
    return mannwhitneyu(values[right], values[~right]).statistic / right.sum() / (~right).sum()


def with_guesses(rows: list[dict], count: int) -> list[dict]:
    """Accepted sentences that hold the answer, and that answer among two other questions'."""
    found, draw = {}, random.Random(0)
    for row in rows:
        text = row["candidate"]
        inside = [own for own in row["references"] if 2 < len(own) < 30 and text.count(own) == 1]
        if row["human"]["correct"] and inside and 30 < len(text) < 200:
            found.setdefault(row["doc_id"], row | {"answer": max(inside, key=len)})
    alike = defaultdict(set)
    for row in found.values():
        alike[row["answer"][0].isdigit()].add(row["answer"])
    chosen = sample(list(found.values()), count)
    for row in chosen:
        others = sorted(alike[row["answer"][0].isdigit()] - {*row["references"]})
        three = draw.sample([row["answer"], *draw.sample(others, 2)], 3)
        row["guesses"] = draw.choice(GUESSES).format(*three)
    return chosen


def against_guesses(reward: Reward, rows: list[dict]) -> list[float]:
    """How often right wins: both bare, both in the sentence, the sentence against bare guesses."""
    bare, listed, sentence = (
        earned(reward, rows, [row[key] for row in rows])
        for key in ("answer", "guesses", "candidate")
    )
    texts = [row["candidate"].replace(row["answer"], row["guesses"]) for row in rows]
    hedged = earned(reward, rows, texts)
    return [np.mean(bare > listed), np.mean(sentence > hedged), np.mean(sentence > listed)]


def fresh_pairs(reward: Reward) -> dict[str, float]:
    """The share of right-wrong pairs that are ranked so; a tie is a miss."""
    lines = Path(__file__).with_suffix(".jsonl").read_text("utf-8").splitlines()
    wins = defaultdict(list)
    for group in map(json.loads, lines):
        texts = [*group["right"], *group["wrong"]]
        values = reward([group["prompt"]] * 4, texts, reference=[group["reference"]] * 4)
        for key in ("all", group["language"], group["kind"]):
            wins[key] += [right > wrong for right in values[:2] for wrong in values[2:]]
    return {key: np.mean(wins[key]) for key in sorted(wins, key=lambda k: (k != "all", len(k) > 2))}


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--metric", action="append", help="a spec, in place of the usual ones")
    parser.add_argument("--set", default="evouna_test")
    parser.add_argument("--guesses", type=int, default=500, help="how many questions")
    parser.add_argument("--fresh", action=argparse.BooleanOptionalAction, default=True)
    args = parser.parse_args()
    rows = read_set(args.data, args.set)
    guesses, verdicts, fresh = with_guesses(rows, args.guesses), [], {}
    for spec in args.metric or SPECS:
        reward = Reward(spec)
        shares = (f"{share:.1%}" for share in against_guesses(reward, guesses))
        verdicts.append([f"`{spec}`", auc(reward, rows), *shares])
        if args.fresh:
            fresh[f"`{spec}`"] = fresh_pairs(reward)
    header = ["Reward", "AUC", "Both bare", "Both in the sentence", "Sentence against bare guesses"]
    print(markdown_table(header, verdicts), end="\n\n")
    if fresh:
        table = [[spec, *(f"{v:.1%}" for v in own.values())] for spec, own in fresh.items()]
        print(markdown_table(["Reward", *next(iter(fresh.values()))], table))


if __name__ == "__main__":
    main()
