"""What every kind of perturbation takes and gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")


@dataclass(frozen=True)
class Perturbed:
    """A text after a perturbation.

    Attributes:
        text: The new text, or the old one if the kind does not apply to it.
        applied: What was done, in order. Empty if the kind does not apply.
        spans: The edited parts of ``text`` as [start, stop) characters, for kinds that tell.
    """

    text: str
    applied: tuple[str, ...] = ()
    spans: tuple[tuple[int, int], ...] = ()


class Row(NamedTuple):
    """``source`` is empty unless the kind needs one. All draws come from ``random``.

    ``ends`` says where the sentences stop, if the user has said.
    """

    text: str
    source: str
    random: np.random.Generator
    ends: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Materials:
    """What kinds draw on besides the row, as the user gave it."""

    pool: Sequence[Any] = ()
    graph: Any = None
    tagger: str = "auto"
    translator: str = ""
    languages: str = ""
    _made: dict[Any, Any] = field(default_factory=dict, repr=False)

    def once(self, make: Callable[[Materials], T]) -> T:
        """``make(self)``, kept for the rows to come: a table, or a model."""
        if make not in self._made:
            self._made[make] = make(self)
        return self._made[make]


class Kind(NamedTuple):
    """``apply`` gives None where it does not apply.

    ``uses`` names the materials that it reads, and ``sources`` if it needs them.
    """

    apply: Callable[[Row, Materials], Perturbed | None]
    uses: tuple[str, ...] = ()


def pick(random: np.random.Generator, items: Sequence[T]) -> T:
    return items[int(random.integers(len(items)))]


def in_drawn_order(odds: Mapping[T, float], random: np.random.Generator) -> list[T]:
    """Without replacement, and renormalised after each draw."""
    waits = {item: random.exponential() / share for item, share in odds.items()}
    return sorted(waits, key=waits.__getitem__)
