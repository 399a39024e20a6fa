"""Text that remembers where each of its characters was written."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from textmetrics.core.arrays import Span

_ADDED = -1


@dataclass(frozen=True)
class Placed:
    """``places`` has an offset for each character; a negative one for those that were added."""

    text: str
    places: Sequence[int]

    @classmethod
    def of(cls, text: str, start: int = 0, stop: int | None = None) -> Placed:
        return cls(text[start:stop], range(len(text))[start:stop])

    @classmethod
    def join(cls, *parts: Placed | str) -> Placed:
        placed = [cls(p, [_ADDED] * len(p)) if isinstance(p, str) else p for p in parts]
        return cls("".join(p.text for p in placed), [at for p in placed for at in p.places])

    def __getitem__(self, part: slice) -> Placed:
        return Placed(self.text[part], self.places[part])

    def __len__(self) -> int:
        return len(self.text)

    def strip(self, signs: str | None = None) -> Placed:
        return self[len(self) - len(self.text.lstrip(signs)) : len(self.text.rstrip(signs))]

    def split(self, pattern: re.Pattern[str]) -> list[Placed]:
        edges = [0, *(at for found in pattern.finditer(self.text) for at in found.span()), None]
        return [self[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)]

    def without(self, pattern: re.Pattern[str]) -> Placed:
        parts = self.split(pattern)
        return self if len(parts) == 1 else Placed.join(*parts)

    def span(self, within: Span | None = None) -> Span | None:
        """From the first character that was written there to the last; None if there is none."""
        start, stop = within or (0, 1 << 62)
        written = [at for at in self.places if start <= at < stop]
        return (min(written), max(written) + 1) if written else None
