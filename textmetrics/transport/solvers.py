"""The three ways to solve a batch."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from textmetrics.core.errors import InputError
from textmetrics.core.threads import resolve_threads
from textmetrics.transport import backend
from textmetrics.transport.arrays import Batch, device_of, is_stacked, read_masses, read_pairs
from textmetrics.transport.problems import Call, Entropic, Problems, check_distance
from textmetrics.transport.result import Result


def emd(
    costs: Batch,
    a: Batch | None = None,
    b: Batch | None = None,
    *,
    mass: Any = None,
    allow_empty: bool = False,
    plans: bool = False,
    threads: int | None = None,
) -> Result:
    """Solve ``min ⟨P, C⟩`` over plans ``P ≥ 0`` with row sums ``a`` and column sums ``b``, exactly.

    Each argument is a batch: a list of arrays of any sizes, one stacked array, or a ``Ragged``.
    With tensors, ``cost`` has gradients with respect to all three.

    Args:
        costs: One ``[m, n]`` matrix per problem. ``inf`` forbids a cell.
        a: One ``[m]`` vector of weights per problem, scaled here to sum to 1. Default: uniform.
            A weight of 0 marks padding, whose costs are ignored.
        b: Likewise, ``[n]``.
        mass: Partial transport: move only this much, and at most each point's weight, which is
            then not scaled. One number, or one for each problem.
        allow_empty: Let a problem without mass cost 0, and mark it in ``empty``.
        plans: Whether to return the plans.
        threads: Default: the CPUs that this process may use.

    Raises:
        InputError: For NaN, negative weights, no mass, wrong shapes, a problem that is infeasible
            or past the size limit, or costs too far apart to certify.

    >>> emd([[[0.0, 2.0], [1.0, 4.0]]]).cost
    array([1.5])
    """
    return _solve(
        {"costs": costs, "a": a, "b": b},
        Call(None, mass, bool(allow_empty), bool(plans), threads),
    )


def sinkhorn(
    costs: Batch,
    a: Batch | None = None,
    b: Batch | None = None,
    *,
    reg: float = 0.05,
    reg_m: float | tuple[float, float] | None = None,
    tol: float = 1e-6,
    max_iter: int = 1000,
    allow_empty: bool = False,
    plans: bool = False,
    threads: int | None = None,
) -> Result:
    """Solve ``min ⟨P, C⟩ + reg · KL(P ‖ a ⊗ b)`` (Cuturi, 2013); batches are as in :func:`emd`.

    ``objective`` is that minimum and ``cost`` its first term. With tensors, these and the plans
    have gradients. A problem that does not converge is marked in ``converged``, with a warning.

    Args:
        reg: The weight of the entropy term, in the units of the costs.
        reg_m: Unbalanced transport: instead of meeting the weights, which are then not scaled,
            pay ``reg_m · KL(row sums ‖ a)`` and the same for ``b``. One value, or one for each.
        tol: Each problem stops once the L2 norm of its marginal error is at most this.
        max_iter: The most iterations for one problem.
    """
    entropic = Entropic(reg, tol, max_iter, reg_m).checked()
    return _solve(
        {"costs": costs, "a": a, "b": b},
        Call(entropic, None, bool(allow_empty), bool(plans), threads),
    )


def mover_distance(
    x: Batch,
    y: Batch,
    a: Batch | None = None,
    b: Batch | None = None,
    *,
    distance: str = "euclidean",
    solver: str = "exact",
    pairs: Any = None,
    mass: Any = None,
    reg: float | None = None,
    reg_m: float | tuple[float, float] | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    debias: bool = False,
    allow_empty: bool = False,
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
        mass: As in :func:`emd`, like ``allow_empty``.
        reg: As in :func:`sinkhorn`, like ``reg_m``, ``tol`` and ``max_iter``.
        debias: Subtract half of each set's value against itself from ``cost`` and ``objective``.
            ``objective`` is then the Sinkhorn divergence (Feydy et al., 2019).
        potentials: Turn off to keep a few numbers per problem, whatever its size.
    """
    options: dict[str, Any] = {
        "reg": reg,
        "reg_m": reg_m,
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
    if solver == "sinkhorn" and mass is not None:
        raise InputError("mass is for the exact solver; Sinkhorn leaves mass behind by reg_m")
    if debias and reg_m is not None:
        raise InputError("debias is for balanced transport; leave it or reg_m out")
    check_distance(distance)
    options.pop("debias", None)
    entropic = Entropic(**options).checked() if solver == "sinkhorn" else None
    request = Call(
        entropic, mass, bool(allow_empty), bool(plans), threads, bool(potentials), distance, pairs
    )
    result = _solve({"x": x, "y": y, "a": a, "b": b}, request)
    if debias:
        result = _debiased(_debiased(result, x, a, 0, request), y, b, 1, request)
    return result


def _solve(given: dict[str, Batch], request: Call) -> Result:
    if (device := device_of(*given.values()) or device_of(request.mass)) is not None:
        from textmetrics.transport import tensors

        return tensors.solve(given, request, device)
    if "costs" in given:
        problems = Problems.of_costs(**given)
    else:
        problems = Problems.of_vectors(**given, distance=request.distance, pairs=request.pairs)
    if request.mass is not None or request.allow_empty:
        masses = read_masses(request.mass, len(problems))
        problems = replace(problems, masses=masses, allow_empty=request.allow_empty)
    threads = resolve_threads(request.threads)
    result = backend.solve(
        problems, request.entropic, threads, potentials=request.potentials, plans=request.plans
    )
    shaping = [given["costs"]] if "costs" in given else [given["x"], given["y"]]
    if not (request.plans and all(map(is_stacked, shaping))):
        return result
    first = np.asarray(shaping[0])
    columns = first.shape[2] if "costs" in given else given["y"].shape[1]
    plans = result.plans.cells.values.reshape(len(result.cost), first.shape[1], columns)
    return replace(
        result,
        plans=plans.astype(first.dtype if first.dtype.kind == "f" else np.float64, copy=False),
    )


def _debiased(result: Result, sets: Batch, weights: Batch, side: int, request: Call) -> Result:
    """Each set meets itself once, however many pairs it is in."""
    pairs: Any = read_pairs(request.pairs)
    place: Any = slice(None)
    if pairs is not None:
        distinct, place = np.unique(pairs[:, side], return_inverse=True)
        pairs = np.c_[distinct, distinct]
    given = {"x": sets, "y": sets, "a": weights, "b": weights}
    own = _solve(given, request._replace(plans=False, potentials=False, pairs=pairs))

    def beside(values: Any) -> Any:
        apart = isinstance(values, np.ndarray) and not isinstance(result.cost, np.ndarray)
        return (result.cost.new_tensor(values) if apart else values)[place]

    return replace(
        result,
        cost=result.cost - beside(own.cost) * ~result.empty / 2,
        objective=result.objective - beside(own.objective) * ~result.empty / 2,
        converged=result.converged & (beside(own.converged) != 0),
    )
