"""What the solvers return."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from textmetrics.core.arrays import Ints
from textmetrics.core.caching import cached_property
from textmetrics.core.devices import to_host
from textmetrics.core.ragged import Ragged, offsets_of


@dataclass(frozen=True, eq=False)
class Potentials(Sequence[Any]):
    """Item k is problem k's ``(u, v)``. ``u`` and ``v`` hold each side for the whole batch."""

    sides: tuple[Any, Any]
    """Each is flat, or has a row for each problem."""
    shapes: Any

    def _side(self, side: int) -> Ragged:
        return Ragged(self.sides[side].reshape(-1), offsets_of(to_host(self.shapes)[:, side]))

    @cached_property
    def u(self) -> Ragged:
        return self._side(0)

    @cached_property
    def v(self) -> Ragged:
        return self._side(1)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[k] for k in range(len(self))[index]]
        u, v = self.sides if self.sides[0].ndim == 2 else (self.u, self.v)
        return u[index], v[index]


@dataclass(frozen=True, eq=False)
class Matrices(Sequence[Any]):
    """Item k is a matrix of ``shapes[k]``: a view of ``cells[k]``."""

    cells: Ragged
    shapes: Ints

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[k] for k in range(len(self))[index]]
        return self.cells[index].reshape(self.shapes[index].tolist())


@dataclass(frozen=True, eq=False)
class Result:
    """The solutions of a batch. Every field is indexed by problem.

    Attributes:
        cost: ``sum(plan * costs)``.
        converged: Whether Sinkhorn met its tolerance. Always true for the exact solver.
        iterations: Simplex pivots, or Sinkhorn iterations.
        potentials: The dual potentials ``(u, v)``, or None if they were declined.
        plans: The transport plans, or None unless they were asked for. They are one stacked
            array of the input's type if the input was stacked.
        objective: For Sinkhorn, the whole sum that it minimises; otherwise None.
        price: For partial transport, what one more unit of mass would cost; otherwise None.
        empty: Whether a side had no mass, which ``allow_empty`` permits.
    """

    cost: Any
    converged: Any
    iterations: Any
    potentials: Potentials | None
    plans: Any
    objective: Any = None
    price: Any = None
    empty: Any = None
