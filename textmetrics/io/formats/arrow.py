"""Parquet and Arrow, a batch at a time."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from textmetrics.core.errors import InputError
from textmetrics.io.blocks import BLOCK_ROWS, Block, Record
from textmetrics.io.columns import Header
from textmetrics.io.streams import BLOCK_BYTES
from textmetrics.io.text import MAX_ROW_CHARACTERS, ROW_TOO_LONG

Select = Callable[[pa.Schema], list[str] | None]
# With the whole schema, and the share of the file that has been read.
Batches = Iterator[tuple[pa.Schema, pa.RecordBatch, float]]


def _characters(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return sum(map(_characters, value))
    return len(value) if isinstance(value, str | bytes) else 0


def _parquet_batches(file: BinaryIO, select: Select) -> Batches:
    with pq.ParquetFile(file, buffer_size=BLOCK_BYTES, pre_buffer=False) as table:
        schema, rows = table.schema_arrow, table.metadata.num_rows
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        row_bytes = sum(group.total_byte_size for group in groups) // max(rows, 1) + 1
        size, done = min(BLOCK_ROWS, 4 * BLOCK_BYTES // row_bytes + 1), 0
        for batch in table.iter_batches(size, columns=select(schema), use_threads=False):
            done += len(batch)
            yield schema, batch, done / rows


def _arrow_batches(file: BinaryIO, select: Select) -> Batches:
    size, is_file = file.seek(0, os.SEEK_END), file.seek(0) or file.read(6) == b"ARROW1"
    file.seek(0)
    reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(file)
    for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
        batch.validate(full=True)
        used = batch.select(select(batch.schema) or batch.schema.names)
        for start in range(0, len(used), BLOCK_ROWS):
            yield batch.schema, used.slice(start, BLOCK_ROWS), file.tell() / size


def _records(batch: pa.RecordBatch) -> list[Record]:
    """Times in nanoseconds become text, since Python's have none."""
    for at, field in enumerate(batch.schema):
        if getattr(field.type, "unit", None) == "ns" and pa.types.is_timestamp(field.type):
            batch = batch.set_column(at, field.name, batch[at].cast(pa.string()))
    return batch.to_pylist()


def read_columnar(
    file: BinaryIO, name: str, format: str, wanted: Callable[[Header], list[str] | None]
) -> Iterator[Block]:
    """``wanted`` names the columns to read; ``None`` stands for all."""

    def select(schema: pa.Schema) -> list[str] | None:
        paths = wanted(Header(name, schema.names))
        return paths and [*{p if p in schema.names else p.partition(".")[0]: 0 for p in paths}]

    stored, done, header = file.seek(0, os.SEEK_END), 0, None
    try:
        batches = _parquet_batches if format == "parquet" else _arrow_batches
        for schema, batch, share in batches(file, select):
            header = header or Header(name, schema.names)
            block = Block(header, characters=batch.nbytes, unit="row", schema=schema)
            block.records = _records(batch)
            block.lines = list(range(done + 1, (done := done + len(batch)) + 1))
            for row, record in enumerate(
                block.records if batch.nbytes > MAX_ROW_CHARACTERS else ()
            ):
                if _characters(record) > MAX_ROW_CHARACTERS:
                    block.records[row], block.errors[row] = {}, ROW_TOO_LONG
            block.position = int(stored * share)
            yield block
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} is damaged or is not {'a Parquet' if format == 'parquet' else 'an Arrow'} "
            f"file ({error}); write it again"
        ) from None
