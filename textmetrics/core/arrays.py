"""The types of arrays, one name for each."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ids = NDArray[np.int32]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Span = tuple[int, int]  # [start, stop)
