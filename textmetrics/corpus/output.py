"""An output file that appears whole or not at all, and the saved state of an unfinished one.

``OUT.partial/rows`` grows by one chunk at a time, and ``chunks`` by its checksum. ``state.json`` is
replaced after each and says how much of both counts. At the end the rows become ``OUT``, and the
manifest, which marks a finished run, is written last. For an output at a URI, that folder is in
this machine's cache.
"""

from __future__ import annotations

import json
import logging
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import filelock

from textmetrics.core.errors import InputError, NewerFormat, warn
from textmetrics.core.storage import atomic_path, check_format, content_hash
from textmetrics.corpus.chunk_log import checksum_of, log_chunk, sound_entries
from textmetrics.corpus.saved_totals import PATTERNS, SavedTotals
from textmetrics.corpus.tally import Tally
from textmetrics.io import stores
from textmetrics.io.paths import MANIFEST_SUFFIX, STATE_SUFFIX
from textmetrics.io.targets import check_target
from textmetrics.io.writers import Writer

log = logging.getLogger(__name__)

VERSIONS = {"manifest": 1, "run": 2, "folder": 1}
START_AGAIN = "pass --overwrite to start again, or name another output"


@dataclass
class State:
    """``identity`` is all that decides the output; a run goes on only under the same one."""

    identity: dict[str, Any]
    chunk_rows: int
    overwrite: bool = False
    chunks: int = 0
    length: int = 0
    logged: int = 0
    position: int = 0
    tally: Tally = field(default_factory=Tally)
    complete: bool = False
    stopped_by_bad_row: bool = False
    totals: SavedTotals = field(default_factory=SavedTotals)


def write_json(path: Path, kind: str, content: Mapping[str, Any]) -> None:
    with atomic_path(path) as scratch:
        header = {"format": f"textmetrics.{kind}", "version": VERSIONS[kind]}
        scratch.write_text(json.dumps(header | dict(content), indent=2) + "\n")


def read_json(path: Path | str, kind: str) -> dict[str, Any]:
    stored = stores.read_bytes(stores.locate(path))
    try:
        content = dict(json.loads(stored or ""))
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged; {START_AGAIN}") from None
    check_format(path, content, kind, VERSIONS[kind])
    return content


def _differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    old, new = before["input"]["files"], now["input"]["files"]
    if any(file["sha256"] is None and "etag" not in file for file in old):
        yield "it read a pipe without --resume, so its input cannot be checked"
    elif len(old) != len(new):
        yield f"the input changed from {len(old)} file(s) to {len(new)}"
    else:
        for was, file in zip(old, new, strict=True):
            if (was["sha256"], was.get("etag")) != (file["sha256"], file.get("etag")):
                yield f"the input {file['path']} has changed"
    if list(before["signatures"].items()) != list(now["signatures"].items()):
        yield f"the signatures changed from {before['signatures']} to {now['signatures']}"
    for part in ("input", "output"):
        for key, value in now[part].items():
            if key != "files" and before[part].get(key) != value:
                yield f"the {part} setting {key} changed from {before[part].get(key)} to {value}"


def refuse_changes(name: str, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    try:
        changes = list(_differences(before, now))
    except (KeyError, TypeError, AttributeError):
        changes = ["what was saved of it is damaged"]
    if changes:
        raise InputError(f"cannot resume {name}: {'; '.join(changes)}; {START_AGAIN}")


def _state_folder(output: str) -> Path:
    if not isinstance(output, stores.Uri):
        return Path(output + STATE_SUFFIX)
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "textmetrics")
    cache = Path(os.environ.get("TEXTMETRICS_CACHE") or usual).expanduser()
    return cache / "runs" / (content_hash({"output": output}, {}) + STATE_SUFFIX)


class OutputFile:
    def __init__(self, name: str, *, resume: bool = False, overwrite: bool = False) -> None:
        self.name = name
        self.path = str(Path(name).resolve()) if Path(name).is_symlink() else name
        check_target(self.path, (), overwrite=True)
        self.resume, self.overwrite = resume, overwrite
        self.manifest_path = stores.beside(self.path, MANIFEST_SUFFIX)
        self._folder = _state_folder(self.path)
        self._rows, self._state_path = self._folder / "rows", self._folder / "state.json"
        self._log = self._folder / "chunks"
        self._lock: filelock.BaseFileLock | None = None
        self.state: State

    @property
    def is_own(self) -> bool:
        """Whether a file at this path is the result of a run."""
        return bool(stores.status(self.manifest_path)) or self._state_path.exists()

    def check(self, inputs: Sequence[str]) -> None:
        """Refuse now what would replace an input, or an earlier result unasked."""
        if self._folder.is_dir() and not self._lock:
            self._acquire().release()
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
    def _is_manifest(path: str) -> bool:
        with suppress(InputError, OSError):
            return bool(read_json(path, "manifest"))
        return False

    def _saved(self) -> State | None:
        if not self._state_path.exists():
            return None
        try:
            content = read_json(self._state_path, "run")
            stored = content["state"]
            signed = content["version"] > 1 or "logged" in stored
            if signed and content["checksum"] != content_hash(stored, {}):
                raise KeyError("checksum")
            tally, totals = Tally.from_json(stored["tally"]), stored.get("totals", {})
            return State(**(stored | {"tally": tally, "totals": SavedTotals(**totals)}))
        except (KeyError, TypeError, AttributeError):
            raise InputError(f"{self._state_path} is damaged; {START_AGAIN}") from None

    def signatures(self) -> dict[str, str]:
        """Those of the run to resume, finished or not."""
        with suppress(InputError, OSError, KeyError, TypeError, AttributeError):
            if self.resume and (saved := self._saved()):
                return {name: str(text) for name, text in saved.identity["signatures"].items()}
            if self.resume:
                return dict(read_json(self.manifest_path, "manifest")["run"]["signatures"])
        return {}

    def left_to_resume(self) -> str | None:
        with suppress(InputError, OSError):
            if hasattr(self, "state") and (saved := self._saved()) and saved.tally.rows:
                return f"{saved.tally.rows:,} rows"
        return None

    def _acquire(self) -> filelock.BaseFileLock:
        try:
            return filelock.FileLock(self._folder / "lock").acquire(timeout=0).lock
        except filelock.Timeout:
            raise InputError(
                f"another run is writing {self.path}; wait for it, or name another output"
            ) from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs away from this output. A run with nothing to resume leaves nothing."""
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = self._lock = self._acquire()
        try:
            yield
        finally:
            with suppress(OSError):
                if not self._state_path.exists():
                    self._clear()
                    (self._folder / "lock").unlink(missing_ok=True)
                    self._folder.rmdir()
            self._lock = None
            lock.release()

    def _clear(self) -> None:
        # The state goes first, so that it never describes rows that are gone.
        self._state_path.unlink(missing_ok=True)
        for name in (
            "rows",
            "chunks",
            "probe",
            "rows.parquet",
            "manifest.json",
            ".*.json.*.part",
            *PATTERNS,
        ):
            for path in self._folder.glob(name):
                path.unlink()

    def finished_manifest(self, identity: Mapping[str, Any]) -> dict[str, Any] | None:
        """With ``resume``, the manifest of this very run if it has finished."""
        if not self.resume or self._state_path.exists() or not (found := stores.status(self.path)):
            return None
        manifest = read_json(self.manifest_path, "manifest")
        refuse_changes(self.path, manifest.get("run", {}), identity)
        if manifest.get("bytes") != found["size"]:
            raise InputError(f"{self.path} has changed since its run finished; {START_AGAIN}")
        return manifest

    def begin(self, identity: dict[str, Any], chunk_rows: int | None, default_rows: int) -> State:
        """Take up the saved state, or start a new one."""
        if isinstance(self.path, stores.Uri):
            # A store that takes no upload should say so before the scoring, not after it.
            (self._folder / "probe").touch()
            stores.publish(self._folder / "probe", probe := stores.beside(self.path, STATE_SUFFIX))
            stores.remove(probe)
        saved = self._saved() if self.resume else None
        if saved is None:
            self._clear()
            self.state = State(identity, chunk_rows or default_rows, self.overwrite)
            return self.state
        before = saved.identity["output"]
        # Skipping may be switched on, unless a header without the error column is written.
        if before["format"] not in ("csv", "tsv") and before["on_error"] == "stop":
            before["on_error"] = identity["output"]["on_error"]
        refuse_changes(self.path, saved.identity, identity)
        if chunk_rows not in (None, saved.chunk_rows):
            raise InputError(
                f"cannot resume {self.path} with other chunks than its {saved.chunk_rows} rows; "
                "leave out --chunk-rows"
            )
        if not (saved.complete and self._is_published):
            saved = self._sound_part(saved)
        try:
            saved.tally.sets = saved.totals.load(self._folder)
        except NewerFormat:
            raise
        except (TypeError, ValueError):
            raise InputError(
                f"the totals in {self._folder} are missing or damaged; {START_AGAIN}"
            ) from None
        log.info(f"resuming after {saved.tally.rows:,} rows")
        self.state = saved
        self.state.stopped_by_bad_row = False
        return self.state

    def _sound_part(self, saved: State) -> State:
        """The state as it was before the first chunk that has been damaged since."""
        if saved.chunks and not saved.logged:
            self._log_unchecked(saved)
        sound = State(saved.identity, saved.chunk_rows, saved.overwrite)
        for entry in sound_entries(self._log, saved.logged, self._rows):
            entry["tally"] = Tally.from_json(entry["tally"])
            sound = replace(sound, **entry)
        if sound.chunks == saved.chunks:
            return saved
        if saved.totals.sums is not None:  # only the latest are kept
            sound = State(saved.identity, saved.chunk_rows, saved.overwrite)
        sound.totals.records = [chunk for chunk in saved.totals.records if chunk <= sound.chunks]
        warn(
            f"the saved rows after the first {sound.tally.rows:,} are damaged, and are scored again"
        )
        return sound

    def _log_unchecked(self, saved: State) -> None:
        """Format version 1 has no checksums. Plain text with zero bytes in it is left unlogged."""
        output = saved.identity["output"]
        with suppress(FileNotFoundError), self._rows.open("rb") as rows:
            holed = any(bytes(8) in block for block in iter(lambda: rows.read(1 << 20), b""))
            rows.seek(0)
            checksum = checksum_of(rows, saved.length)
            if checksum and (not holed or output["compression"] or output["format"] == "parquet"):
                self._log_chunk(saved, checksum)

    def _log_chunk(self, state: State, checksum: int) -> None:
        entry = {name: getattr(state, name) for name in ("chunks", "length", "position")}
        entry |= {"tally": state.tally.to_json(), "checksum": checksum}
        state.logged = log_chunk(self._log, state.logged, entry)

    @property
    def _is_published(self) -> bool:
        return not self._rows.exists() and bool(stores.status(self.path))

    def _save(self) -> None:
        nested = {"tally": self.state.tally.to_json(), "totals": asdict(self.state.totals)}
        stored = vars(self.state) | nested
        write_json(self._state_path, "run", {"checksum": content_hash(stored, {}), "state": stored})

    def append(self, data: bytes, tally: Tally, position: int) -> None:
        """Add one chunk. Whatever an earlier attempt left after the last one is cut off."""
        self._extend(data)
        self.state.chunks += 1
        self.state.position = position
        self.state.tally.add(tally)
        self._log_chunk(self.state, zlib.crc32(data))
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
            # With no chunk there is only the header, which is written anew each time.
            self.state.length *= self.state.chunks > 0
            self._extend(b"" if self.state.length else writer.start())
            if not self.state.overwrite and stores.status(self.path):
                raise InputError(f"{self.path} appeared meanwhile; move it away and pass --resume")
            # From here on, a file at the output's path may be our own.
            self.state.complete = self.state.overwrite = True
            self._save()
            finished = writer.finish(self._rows)
            stores.remove(self.manifest_path)
            stores.publish(finished, self.path)
        # Written among the state, so that a kill leaves no scratch file beside the output.
        staged, size = self._folder / "manifest.json", (stores.status(self.path) or {}).get("size")
        write_json(staged, "manifest", {**manifest, "bytes": size})
        stores.publish(staged, self.manifest_path)
        self._clear()
