"""Output columns as Arrow, and as Parquet.

A Parquet file cannot be appended to, and a carried column's type is known only at the end. So the
chunks are kept as Arrow messages, each after its length, and are converted once.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from textmetrics.io.writers import FIGURE, FLAGS, REASON, Columns, Writer, as_cell

ARROW_TYPES = {FIGURE: pa.float64(), FLAGS: pa.list_(pa.string()), REASON: pa.string()}
_ROW_GROUP_BYTES = 8 << 20
_MISFIT = (pa.ArrowException, OverflowError, TypeError)


def _as_text(values: list[Any]) -> pa.Array:
    return pa.array(map(as_cell, values), pa.string())


def _inferred(values: list[Any], hint: pa.DataType | None) -> pa.Array:
    """In the input's type if that keeps the values, else in one that fits, else as text."""
    if hint is not None and pa.types.is_temporal(hint) and any(isinstance(v, str) for v in values):
        with suppress(*_MISFIT):  # times with nanoseconds are read as text
            return pa.array(values).cast(hint)
    for type in dict.fromkeys([hint, None]):
        try:
            array = pa.array(values, type)
        except _MISFIT:
            continue
        # Arrow would cut 1.5 from another file to fit an integer type.
        if type is None or not pa.types.is_integer(type) or array.to_pylist() == values:
            return array
    return _as_text(values)


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    try:
        schemas = [pa.schema([("column", type)]) for type in sorted(types, key=str)]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        # Not every type can be stored: a struct without fields, for one.
        pq.ParquetWriter(pa.MockOutputStream(), schema).close()
    except (*_MISFIT, ValueError):
        return pa.string()
    return schema.field(0).type


def _converted(column: pa.ChunkedArray, type: pa.DataType) -> Any:
    if column.type == type:
        return column
    values = column.to_pylist()
    return _as_text(values) if type == pa.string() else pa.array(values, type)


def _tables(joined: Path) -> Iterator[pa.Table]:
    with joined.open("rb") as file:
        while length := int.from_bytes(file.read(8), "little"):
            yield pa.ipc.open_stream(file.read(length)).read_all()


class ParquetWriter(Writer):
    def __init__(self, kinds: Mapping[str, str], types: Mapping[str, pa.DataType]) -> None:
        super().__init__(kinds)
        self._types = types

    def encode(self, columns: Columns) -> bytes:
        table = pa.table({name: self._array(name, values) for name, values in columns.items()})
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        message = sink.getvalue().to_pybytes()
        return len(message).to_bytes(8, "little") + message

    def _array(self, name: str, values: Any) -> pa.Array:
        if type := ARROW_TYPES.get(self.kinds[name]):
            return pa.array(values, type, from_pandas=True)
        return _inferred(values, self._types.get(name))

    def finish(self, joined: Path) -> Path:
        types = {name: {ARROW_TYPES.get(kind, pa.null())} for name, kind in self.kinds.items()}
        for table in _tables(joined):
            for field in table.schema:
                types[field.name].add(field.type)
        if not joined.stat().st_size:  # an empty shard must fit beside the others
            types |= {name: {type} for name, type in self._types.items() if type is not None}
        chosen = {name: _common_type(found) for name, found in types.items()}
        while misfit := self._convert(joined, pa.schema(chosen)):
            chosen[misfit] = pa.string()
        return joined.with_suffix(".parquet")

    def _convert(self, joined: Path, schema: pa.Schema) -> str | None:
        """Write the file, or name a column whose values do not fit its type after all."""
        group: list[pa.Table] = []
        # Given a name with a colon, Arrow would take it for an address.
        with (
            joined.with_suffix(".parquet").open("wb") as file,
            pq.ParquetWriter(file, schema, compression="zstd") as writer,
        ):
            for table in _tables(joined):
                columns = []
                for field in schema:
                    if field.name not in table.column_names:
                        columns.append(pa.nulls(len(table), field.type))
                        continue
                    try:
                        columns.append(_converted(table[field.name], field.type))
                    except _MISFIT:
                        if field.type == pa.string():
                            raise
                        return field.name
                group.append(pa.table(columns, schema=schema))
                if sum(part.nbytes for part in group) > _ROW_GROUP_BYTES:
                    writer.write_table(pa.concat_tables(group))
                    group = []
            if group:
                writer.write_table(pa.concat_tables(group))
        return None
