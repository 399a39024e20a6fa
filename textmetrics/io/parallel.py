"""A file for each field, joined into rows: by id where the files have ids, else by position."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress, repeat
from typing import Any, NamedTuple

from textmetrics.core.errors import InputError
from textmetrics.io.blocks import BLOCK_ROWS, Block, Record
from textmetrics.io.columns import Header, singular
from textmetrics.io.records import merge_columns
from textmetrics.io.streams import BLOCK_BYTES


class Piece(NamedTuple):
    """Some rows of one file."""

    ids: list[Any]
    values: list[Any]
    records: list[Record]
    lines: list[int]
    errors: list[str | None]

    def part(self, rows: slice) -> Piece:
        return Piece._make(column[rows] for column in self)


class FieldFile:
    """The values of one field in one file. Its first block is read at once.

    ``tabs`` is how many texts a line of plain text holds, or None if that was not said.
    """

    def __init__(
        self,
        name: str,
        field: str,
        blocks: Iterator[Block],
        chosen: Mapping[str, Sequence[str]],
        tabs: int | None,
    ) -> None:
        self.name, self.field, self._tabs = name, field, tabs or 1
        first = next((block for block in blocks if block.records), None)
        self._blocks = chain([first], blocks) if first else blocks
        self.header = header = first.header if first else Header(name, ["text"], plain=True)
        self.unit = first.unit if first else "line"
        if first and len(first.errors) == len(first.records) and not header.plain:
            raise InputError(f"{first.place(0)}: {first.errors[0]}")
        named = [*filter(None, map(header.find, chosen.get("id", ())))]
        self.id = next(iter(named or header.recognise("id")), None)
        self._held, self._seen = Piece([], [], [], [], []), set[str]()
        self._columns = self._find_columns(chosen.get(field, ()))
        if first and header.plain and tabs is None:
            self._refuse_tabs([record.get("text", "") for record in first.records])

    def _find_columns(self, chosen: Sequence[str]) -> list[str]:
        header = self.header
        if header.plain or (found := chosen or header.recognise(self.field)):
            return ["text"] if header.plain else header.choose(self.field, found)
        others = [name for name in header.names if name != self.id]
        # One cell that is not a known name may be a text, in a table without a header.
        if text := header.find("text") or (len(others) == 1 and self.id and others[0]):
            return [text]
        return header.choose(self.field, ())

    def _refuse_tabs(self, lines: list[str]) -> None:
        counts = {line.strip(" ").count("\t") for line in lines if line.strip()}
        if self.field == "references" and counts and 0 not in counts:
            cure = f"--num-refs {max(counts) + 1} if they part references, or --num-refs 1"
        elif len(lines) > 1 and len(counts) == 1 and 0 not in counts:
            cure = "the file a header line if they part columns, or --input-format text"
        else:
            return
        raise InputError(f"every line of {self.name} has tabs; give {cure} if they are text")

    def take(self, count: int) -> Piece:
        """The next rows; fewer at the end."""
        while len(self._held.lines) < count and (block := next(self._blocks, None)):
            held: Any
            for held, more in zip(self._held, self._piece(block), strict=True):
                held.extend(more)
        taken = self._held.part(slice(count))
        for column in self._held:
            del column[:count]
        return taken

    def rest(self) -> Iterator[Piece]:
        while (piece := self.take(BLOCK_ROWS)).lines:
            yield piece

    def _piece(self, block: Block) -> Piece:
        columns = [block.field(self.field, name, self._columns) for name in self._columns]
        values, errors = merge_columns(columns), block.errors
        if self._tabs > 1:
            values = [(text or "").split("\t") for text in values]
            reason = f"the line does not hold {self._tabs} references between tabs; mend it"
            errors = {r: reason for r, own in enumerate(values) if len(own) != self._tabs} | errors
        reasons = list(map(errors.get, range(len(values))))
        return Piece(block.column(self.id), values, block.records, block.lines, reasons)

    def keys(self, piece: Piece) -> Iterator[str]:
        """The ids as text, since CSV has no numbers."""
        for id, line, error in zip(piece.ids, piece.lines, piece.errors, strict=True):
            key = str(int(id) if isinstance(id, float) and id.is_integer() else id).strip()
            if error or id is None or not key or key in self._seen:
                cause = (
                    f"the id {key!r:.80} comes twice" if key in self._seen else "the row has no id"
                )
                cure = "give each row its own, since the files are joined by id"
                raise InputError(f"{self.name}, {self.unit} {line}: {error or f'{cause}; {cure}'}")
            self._seen.add(key)
            yield key


class _Lookup:
    """Holds only the rows that it had to read past."""

    def __init__(self, file: FieldFile, leader: FieldFile) -> None:
        self._names = file.name, leader.name
        keyed = (zip(file.keys(p), zip(*p, strict=True), strict=True) for p in file.rest())
        self._rest, self._passed = chain.from_iterable(keyed), dict[str, Any]()

    def take(self, keys: list[str]) -> Piece:
        for key in keys:
            while key not in self._passed:
                if not (more := next(self._rest, None)):
                    raise self._lacks(key, *self._names)
                self._passed[more[0]] = more[1]
        return Piece(*map(list, zip(*map(self._passed.pop, keys), strict=True)))

    def finish(self) -> None:
        for key, _ in chain(self._passed.items(), self._rest):
            raise self._lacks(key, *self._names[::-1])

    @staticmethod
    def _lacks(key: str, name: str, other: str) -> InputError:
        return InputError(f"{name} lacks the id {key!r:.80} of {other}; give both the same rows")


def _in_step(files: Sequence[FieldFile], count: int, done: int) -> list[Piece]:
    pieces = [file.take(count) for file in files]
    common = min(len(piece.lines) for piece in pieces)
    if all(len(piece.lines) == common for piece in pieces):
        return pieces
    counts, filled = [done + common] * len(files), False
    for at, piece in enumerate(pieces):
        for more in chain([piece.part(slice(common, None))], files[at].rest()):
            counts[at] += len(more.lines)
            filled = filled or any(str(value).strip() for value in more.values)
    # Editors add blank lines at the end.
    if filled:
        name, count = next(
            (f.name, n) for f, n in zip(files, counts, strict=True) if n != counts[0]
        )
        raise InputError(
            f"{files[0].name} has {counts[0]} lines but {name} has {count}; parallel files need "
            "one line for each row, and an empty line counts"
        )
    return [piece.part(slice(common)) for piece in pieces]


def read_parallel(files: Sequence[FieldFile]) -> Iterator[Block]:
    """The rows have the first file's other columns too, and an id if any file has one."""
    fixed: dict[str, list[str]] = {}
    for file in files:
        several = sum(other.field == file.field for other in files) > 1
        own = fixed.setdefault(file.field, [])
        own.append(f"{singular(file.field)}{len(own) + 1 if several else ''}")
    names, first = [*chain(*fixed.values())], files[0]
    fixed |= {"id": ["id"]} if any(file.id for file in files) else {}
    carried = [] if first.header.plain else first.header.names
    header = Header(
        " + ".join(file.name for file in files),
        list(dict.fromkeys(chain(*fixed.values(), carried))),
        cure="give that file too, as with --references FILE",
        fixed=fixed,
    )

    leader, *followers = [file for file in files if file.id] or files[:1]
    lookups = {file: _Lookup(file, leader) for file in followers}
    in_step, count, done = [file for file in files if file not in lookups], 16, 0
    while (found := dict(zip(in_step, _in_step(in_step, count, done), strict=True)))[leader].lines:
        keys = list(leader.keys(found[leader])) if lookups else []
        pieces = [found.get(file) or lookups[file].take(keys) for file in files]
        columns = [piece.values for piece in pieces]
        block = Block(header, lines=pieces[0].lines, unit=first.unit)
        block.characters = sum(map(len, map(str, chain(*columns))))
        columns += [found[leader].ids] if leader.id else []
        block.records = list(
            map(dict, map(zip, repeat([*names, "id"]), zip(*columns, strict=True)))
        )
        if carried:
            block.records = list(map(operator.or_, pieces[0].records, block.records))
        for file, piece in zip(files, pieces, strict=True):
            place = f"in {file.name}, " if files[1:] else ""
            for row in compress(range(len(piece.errors)), piece.errors):
                block.records[row] = {}
                block.errors.setdefault(row, f"{place}{piece.errors[row]}")
        yield block
        done += len(block.lines)
        count = min(BLOCK_ROWS, 1 + len(block.lines) * BLOCK_BYTES // (1 + block.characters))
    for lookup in lookups.values():
        lookup.finish()
