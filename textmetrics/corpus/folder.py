"""An output folder, with one file for each input shard: their names, and what a run may replace.

``_textmetrics/run.json`` has the run's settings and the outputs that it owns, and is written before
any of them. ``_manifest.json``, which marks a finished run, is written last.
"""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from textmetrics.core.errors import InputError, NewerFormat
from textmetrics.corpus.output import START_AGAIN, read_json, refuse_changes, write_json
from textmetrics.corpus.shards import ATTEMPT, FolderHold, receipt_name
from textmetrics.io import stores
from textmetrics.io.inputs import Inputs
from textmetrics.io.paths import COMPRESSIONS, FOLDER_MANIFEST, FOLDER_STATE, FORMATS

_STATE = f"{FOLDER_STATE}/run.json"


def output_names(files: Sequence[str], suffix: str) -> list[str]:
    """Each input's path below the folder that holds them all, with another ending."""
    paths = [
        Path(
            os.path.normpath(f"/{file}" if isinstance(file, stores.Uri) else Path(file).absolute())
        )
        for file in files
    ]
    shared = os.path.commonpath([path.parent for path in paths])
    names: dict[str, str] = {}
    for file, path in zip(files, paths, strict=True):
        for endings in (COMPRESSIONS, FORMATS):
            path = path.with_suffix("") if path.suffix.lower() in endings else path
        name = f"{path.relative_to(shared)}{suffix}"
        if name in names:
            raise InputError(
                f"{names[name]} and {file} would both be scored into {name}; rename or drop one"
            )
        names[name] = file
    return list(names)


class OutputFolder:
    def __init__(self, name: str, *, resume: bool = False, overwrite: bool = False) -> None:
        self.name, self.resume, self.overwrite = name, resume, overwrite
        # Workers have other working directories.
        self.path = name if isinstance(name, stores.Uri) else str(Path(name).resolve())
        self.hold = FolderHold(self.path, secrets.token_hex(8).encode())
        self.finished = 0
        self._inputs: set[str] = set()

    def _at(self, name: str) -> str:
        return stores.join(self.path, name)

    @property
    def is_own(self) -> bool:
        """Whether a run has written here."""
        return bool(stores.status(self._at(_STATE)))

    def check(self, source: Inputs) -> None:
        if source.parallel or source.is_stream:
            raise InputError(
                f"the folder {self.name} gets one output for each file of rows, so it takes no "
                "pipe and no parallel text files; name an output file"
            )
        self._inputs = {os.path.realpath(file) for file in source.files}
        for file in source.files:
            if stores.is_within(file, self.path):
                raise InputError(f"{self.name} holds the input {file}; name another output folder")

    def _saved(self) -> tuple[Any, list[str]]:
        """The settings and the outputs of the run that was here."""
        if not self.is_own:
            return None, []
        try:
            state = read_json(self._at(_STATE), "folder")
            if not any(n.startswith("/") or ".." in n.split("/") for n in state["outputs"]):
                return state["settings"], state["outputs"]
        except (NewerFormat, stores.StoreError):
            raise
        except (InputError, KeyError, TypeError, AttributeError):
            pass
        if not self.overwrite:
            raise InputError(f"{self._at(_STATE)} is damaged; {START_AGAIN}")
        return None, []

    def begin(self, settings: Mapping[str, Any], names: Sequence[str]) -> None:
        """Take the folder for these outputs, unless that would replace something unasked."""
        before, owned = self._saved()
        found = stores.existing(self.path, list(dict.fromkeys([*owned, *names, FOLDER_MANIFEST])))
        for name in map(self._at, found):  # a link in the folder may lead among the inputs
            if os.path.realpath(name) in self._inputs:
                raise InputError(f"{name} is an input of this run; name another output folder")
        own = {*owned, FOLDER_MANIFEST} if before else set()
        earlier = [name for name in found if name in own]
        if not self.overwrite and (others := [name for name in found if name not in own]):
            raise InputError(
                f"{stores.join(self.name, others[0])} exists; pass --overwrite, or name another "
                "output"
            )
        if earlier and not (self.resume or self.overwrite):
            raise InputError(
                f"{self.name} holds an earlier run; pass --resume to go on, or --overwrite to "
                "start again"
            )
        if earlier and self.resume:
            refuse_changes(self.name, before, settings)
            if stray := sorted({*earlier} - {*names, FOLDER_MANIFEST}):
                raise InputError(
                    f"cannot resume {self.name}: {stray[0]} there is the output of a shard that "
                    f"is no longer among the inputs; delete it, or {START_AGAIN}"
                )
        if not isinstance(self.path, stores.Uri):
            Path(self.path, FOLDER_STATE).mkdir(parents=True, exist_ok=True)
        with self.hold.scratch() as scratch:
            (scratch / "attempt").write_bytes(self.hold.attempt)
            stores.publish(scratch / "attempt", self._at(ATTEMPT))
            if self.overwrite or owned != list(names):
                stores.remove(self._at(FOLDER_MANIFEST))
            if self.overwrite:  # old and new scores never lie side by side
                receipts = stores.existing(self.path, [*map(receipt_name, {*owned, *names})])
                for name in (*receipts, *found):
                    stores.remove(self._at(name))
            write_json(scratch / "state", "folder", {"settings": settings, "outputs": names})
            stores.publish(scratch / "state", self._at(_STATE))

    def left_to_resume(self) -> str | None:
        return f"{self.finished:,} shard(s)" if self.finished else None

    def publish(self, manifest: Mapping[str, Any]) -> None:
        self.hold.check()
        with self.hold.scratch() as scratch:
            write_json(scratch / "manifest", "manifest", manifest)
            stores.publish(scratch / "manifest", self._at(FOLDER_MANIFEST))
        self.finished = 0
        if not isinstance(self.path, stores.Uri):
            for left in Path(self.path, FOLDER_STATE).glob("textmetrics-*.part"):  # by a kill
                shutil.rmtree(left, ignore_errors=True)
