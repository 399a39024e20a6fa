"""What the solvers return."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.ragged import Ragged


@dataclass(frozen=True, eq=False)
class Potentials(Sequence[Any]):
    """Item k is problem k's ``(u, v)``. ``u`` and ``v`` hold each side for the whole batch."""

    u: Ragged
    v: Ragged

    def __len__(self) -> int:
        return len(self.u)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[k] for k in range(len(self))[index]]
        return self.u[index], self.v[index]


@dataclass(frozen=True, eq=False)
class Matrices(Sequence[Any]):
    """Item k is a matrix of ``shapes[k]``: a view of ``cells[k]``."""

    cells: Ragged
    shapes: NDArray[np.int64]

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
        plans: The transport plans, or None unless they were asked for.
        objective: For Sinkhorn, ``cost + reg * KL(plan ‖ a ⊗ b)``; otherwise None.
    """

    cost: Any
    converged: Any
    iterations: Any
    potentials: Potentials | None
    plans: Matrices | None
    objective: Any = None


def converted(result: Result, convert: Callable[[Any], Any]) -> Result:
    """``result`` with ``convert`` applied to each of its arrays."""

    def ragged(batch: Ragged) -> Ragged:
        return Ragged(convert(batch.values), batch.offsets)

    duals, plans = result.potentials, result.plans
    return Result(
        convert(result.cost),
        convert(result.converged),
        convert(result.iterations),
        None if duals is None else Potentials(ragged(duals.u), ragged(duals.v)),
        None if plans is None else replace(plans, cells=ragged(plans.cells)),
        None if result.objective is None else convert(result.objective),
    )
