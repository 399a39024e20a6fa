"""Solving problems where their arrays are."""

from typing import Any

from textmetrics.core.errors import warn
from textmetrics.transport.problems import Entropic, Problems
from textmetrics.transport.result import Result


def solve(problems: Problems, entropic: Entropic | None, threads: int, **wanted: Any) -> Result:
    """As ``Problems.solve_on_cpu``. What a GPU solved is held in tensors on it."""
    unmatched = problems.masses is not None or (entropic and entropic.reg_m)
    if problems.kernels is None or unmatched:
        result = problems.solve_on_cpu(entropic, threads, **wanted)
    else:
        from textmetrics.transport.cuda import solvers

        result = solvers.solve(problems, problems.kernels, entropic, threads, **wanted)
    if entropic and not result.converged.all():
        converged = result.converged.tolist()
        warn(
            f"Sinkhorn did not converge on {converged.count(False)} of {len(converged)} problems "
            f"(the first is problem {converged.index(False)}) within max_iter={entropic.max_iter}; "
            "raise max_iter, reg or tol, or use the exact solver"
        )
    return result
