"""One training run: from data to a folder with a checkpoint and its card."""

from __future__ import annotations

import hashlib
import json
import logging
import os
import pkgutil
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import filelock
import torch

from textmetrics.core.errors import InputError
from textmetrics.core.options import suggest
from textmetrics.core.storage import StrPath, atomic_path
from textmetrics.core.threads import resolve_threads
from textmetrics.embedders.checkpoint import FILE_NAME, Checkpoint
from textmetrics.encoders.backends.torch_runtime import check_hardware, limited_threads
from textmetrics.io.rated import RatedRows
from textmetrics.training import recipes
from textmetrics.training.card import card
from textmetrics.training.job import Job
from textmetrics.training.settings import Settings

log = logging.getLogger(__name__)


def _module(metric: str) -> ModuleType:
    known = [module.name for module in pkgutil.iter_modules(recipes.__path__)]
    if metric not in known:
        raise InputError(
            f"{metric!r} is not a metric that can be trained{suggest(str(metric), known)}; "
            f"give one of {', '.join(known)}"
        )
    return import_module(f"{recipes.__name__}.{metric}")


def settings_of(metric: str, recipe: str | None, changes: dict[str, Any]) -> Settings:
    named = _module(metric).RECIPES
    recipe = recipe or next(iter(named))
    if recipe not in named:
        raise InputError(f"{metric} has no recipe {recipe!r}; give one of {', '.join(named)}")
    return named[recipe].changed(metric, changes)


def _digest(*items: Any) -> str:
    digest = hashlib.sha256()
    for item in items:
        digest.update(json.dumps(item, default=str).encode())
    return digest.hexdigest()[:12]


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _make_folder(out: StrPath) -> Path:
    folder = Path(out)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {out}: {error.strerror}; name another") from error
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write to {out}; name another folder")
    return folder


def _is_done(folder: Path, run: str) -> bool:
    """Whether this very run has finished there. What another run left is refused."""
    finished, own = folder / FILE_NAME, any(folder.glob(f"state-{run}-*"))
    if finished.exists() and not own:
        if Checkpoint.load(finished).header.get("run") == run:
            return True
    elif own or not any(folder.glob("state-*")):
        return False
    raise InputError(
        f"{folder} holds a run with other data or settings; name another folder, "
        "or give --overwrite to replace it"
    )


def _clear_states(folder: Path) -> None:
    for pattern in ("state-" + "[0-9a-f]" * 12 + "-*", ".state-*.part"):
        for path in folder.glob(pattern):
            path.unlink()


def train(
    metric: str,
    data: Any,
    out: StrPath,
    *,
    recipe: str | None = None,
    valid: Any = None,
    device: str = "cpu",
    threads: int | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Path:
    """Train ``metric`` and return ``out``, a folder that ``tm.load(metric, checkpoint=)`` takes.

    ``data`` and ``valid`` are each a path, a list of records, a mapping of columns or a table.
    ``recipe`` is by default the metric's first, and further keywords change its settings. The same
    call resumes a run that was stopped.
    Progress goes to the logger ``textmetrics``.
    """
    chosen = settings_of(metric, recipe, settings)
    if valid is not None and settings.get("valid_share") is not None:
        raise InputError("valid_share holds rows out, but validation data is given; give one")
    device, threads = str(device), resolve_threads(threads)
    check_hardware("float32", device)
    rows, held = RatedRows.of(data), None if valid is None else RatedRows.of(valid)
    sets = [each for each in (rows, held) if each is not None]
    read = [item for each in sets for item in (each.read.choice.chosen, *each.records)]
    folder = _make_folder(out)

    def name_of(own: Settings) -> str:
        return _digest(metric, own.naming(), len(rows), *read, *map(_content, own.files()))

    # A run goes on under the recipe that it began with, which may have been the default then.
    for other in () if recipe or overwrite else _module(metric).RECIPES:
        with suppress(InputError):
            begun = settings_of(metric, other, settings)
            if any(folder.glob("state-*")) and any(folder.glob(f"state-{name_of(begun)}-*")):
                recipe, chosen = other, begun
    recipe, run = recipe or next(iter(_module(metric).RECIPES)), name_of(chosen)
    lock = filelock.FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise InputError(
            f"another run is training in {out}; wait, or name another folder"
        ) from error
    try:
        if overwrite:
            _clear_states(folder)
        elif _is_done(folder, run):
            log.info(f"this run has finished already; its checkpoint is in {folder}")
            return folder
        job = Job(chosen, rows, held, folder / f"state-{run}-", device, threads)
        job.header |= {"metric": metric, "recipe": recipe, "run": run}
        gpus = list(range(torch.cuda.device_count())) if torch.cuda.is_initialized() else []
        with limited_threads(threads), torch.random.fork_rng(gpus), torch.enable_grad():
            torch.manual_seed(chosen.seed)
            _module(metric).train(job, chosen)
        checkpoint = Checkpoint(json.loads(json.dumps(job.header)), job.arrays)
        with atomic_path(folder / "card.md") as scratch:
            scratch.write_text(card(checkpoint, job), encoding="utf-8", errors="replace")
        checkpoint.save(folder / FILE_NAME)
        _clear_states(folder)
    finally:
        lock.release()
    return folder
