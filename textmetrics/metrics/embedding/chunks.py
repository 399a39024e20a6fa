"""Rows in chunks whose token vectors take bounded memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from textmetrics._native import ragged as native
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import OnDemand
from textmetrics.core.arrays import Mask
from textmetrics.core.ragged import Ragged, offsets_of, runs_within
from textmetrics.embedders.reader import Reader

# The token vectors of one chunk. Under glibc's 32 MB, above which memory is mapped afresh.
_CHUNK_BYTES = 24 << 20
_GPU_CHUNK_BYTES = 256 << 20  # enough problems to fill a GPU
_LEAST_CHARACTERS = 24_000  # enough for a few full batches


class Pairing:
    """Some rows as distinct texts, candidates first, and the pairs of them to compare."""

    def __init__(self, rows: Rows, field: str, members: list[int]) -> None:
        left, right, self.pairs, self.starts = native.pair_up(
            rows.candidates, rows.fields[field], members
        )
        self.texts, self.candidates, self._members = left + right, len(left), members
        self.rows = OnDemand(
            len(self.texts), lambda text: self.blame(np.arange(len(self.texts)) == text)
        )

    def blame(self, texts: Mask) -> int:
        """The first row that has one of the marked texts."""
        own = texts[self.pairs[:, 0]] | texts[self.pairs[:, 1] + self.candidates]
        return int(np.repeat(self._members, np.diff(self.starts, append=len(own)))[own].min())


def _size(texts: Sequence[str]) -> int:
    return sum(map(len, texts)) + 16 * len(texts)


def has_crowded_row(column: list[tuple[str, ...]]) -> bool:
    several = max(map(len, column), default=0) > 1
    return several and any(len(own) > 1 and _size(own) > _LEAST_CHARACTERS for own in column)


def in_pieces(rows: Rows, field: str) -> tuple[list[int], Rows]:
    """A row whose references would overfill a chunk as several rows, and whose each is."""
    owners, pieces = [], []
    for row, texts in enumerate(rows.fields[field]):
        for run in runs_within([len(text) + 16 for text in texts], _LEAST_CHARACTERS):
            owners.append(row)
            pieces.append(texts[run])
    return owners, Rows([rows.candidates[row] for row in owners], {field: pieces})


def plan_chunks(rows: Rows, fields: set[str], readers: Sequence[Reader]) -> Iterator[list[int]]:
    """Rows in chunks of bounded memory. Those that share their references go together."""
    columns = [rows.fields[field] for field in sorted(fields)]
    texts = chain(rows.candidates, *map(chain.from_iterable, columns))
    if 0 < len(rows) < 100 and _size(list(texts)) <= _LEAST_CHARACTERS:
        yield list(range(len(rows)))
        return
    longest = 4 * max(reader.max_tokens for reader in readers)
    # In characters, at about four to a token.
    sizes = np.fromiter(map(len, rows.candidates), np.int64, len(rows)).clip(max=longest) + 16
    leaders = np.empty((len(columns), len(rows)), np.int64)
    for column, own in zip(columns, leaders, strict=True):
        first: dict[tuple[str, ...], int] = {}
        own[:] = [first.setdefault(texts, row) for row, texts in enumerate(column)]
    order = np.lexsort(leaders[::-1])
    # Texts count anew wherever they come back, as those of a second field can in every chunk.
    for column, own in zip(columns, leaders, strict=True):
        opening = order[np.diff(own[order], prepend=-1) != 0]
        cells = [column[row] for row in opening.tolist()]
        lengths = np.fromiter(map(len, chain.from_iterable(cells)), np.int64).clip(max=longest) + 16
        sizes[opening] += Ragged(lengths, offsets_of(list(map(len, cells)))).sums().astype(np.int64)
    widths = {getattr(reader, "view", None): reader.width for reader in readers}
    budget = _GPU_CHUNK_BYTES if readers[0].kernels else _CHUNK_BYTES
    for run in runs_within(sizes[order], max(budget // sum(widths.values()), _LEAST_CHARACTERS)):
        yield order[run].tolist()
