"""Parquet, a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from textmetrics.core.errors import InputError
from textmetrics.corpus.blocks import BLOCK_ROWS, Block
from textmetrics.corpus.columns import Header
from textmetrics.corpus.files import BLOCK_BYTES
from textmetrics.corpus.lines import MAX_ROW_CHARACTERS, ROW_TOO_LONG


def _characters(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return sum(map(_characters, value))
    return len(value) if isinstance(value, str | bytes) else 0


def read_parquet(
    path: str, name: str, select: Callable[[Header], list[str] | None]
) -> Iterator[Block]:
    """``select`` names the columns to read; ``None`` stands for all."""
    try:
        with pq.ParquetFile(path, buffer_size=BLOCK_BYTES, pre_buffer=False) as file:
            schema, rows = file.schema_arrow, file.metadata.num_rows
            header = Header(name, schema.names)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            row_bytes = sum(group.total_byte_size for group in groups) // max(rows, 1) + 1
            size = min(BLOCK_ROWS, 4 * BLOCK_BYTES // row_bytes + 1)
            stored, done = Path(path).stat().st_size, 0
            for batch in file.iter_batches(size, columns=select(header), use_threads=False):
                block = Block(header, characters=batch.nbytes, unit="row", schema=schema)
                block.records = batch.to_pylist()
                block.lines = list(range(done + 1, done + len(batch) + 1))
                if batch.nbytes > MAX_ROW_CHARACTERS:
                    for row, record in enumerate(block.records):
                        if _characters(record) > MAX_ROW_CHARACTERS:
                            block.records[row], block.errors[row] = {}, ROW_TOO_LONG
                done += len(batch)
                block.position = stored * done // max(rows, 1)
                yield block
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{name} is damaged or is not a Parquet file ({error}); write it again"
        ) from None
