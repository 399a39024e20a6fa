"""The page that says how a checkpoint was made."""

from pathlib import Path

from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.training.job import Job


def card(checkpoint: Checkpoint, job: Job) -> str:
    header = checkpoint.header
    facts = {"Hash": f"`{checkpoint.hash}`", "Recipe": f"`{header['recipe']}`"}
    for label, rows in (("Data", job.data), ("Validation data", job.valid)):
        if rows is not None:
            names = ", ".join(f"`{Path(name).name}`" for name in rows.name.split(" + "))
            facts[label] = f"{names}, {len(rows):,} rows"
    settings = {k: v for k, v in checkpoint.settings.items() if k not in ("encoder", "revision")}
    facts |= job.facts
    facts["Settings"] = ", ".join(f"`{key}={value}`" for key, value in settings.items())
    lines = [f"- {label}: {value}" for label, value in facts.items()]
    return "\n".join([f"# A checkpoint of `{header['metric']}`", "", *lines, ""])
