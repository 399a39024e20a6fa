"""The three ways to solve a batch."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from textmetrics.core.errors import InputError, warn
from textmetrics.core.threads import resolve_threads
from textmetrics.transport.arrays import Batch, count, tensor_slots
from textmetrics.transport.problems import Entropic, Problems
from textmetrics.transport.result import Result


def emd(
    costs: Batch,
    a: Batch | None = None,
    b: Batch | None = None,
    *,
    plans: bool = False,
    threads: int | None = None,
) -> Result:
    """Solve ``min ⟨P, C⟩`` over plans ``P ≥ 0`` with row sums ``a`` and column sums ``b``, exactly.

    Each argument is a batch: a list of arrays of any sizes, one stacked array, or a ``Ragged``.
    With tensors, ``cost`` has gradients with respect to all three.

    Args:
        costs: One ``[m, n]`` matrix per problem.
        a: One ``[m]`` vector of weights per problem, scaled here to sum to 1. Default: uniform.
        b: Likewise, ``[n]``.
        plans: Whether to return the plans.
        threads: Default: the CPUs that this process may use.

    Raises:
        InputError: For values that are not finite, negative weights, no mass, wrong shapes, a
            problem past the size limit, or costs too far apart to certify.

    >>> emd([[[0.0, 2.0], [1.0, 4.0]]]).cost
    array([1.5])
    """
    return _solve(
        Problems.of_costs(costs, a, b), {"costs": costs, "a": a, "b": b}, None, plans, True, threads
    )


def sinkhorn(
    costs: Batch,
    a: Batch | None = None,
    b: Batch | None = None,
    *,
    reg: float = 0.05,
    tol: float = 1e-6,
    max_iter: int = 1000,
    plans: bool = False,
    threads: int | None = None,
) -> Result:
    """Solve ``min ⟨P, C⟩ + reg · KL(P ‖ a ⊗ b)`` (Cuturi, 2013); batches are as in :func:`emd`.

    ``objective`` is that minimum and ``cost`` its first term; with tensors, both have gradients.
    A problem that does not converge is marked in ``converged``, with one warning for the call.

    Args:
        reg: The weight of the entropy term, in the units of the costs.
        tol: Each problem stops once the L2 norm of its marginal error is at most this.
        max_iter: The most iterations for one problem.
    """
    entropic = Entropic(reg, tol, max_iter).checked()
    given = {"costs": costs, "a": a, "b": b}
    result = _solve(Problems.of_costs(costs, a, b), given, entropic, plans, True, threads)
    if message := _failures(result, entropic):
        warn(message)
    return result


def mover_distance(
    x: Batch,
    y: Batch,
    a: Batch | None = None,
    b: Batch | None = None,
    *,
    distance: str = "euclidean",
    solver: str = "exact",
    pairs: Any = None,
    reg: float | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    debias: bool = False,
    plans: bool = False,
    potentials: bool = True,
    threads: int | None = None,
) -> Result:
    """Move weighted sets of vectors onto each other; batches are as in :func:`emd`.

    Each thread holds the costs of one problem at a time. With tensors, the result has gradients
    with respect to vectors and weights.

    Args:
        x: One ``[m, dim]`` matrix per set. Float32 is multiplied as float32.
        y: Likewise, ``[n, dim]``.
        a: One ``[m]`` vector of weights per set of ``x``. Default: uniform.
        b: Likewise for ``y``.
        distance: ``"euclidean"``, ``"sqeuclidean"`` or ``"cosine"`` (1 − cosine).
        solver: ``"exact"`` or ``"sinkhorn"``.
        pairs: Integers ``[problems, 2]`` that index ``x`` and ``y``. Default: item by item.
        reg: As in :func:`sinkhorn`, like ``tol`` and ``max_iter``.
        debias: Subtract half of each set's value against itself from ``cost`` and ``objective``.
            ``objective`` is then the Sinkhorn divergence (Feydy et al., 2019).
        potentials: Turn off to keep a few numbers per problem, whatever its size.
    """
    options: dict[str, Any] = {
        "reg": reg,
        "tol": tol,
        "max_iter": max_iter,
        "debias": debias or None,
    }
    options = {name: value for name, value in options.items() if value is not None}
    if solver not in ("exact", "sinkhorn"):
        raise InputError(f"solver={solver!r} is unknown; choose exact or sinkhorn")
    if solver == "exact" and options:
        raise InputError(
            f"{', '.join(options)} would have no effect on the exact solver; pass solver='sinkhorn'"
        )
    options.pop("debias", None)
    entropic = Entropic(**options).checked() if solver == "sinkhorn" else None
    problems = Problems.of_vectors(x, y, a, b, distance, pairs)
    given = {"x": x, "y": y, "a": a, "b": b}
    result = _solve(problems, given, entropic, plans, potentials, threads)
    if debias:
        result = _debiased(result, problems, given, entropic, threads)
    if entropic and (message := _failures(result, entropic)):
        warn(message)
    return result


def _solve(
    problems: Problems,
    given: dict[str, Batch],
    entropic: Entropic | None,
    plans: bool,
    potentials: bool,
    threads: int | None,
) -> Result:
    budget = resolve_threads(threads)
    result = problems.solve(entropic, budget, potentials=potentials, plans=plans)
    if slots := tensor_slots(given):
        from textmetrics.transport.autograd import as_tensors

        return as_tensors(result, slots, problems, entropic, budget)
    return result


def _debiased(
    result: Result,
    problems: Problems,
    given: dict[str, Batch],
    entropic: Entropic | None,
    threads: int | None,
) -> Result:
    """Each set meets itself once, however many pairs it is in."""
    for side, (vectors, weights) in enumerate((("x", "a"), ("y", "b"))):
        sets, masses = getattr(problems, vectors), getattr(problems, weights)
        used = np.arange(count(sets)) if problems.pairs is None else problems.pairs[:, side]
        distinct, place = np.unique(used, return_inverse=True)
        own = _solve(
            replace(problems, x=sets, y=sets, a=masses, b=masses, pairs=np.c_[distinct, distinct]),
            {"x": given[vectors], "y": given[vectors], "a": given[weights], "b": given[weights]},
            entropic,
            plans=False,
            potentials=False,
            threads=threads,
        )
        result = replace(
            result,
            cost=result.cost - own.cost[place] / 2,
            objective=result.objective - own.objective[place] / 2,
            converged=result.converged & own.converged[place],
        )
    return result


def _failures(result: Result, entropic: Entropic) -> str | None:
    if result.converged.all():
        return None
    converged = result.converged.tolist()
    return (
        f"Sinkhorn did not converge on {converged.count(False)} of {len(converged)} problems "
        f"(the first is problem {converged.index(False)}) within max_iter={entropic.max_iter}; "
        "raise max_iter, reg or tol, or use the exact solver"
    )
