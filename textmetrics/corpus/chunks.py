"""The input of a run, cut into chunks that hold only what will be scored or carried through."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from textmetrics.core.errors import warn
from textmetrics.corpus.scoring import Chunk
from textmetrics.io.columns import Header
from textmetrics.io.inputs import Inputs
from textmetrics.io.records import Records


class Chunks:
    """Reads the first chunk at once, to settle the output's columns before any work is done.

    It can be iterated again, and in another process, if the source is not a stream.

    Attributes:
        carried: The columns that are carried through, with their Arrow types if they have any.
    """

    def __init__(
        self,
        source: Inputs,
        size: int,
        needed: Sequence[str],
        optional: Sequence[str] = (),
        *,
        keep: Sequence[str] = (),
        skip_errors: bool = False,
    ) -> None:
        self.source, self.size, self.skip_errors = source, size, skip_errors
        self._needed, self._optional = needed, optional
        self._keep = list(dict.fromkeys(keep))
        rest = self._read()
        first = list(islice(rest, 1))
        self._opened: Iterator[Records] | None = chain(first, rest)
        self.carried: dict[str, Any] = dict.fromkeys(self._keep)
        self._has_id = False
        self.is_empty = not first
        if first:
            self._settle(first[0])

    def _settle(self, rows: Records) -> None:
        readable = [block for block in rows.blocks if len(block.errors) < len(block.records)]
        for block in readable[:1]:
            found = self.source.choice.columns(block.header, (), ["id"])
            self._has_id = bool(found)
            names = {"id": found["id"][0]} if found else {}
            names |= {name: block.header.require(name) for name in self._keep if name not in names}
            self.carried = {
                name: block.schema.field(column).type
                if column in getattr(block.schema, "names", ())
                else None
                for name, column in names.items()
            }
        rows.fields(self._needed, [*self._optional, "id"])

    def _select(self, header: Header) -> list[str]:
        found = self.source.choice.columns(header, self._needed, [*self._optional, "id"])
        kept = filter(None, map(header.find, self._keep))
        return list(dict.fromkeys(chain(*found.values(), kept)))

    def _read(self, after: int = 0) -> Iterator[Records]:
        return self.source.chunks(
            self.size, after=after, skip_errors=self.skip_errors, select=self._select
        )

    def _chunk(self, rows: Records) -> Chunk:
        fields = rows.fields(self._needed, [*self._optional, "id"])
        ids = fields.pop("id", None)
        carried = {name: rows.column(name) for name in self.carried if name in self._keep}
        if self._has_id:
            carried.pop("id", None)
            carried = {"id": ids or [None] * len(rows)} | carried
        elif ids and "id" not in carried:
            warn("some rows have an id but the first ones have none, so no id is written")
        return Chunk(fields, carried, rows.without_records())

    def after(self, done: int) -> Iterator[Chunk]:
        """The chunks after the first ``done`` rows."""
        opened, self._opened = self._opened, None
        return map(self._chunk, opened if opened and not done else self._read(done))

    def shards(self) -> Iterator[Chunks]:
        """Each file alone, with the columns that were settled for all."""
        for source in self.source.shards():
            vars(twin := copy.copy(self))["source"] = source
            yield twin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": None}
