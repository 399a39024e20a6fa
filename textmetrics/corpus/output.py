"""An output file that appears whole or not at all, and the saved state of an unfinished one.

``OUT.partial/rows`` grows by one chunk at a time. ``OUT.partial/state.json`` is replaced after each
and says how many of those bytes count. At the end the rows become ``OUT``, and the manifest, which
marks a finished run, is written last.
"""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import filelock

from textmetrics.core.errors import InputError, NewerFormat
from textmetrics.core.storage import StrPath, atomic_path, check_format
from textmetrics.corpus.files import MANIFEST_SUFFIX, STATE_SUFFIX
from textmetrics.corpus.saved_totals import PATTERNS, SavedTotals
from textmetrics.corpus.tally import Tally
from textmetrics.corpus.targets import check_target
from textmetrics.corpus.writers import Writer

log = logging.getLogger(__name__)

VERSION = 1
_START_AGAIN = "pass --overwrite to start again, or name another output"


@dataclass
class State:
    """``identity`` is all that decides the output; a run goes on only under the same one."""

    identity: dict[str, Any]
    chunk_rows: int
    overwrite: bool = False
    chunks: int = 0
    length: int = 0
    position: int = 0
    tally: Tally = field(default_factory=Tally)
    complete: bool = False
    stopped_by_bad_row: bool = False
    totals: SavedTotals = field(default_factory=SavedTotals)


def _write_json(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    with atomic_path(path) as scratch:
        header = {"format": f"textmetrics.{kind}", "version": VERSION}
        scratch.write_text(json.dumps(header | dict(content), indent=2) + "\n")


def _read_json(path: Path, kind: str) -> dict[str, Any]:
    try:
        content = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged; {_START_AGAIN}") from None
    check_format(path, content, kind, VERSION)
    return content


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    old, new = before["input"]["files"], now["input"]["files"]
    if any(file["sha256"] is None for file in old):
        yield "it read a pipe without --resume, so its input cannot be checked"
    elif len(old) != len(new):
        yield f"the input changed from {len(old)} file(s) to {len(new)}"
    else:
        for was, file in zip(old, new, strict=True):
            if was["sha256"] != file["sha256"]:
                yield f"the input {file['path']} has changed"
    if list(before["signatures"].items()) != list(now["signatures"].items()):
        yield f"the signatures changed from {before['signatures']} to {now['signatures']}"
    for part in ("input", "output"):
        for key, value in now[part].items():
            if key != "files" and before[part].get(key) != value:
                yield f"the {part} setting {key} changed from {before[part].get(key)} to {value}"


class OutputFile:
    def __init__(self, path: StrPath, *, resume: bool = False, overwrite: bool = False) -> None:
        if resume and overwrite:
            raise InputError("--resume keeps earlier work and --overwrite drops it; pass one")
        self.name = str(path)
        self.path = Path(path).resolve() if Path(path).is_symlink() else Path(path)
        check_target(self.path, (), overwrite=True)
        self.resume, self.overwrite = resume, overwrite
        self.manifest_path = self.path.with_name(self.path.name + MANIFEST_SUFFIX)
        self._folder = self.path.with_name(self.path.name + STATE_SUFFIX)
        self._rows, self._state_path = self._folder / "rows", self._folder / "state.json"
        self.state: State

    @property
    def is_own(self) -> bool:
        """Whether a file at this path is the result of a run."""
        return self.manifest_path.exists() or self._state_path.exists()

    def check(self, inputs: Sequence[str]) -> None:
        """Refuse now what would replace an input, or an earlier result unasked."""
        allowed = self.overwrite or (self.resume and self.is_own)
        check_target(self.path, inputs, allowed)
        check_target(self.manifest_path, inputs, allowed or self._is_manifest(self.manifest_path))
        if allowed:
            return
        saved = self._saved()
        if saved and saved.chunks and not saved.stopped_by_bad_row:
            raise InputError(
                f"{self._folder} holds an unfinished run of {saved.tally.rows:,} rows; "
                "pass --resume to go on, or --overwrite to start again"
            )

    @staticmethod
    def _is_manifest(path: Path) -> bool:
        with suppress(InputError, OSError):
            return bool(_read_json(path, "manifest"))
        return False

    def _saved(self) -> State | None:
        if not self._state_path.exists():
            return None
        try:
            stored = _read_json(self._state_path, "run")["state"]
            tally, totals = Tally.from_json(stored["tally"]), stored.get("totals", {})
            return State(**(stored | {"tally": tally, "totals": SavedTotals(**totals)}))
        except (KeyError, TypeError, AttributeError):
            raise InputError(f"{self._state_path} is damaged; {_START_AGAIN}") from None

    def saved_rows(self) -> int:
        """How many rows this run has left for another to resume from."""
        with suppress(InputError, OSError):
            if hasattr(self, "state") and (saved := self._saved()):
                return saved.tally.rows
        return 0

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs away from this output. A run with nothing to resume leaves nothing."""
        self._folder.mkdir(exist_ok=True)
        lock = filelock.FileLock(self._folder / "lock", timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"another run is writing {self.path}; wait for it, or name another output"
            ) from None
        try:
            yield
        finally:
            with suppress(OSError):
                if not self._state_path.exists():
                    self._clear()
                    (self._folder / "lock").unlink(missing_ok=True)
                    self._folder.rmdir()
            lock.release()

    def _clear(self) -> None:
        # The state goes first, so that it never describes rows that are gone.
        self._state_path.unlink(missing_ok=True)
        for name in ("rows", "rows.parquet", "manifest.json", ".*.json.*.part", *PATTERNS):
            for path in self._folder.glob(name):
                path.unlink()

    def _refuse_changes(self, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
        try:
            changes = list(_differences(before, now))
        except (KeyError, TypeError, AttributeError):
            changes = ["what was saved of it is damaged"]
        if changes:
            raise InputError(f"cannot resume {self.path}: {'; '.join(changes)}; {_START_AGAIN}")

    def finished_manifest(self, identity: Mapping[str, Any]) -> dict[str, Any] | None:
        """With ``resume``, the manifest of this very run if it has finished."""
        if not self.resume or self._state_path.exists() or not self.path.exists():
            return None
        manifest = _read_json(self.manifest_path, "manifest")
        self._refuse_changes(manifest.get("run", {}), identity)
        if manifest.get("bytes") != self.path.stat().st_size:
            raise InputError(f"{self.path} has changed since its run finished; {_START_AGAIN}")
        return manifest

    def begin(self, identity: dict[str, Any], chunk_rows: int | None, default_rows: int) -> State:
        """Take up the saved state, or start a new one."""
        saved = self._saved() if self.resume else None
        if saved is None:
            self._clear()
            self.state = State(identity, chunk_rows or default_rows, self.overwrite)
            return self.state
        before = saved.identity["output"]
        # Skipping may be switched on, unless a header without the error column is written.
        if before["format"] not in ("csv", "tsv") and before["on_error"] == "stop":
            before["on_error"] = identity["output"]["on_error"]
        self._refuse_changes(saved.identity, identity)
        if chunk_rows not in (None, saved.chunk_rows):
            raise InputError(
                f"cannot resume {self.path} with other chunks than its {saved.chunk_rows} rows; "
                "leave out --chunk-rows"
            )
        kept = self._rows.stat().st_size if self._rows.exists() else 0
        if kept < saved.length and not (saved.complete and self._is_published):
            raise InputError(f"{self._rows} is shorter than it was; {_START_AGAIN}")
        try:
            saved.tally.sets = saved.totals.load(self._folder)
        except NewerFormat:
            raise
        except (TypeError, ValueError):
            raise InputError(
                f"the totals in {self._folder} are missing or damaged; {_START_AGAIN}"
            ) from None
        log.info(f"resuming after {saved.tally.rows:,} rows")
        self.state = saved
        self.state.stopped_by_bad_row = False
        return self.state

    @property
    def _is_published(self) -> bool:
        return self.path.exists() and not self._rows.exists()

    def _save(self) -> None:
        nested = {"tally": self.state.tally.to_json(), "totals": asdict(self.state.totals)}
        _write_json(self._state_path, "run", {"state": vars(self.state) | nested})

    def append(self, data: bytes, tally: Tally, position: int) -> None:
        """Add one chunk. Whatever an earlier attempt left after the last one is cut off."""
        self._extend(data)
        self.state.chunks += 1
        self.state.position = position
        self.state.tally.add(tally)
        self.state.totals.save(self._folder, self.state.chunks, self.state.tally.sets, tally.sets)
        self._save()
        self.state.totals.drop_older_sums(self._folder)

    def _extend(self, data: bytes) -> None:
        with self._rows.open("ab") as rows:
            rows.truncate(self.state.length)
            rows.write(data)
            rows.flush()
            os.fsync(rows.fileno())
        self.state.length += len(data)

    def note_bad_row(self) -> None:
        """Let the next run start afresh without --overwrite: its input has likely been mended."""
        if saved := self._saved():
            self.state = saved
            self.state.stopped_by_bad_row = True
            self._save()

    def publish(self, writer: Writer, manifest: Mapping[str, Any]) -> None:
        if not (self.state.complete and self._is_published):
            self._extend(b"" if self.state.length else writer.start())
            if self.path.exists() and not self.state.overwrite:
                raise InputError(f"{self.path} appeared meanwhile; move it away and pass --resume")
            # From here on, a file at the output's path may be our own.
            self.state.complete = self.state.overwrite = True
            self._save()
            finished = writer.finish(self._rows)
            _sync(finished)
            self.manifest_path.unlink(missing_ok=True)
            finished.replace(self.path)
            _sync(self.path.parent)
        # Written among the state, so that a kill leaves no scratch file beside the output.
        staged = self._folder / "manifest.json"
        _write_json(staged, "manifest", {**manifest, "bytes": self.path.stat().st_size})
        staged.replace(self.manifest_path)
        self._clear()
