"""One input shard in, one output and its receipt out. Any process that sees both can do it.

A receipt is published after its output. It has the shard's tally, and says which input was scored
into which output, under which settings.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textmetrics.core.errors import InputError, NewerFormat
from textmetrics.core.storage import load_arrays, save_arrays
from textmetrics.corpus.chunks import Chunks
from textmetrics.corpus.engine import Engine
from textmetrics.corpus.scoring import Chunk, Scored
from textmetrics.corpus.tally import Tally
from textmetrics.io import stores
from textmetrics.io.paths import FOLDER_MANIFEST, FOLDER_STATE
from textmetrics.io.writers import Writer

ATTEMPT = f"{FOLDER_STATE}/attempt"
_KIND, _VERSION = "shard", 1


def receipt_name(output: str) -> str:
    return f"{FOLDER_STATE}/{output}.safetensors"


@dataclass
class FolderHold:
    """A run's hold on an output folder. Stores have no locks, so a later run takes it over."""

    folder: str
    attempt: bytes

    def check(self) -> None:
        if (found := stores.read_bytes(stores.join(self.folder, ATTEMPT))) is None:
            raise InputError(
                f"a worker cannot see {self.folder}; name a bucket, or a folder that every "
                "machine has at that path"
            )
        if found != self.attempt:
            raise InputError(f"another run has taken over {self.folder}; let that one finish")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder from which files can be published."""
        near = None if isinstance(self.folder, stores.Uri) else Path(self.folder, FOLDER_STATE)
        with tempfile.TemporaryDirectory(
            ".part", "textmetrics-", near, ignore_cleanup_errors=True
        ) as name:
            yield Path(name)


@dataclass
class Receipt:
    """``input`` and ``output`` have a file's ``size``, ``stamp`` and ``content``."""

    input: dict[str, Any]
    output: dict[str, Any]
    tally: Tally
    is_new: bool = True


def _fingerprint(name: str) -> dict[str, Any]:
    if not (status := stores.status(name)):
        raise InputError(f"there is no file {name}; every machine must see it at that path")
    return status | {"content": stores.content_id(name)}


def _is_unchanged(name: str, before: Mapping[str, Any]) -> bool:
    """A file is read only if its stamp leaves doubt, as after a copy."""
    if not (now := stores.status(name)) or now["size"] != before["size"]:
        return False
    same_stamp = now["stamp"] and now["stamp"] == before["stamp"]
    return same_stamp or stores.content_id(name) == before["content"]


@dataclass
class ShardWork:
    """``settings`` is a hash of all that decides an output, apart from its input."""

    hold: FolderHold
    settings: str
    score: Callable[[Chunk], Scored]
    writer: Writer

    def __call__(self, shard: tuple[Chunks, str]) -> Receipt:
        chunks, name = shard
        output, receipt = (stores.join(self.hold.folder, n) for n in (name, receipt_name(name)))
        [source] = chunks.source.stored
        self.hold.check()
        with self.hold.scratch() as scratch:
            done = self._read_receipt(receipt, scratch / "receipt")
            if done and _is_unchanged(source, done.input) and _is_unchanged(output, done.output):
                return done
            before = _fingerprint(source)
            finished, tally = self._score(chunks, scratch / "rows")
            if not _is_unchanged(source, before):
                raise InputError(
                    f"{source} was written to while it was read; once it is complete, pass --resume"
                )
            self.hold.check()
            # A manifest vouches for every output, so it goes before any of them changes.
            stores.remove(stores.join(self.hold.folder, FOLDER_MANIFEST))
            stores.publish(finished, output)
            files = {"input": before, "output": _fingerprint(output)}
            header = files | {"settings": self.settings, "tally": tally.to_json()}
            save_arrays(scratch / "receipt", _KIND, _VERSION, header, tally.sets)
            stores.publish(scratch / "receipt", receipt)
        return Receipt(before, files["output"], tally)

    def _read_receipt(self, name: str, copy: Path) -> Receipt | None:
        copy.write_bytes(stores.read_bytes(name) or b"")
        try:
            header, sets = load_arrays(copy, _KIND, _VERSION)
        except NewerFormat:
            raise NewerFormat(f"{name} is from a later release; upgrade textmetrics") from None
        except InputError:  # missing or damaged, so the shard is scored again
            return None
        if header["settings"] != self.settings:
            return None
        tally = Tally.from_json(header["tally"])
        tally.sets = sets
        return Receipt(header["input"], header["output"], tally, is_new=False)

    def _score(self, chunks: Chunks, rows: Path) -> tuple[Path, Tally]:
        tally = Tally()
        with rows.open("wb") as file, closing(Engine().map(self.score, chunks)) as results:
            file.write(self.writer.start())
            for scored in results:
                file.write(self.writer.encode(scored.columns))
                tally.add(scored.tally)
        return self.writer.finish(rows), tally
