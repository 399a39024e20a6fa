"""Training steps of 8 prompts × 8 completions, from real systems' summaries."""

from collections import defaultdict
from pathlib import Path

from benchmarks.common import read_set
from textmetrics.text.segments import split_sentences

PROMPTS = COMPLETIONS = 8
Step = dict[str, list[str]]


def read_steps(data: Path, sentences: bool = False) -> list[Step]:
    """Each step as TRL's keywords. No article or reference is in two steps.

    With ``sentences``, every text is cut to its first sentence.
    """
    groups = defaultdict(dict)
    for row in read_set(data, "summeval"):
        texts = row["source"], row["candidate"], row["references"][0]
        texts = tuple(split_sentences(text)[0] for text in texts) if sentences else texts
        groups[row["doc_id"]][texts[1]] = texts
    full = [list(own.values())[:COMPLETIONS] for own in groups.values() if len(own) >= COMPLETIONS]
    steps = []
    for start in range(0, len(full) - PROMPTS + 1, PROMPTS):
        rows = [row for group in full[start : start + PROMPTS] for row in group]
        columns = map(list, zip(*rows, strict=True))
        steps.append(dict(zip(("prompts", "completions", "reference"), columns, strict=True)))
    return steps
