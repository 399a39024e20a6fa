"""Spreadsheets. Every cell becomes text, as in CSV."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, BinaryIO

import python_calamine as calamine

from textmetrics.core.errors import InputError
from textmetrics.io.blocks import Block
from textmetrics.io.columns import count_known
from textmetrics.io.formats.table import HEADER_SEARCH_LINES, table_blocks

log = logging.getLogger(__name__)


def _text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    return enumerate((list(map(_text, row)) for row in sheet.iter_rows()), 1)


def read_workbook(file: BinaryIO, name: str, expected: Sequence[str]) -> Iterator[Block]:
    """The sheet with the most known column names, and any others with the same header."""
    try:
        book = calamine.load_workbook(file)
        shown = (s for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible)
        sheets = [book.get_sheet_by_name(sheet.name) for sheet in shown]
    except calamine.CalamineError as error:
        raise InputError(
            f"{name} is damaged or is not a workbook ({error}); unpack it if it is an archive, "
            "or else save it again"
        ) from None

    def rank(row: tuple[int, list[str]]) -> tuple[int, int]:
        known = count_known(row[1], expected)
        return known, min(sum(map(bool, row[1])), 1000 if known else 2)

    filled = [sheet for sheet in sheets if sheet.height]
    headers = [max(islice(_rows(sheet), HEADER_SEARCH_LINES), key=rank) for sheet in filled]
    for sheet, (line, cells) in zip(filled, headers, strict=True):
        if {*cells, ""} != {*max(headers, key=rank)[1], ""}:
            log.info(f"{name}: left out the sheet {sheet.name!r}, which has other columns")
            continue
        shown_as = f"{name}, sheet {sheet.name}" if len(filled) > 1 else name
        rows = islice(_rows(sheet), line, None)
        yield from table_blocks(shown_as, [cell.strip() for cell in cells], ",", rows, "row")
