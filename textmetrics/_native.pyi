# Each submodule of the extension is declared as a class of static methods.

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

def isa() -> str: ...
def isa_levels() -> list[str]: ...
def set_isa(name: str, /) -> None: ...

class transport:
    class Problems:
        def __init__(
            self,
            costs: object,
            x: object,
            y: object,
            a: object,
            b: object,
            pairs: object,
            distance: int,
            convert: Callable[[str, int, Any, int], Any],
            /,
        ) -> None: ...
        def shapes(self) -> NDArray[np.int64]: ...
        def costs(self, threads: int, /) -> NDArray[np.float64]: ...
        def solve(
            self, sinkhorn: object, cutoffs: object, potentials: bool, plans: bool, threads: int, /
        ) -> tuple[NDArray[Any], ...]: ...
