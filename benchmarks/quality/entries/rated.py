"""The metrics that learn from ratings. Those that ship no checkpoint are trained into the cache."""

import dataclasses
import functools
import re
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import read_set
from benchmarks.quality.entries import Entry
from textmetrics.core.storage import content_hash


def _phrases(text: str, size: int) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[at : at + size]) for at in range(len(words) - size + 1)}


def _dialogues(data: Path) -> list[dict]:
    """USR without the rows whose candidate is the reference, or whose dialogue GRADE's set has."""

    def turns(row: dict) -> set[str]:
        split = (re.findall(r"\w+", turn.lower()) for turn in row["context"] + row["references"])
        return {" ".join(words) for words in split if len(words) > 6}

    reported = set().union(*map(turns, read_set(data, "grade_eval")))
    rows = (row for row in read_set(data, "usr") if row["system"] != "Original Ground Truth")
    return [row for row in rows if not turns(row) & reported]


def _summaries(data: Path) -> list[dict]:
    """REALSumm without the articles that SummEval has."""
    rows, others = read_set(data, "realsumm"), read_set(data, "summeval")
    reported = set().union(*(_phrases(text, 8) for text in {row["source"] for row in others}))
    own = {text: _phrases(text, 8) for text in {row["source"] for row in rows}}
    shared = {text for text, found in own.items() if len(found & reported) > len(found) / 10}
    return [row for row in rows if row["source"] not in shared]


def _trainer(
    metric: str, read: Callable[[Path], list[dict]], human: str
) -> Callable[[Path, Path], Path]:
    @functools.cache
    def checkpoint(data: Path, cache: Path) -> Path:
        from textmetrics.training.run import settings_of, train

        rows, settings = read(data), dataclasses.asdict(settings_of(metric, "small", {}))
        folder = cache / f"{metric}-{content_hash({'rows': rows, **settings}, {})}"
        return train(metric, rows, folder, human=human)

    return checkpoint


ENTRIES = [
    Entry(
        "ADEM, trained on USR",
        "adem",
        ("grade_eval",),
        train=_trainer("adem", _dialogues, "overall"),
    ),
    Entry(
        "AutoJudge, trained on USR",
        "autojudge",
        ("grade_eval",),
        train=_trainer("autojudge", _dialogues, "overall"),
    ),
    Entry(
        "Learned reward, trained on REALSumm",
        "learned_reward",
        ("summeval",),
        train=_trainer("learned_reward", _summaries, "litepyramid_recall"),
    ),
]

NOTES = {
    "grade_eval": """
ADEM and AutoJudge are trained with their `small` recipes on the `overall` ratings of USR (Mehri and
Eskenazi 2020; `usr.jsonl.gz`, from `tanyuqian/ctc-gen-eval` at `d5851e6e58ee`). Left out are its
ground-truth responses, and the dialogues that share a turn of seven words or more with this set.
""",
    "summeval": """
The learned reward is trained with its `small` recipe on REALSumm's pyramid recall, which rates
content alone, without the two articles that are in both sets.
""",
}
