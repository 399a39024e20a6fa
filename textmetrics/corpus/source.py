"""The one way in for files: ``Source(paths).read()`` or ``.chunks(size)``."""

from __future__ import annotations

import gzip
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from textmetrics.core.errors import InputError
from textmetrics.core.storage import StrPath


@dataclass
class Rows:
    """Consecutive records of the input. Values from CSV and text files are always strings."""

    records: list[dict[str, Any]]
    places: list[str]

    def __len__(self) -> int:
        return len(self.records)

    def place(self, row: int) -> str:
        """Where a row came from, such as ``a.jsonl, line 7``."""
        return self.places[row]

    def column(self, name: str) -> list[Any]:
        """One value per row, ``None`` where it is absent."""
        return [record.get(name) for record in self.records]

    def fields(self, needed: Sequence[str]) -> dict[str, list[Any]]:
        """Keywords for ``metric.score``, such as ``fields(["candidates", "references"])``."""
        columns = {"candidates": "candidate", "sources": "source", "contexts": "context"}
        return {name: self.column(columns.get(name, name)) for name in needed}


@dataclass
class Source:
    """Files of records, or else parallel text files, as ``{"candidates": [path], ...}``."""

    paths: Sequence[StrPath] = ()
    parallel: Mapping[str, Sequence[StrPath]] = field(default_factory=dict)

    def read(self) -> Rows:
        """The whole input."""
        return next(self.chunks(sys.maxsize), Rows([], []))

    def chunks(self, size: int) -> Iterator[Rows]:
        """The input, ``size`` rows at a time."""
        records = self._parallel() if self.parallel else self._json_lines()
        while chunk := list(islice(records, size)):
            yield Rows([record for record, _ in chunk], [place for _, place in chunk])

    def _json_lines(self) -> Iterator[tuple[dict[str, Any], str]]:
        for path in self.paths:
            for number, line in enumerate(_lines(path), 1):
                if line.strip():
                    try:
                        yield json.loads(line), f"{path}, line {number}"
                    except ValueError as error:
                        raise InputError(f"{path}, line {number}: {error}; mend it") from None

    def _parallel(self) -> Iterator[tuple[dict[str, Any], str]]:
        texts = {name: [list(_lines(p)) for p in paths] for name, paths in self.parallel.items()}
        counts = [len(lines) for files in texts.values() for lines in files]
        if len(set(counts)) > 1:
            raise InputError(f"the parallel files have {counts} lines; give each one line a row")
        for row in range(counts[0]):
            record = {
                name if name == "references" else name[:-1]: (
                    [lines[row] for lines in files] if len(files) > 1 else files[0][row]
                )
                for name, files in texts.items()
            }
            yield record, f"line {row + 1}"


def _lines(path: StrPath) -> Iterator[str]:
    opener: Any = gzip.open if str(path).endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield from (line.removesuffix("\n") for line in file)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
