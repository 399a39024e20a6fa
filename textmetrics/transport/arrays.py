"""Lists, stacked arrays and ``Ragged`` batches, in the two forms that the extension reads."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from textmetrics.core.arrays import Doubles, Ints
from textmetrics.core.cuda import kernels_for
from textmetrics.core.devices import is_tensor, to_host
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import Ragged

Batch = Any
"""A list of arrays, one stacked array, or a ``Ragged``; of NumPy arrays or of tensors."""
# Of one item of each argument.
AXES = {"costs": 2, "x": 2, "y": 2, "a": 1, "b": 1}
_REALS = np.dtype(np.float32), np.dtype(np.float64)


class Packed(NamedTuple):
    """Item k is rows ``offsets[k]:offsets[k + 1]`` of a matrix, folded to ``shapes[k]``."""

    values: Any
    offsets: Ints
    shapes: Ints | None = None


Items = list[Any] | Packed


def real_array(place: str, value: Any) -> Any:
    """``value`` as contiguous float32 or float64, copied only if need be.

    The result is a NumPy array, unless ``value`` is on a device that runs the kernels.
    """
    if type(value) is np.ndarray and value.dtype in _REALS and value.flags.carray:
        return value
    if is_tensor(value):
        value = value.detach().to_dense()
        single = value.is_floating_point() and value.element_size() <= 4
        if not value.is_complex() and kernels_for(value.device):
            return (value.float() if single else value.double()).resolve_neg().contiguous()
        value = to_host(value.cpu().float() if single else value)
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise InputError(f"{place} has masked values; fill them in")
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{place} is not an array of numbers ({error}); give rows of one length"
        ) from error
    if array.dtype.kind not in "fiub":
        raise InputError(f"{place} holds {array.dtype} values; give real numbers")
    single = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    return np.require(array, np.float32 if single else np.float64, ["C", "A", "E"])


def wrong_rank(place: str, name: str, shape: tuple[int, ...], ndim: int) -> InputError:
    return InputError(
        f"{place} has shape {shape}, but {name} must be a batch of "
        f"{'matrices' if ndim == 2 else 'weight vectors'}; "
        f"for a single problem, wrap it in a list: [{name}]"
    )


def checked_item(name: str, index: int, item: Any, ndim: int) -> Any:
    """One item of a list, as :func:`real_array` gives it."""
    place = f"problem {index}: {name}[{index}]"
    array = real_array(place, item)
    if array.ndim != ndim:
        raise wrong_rank(place, name, tuple(array.shape), ndim)
    return array


def convert_item(name: str, index: int, item: Any, ndim: int) -> NDArray[Any]:
    """One item of a list, when the CPU's extension cannot read it in place."""
    return to_host(checked_item(name, index, item, ndim))


def on_host(items: Items | None) -> Items | None:
    """Lists are left to :func:`convert_item`."""
    return items._replace(values=to_host(items.values)) if isinstance(items, Packed) else items


def _as_matrix(values: Any) -> Any:
    return values[:, None] if values.ndim == 1 else values


def read(name: str, batch: Batch, ndim: int) -> Items:
    """A batch whose items have ``ndim`` axes."""
    if isinstance(batch, Ragged):
        values = real_array(name, batch.values)
        if len(batch) == 0:
            return []
        if values.ndim != ndim:
            raise InputError(
                f"the values of {name} have shape {tuple(values.shape)}; pack "
                f"{'matrices' if ndim == 2 else 'weight vectors'} with Ragged.pack"
            )
        return Packed(_as_matrix(values), batch.offsets)
    if isinstance(batch, Sequence) and not isinstance(batch, str | bytes):
        return list(batch)
    if not hasattr(batch, "__array__"):
        raise InputError(
            f"{name} is a {type(batch).__name__}; give a list, a stacked array or a Ragged"
        )
    if not is_tensor(batch) and np.asarray(batch).dtype == object:
        return list(batch)
    stacked = real_array(name, batch)
    if stacked.ndim != ndim + 1:
        raise wrong_rank(name, name, tuple(stacked.shape), ndim)
    count, rows, *rest = stacked.shape
    values = stacked.reshape(count * rows, *rest)
    return Packed(_as_matrix(values), np.arange(count + 1, dtype=np.int64) * rows)


def read_weights(name: str, batch: Batch | None) -> Items | None:
    return None if batch is None else read(name, batch, 1)


def read_costs(costs: Batch, a: Items | None, b: Items | None) -> Items:
    """Cost matrices. A ``Ragged`` of flattened ones takes its shapes from the weights."""
    if not isinstance(costs, Ragged) or np.ndim(costs.values) != 1 or len(costs) == 0:
        return read("costs", costs, 2)
    name, weights = ("a", a) if b is None else ("b", b)
    points = None
    if isinstance(weights, Packed):
        points = np.diff(weights.offsets)
    elif weights is not None:
        points = np.array(
            [len(checked_item(name, k, item, 1)) for k, item in enumerate(weights)], np.int64
        )
    shapes = unflattened(costs.lengths, name, points)
    return Packed(real_array("costs", costs.values)[:, None], costs.offsets, shapes)


def unflattened(cells: Ints, name: str, points: Ints | None) -> Ints:
    """The shapes of cost matrices, from their sizes and the lengths of the weights ``name``."""
    if points is None:
        raise InputError("flattened costs do not show their shapes; give a or b as well")
    if len(points) != len(cells):
        raise InputError(
            f"{name} has {len(points)} items and costs has {len(cells)}; give one for each"
        )
    others = cells // np.maximum(points, 1)
    for k in np.flatnonzero(others * points != cells)[:1]:
        raise InputError(
            f"problem {k}: {cells[k]} costs do not fit the {points[k]} weights of {name}; "
            "flatten a matrix of len(a) rows and len(b) columns"
        )
    return np.c_[points, others] if name == "a" else np.c_[others, points]


def read_masses(mass: Any, problems: int) -> Doubles | None:
    if mass is None:
        return None
    masses = to_host(real_array("mass", mass))
    if isinstance(mass, bool) or masses.shape not in ((), (problems,)):
        raise InputError(
            f"mass={mass!r} is neither a number nor one for each of the {problems} problems"
        )
    return np.broadcast_to(masses, problems).astype(np.float64)


def read_pairs(pairs: Any) -> Ints | None:
    if pairs is None:
        return None
    try:
        # A copy, so that no other thread can change an index once it has been checked.
        array = np.array(pairs.cpu().numpy() if is_tensor(pairs) else pairs, order="C")
    except ValueError:
        array = np.array(None)
    if array.shape in ((0,), (0, 2)):
        return np.empty((0, 2), np.int64)
    if array.dtype.kind not in "iu" or array.ndim != 2 or array.shape[1] != 2:
        raise InputError(
            f"pairs is {array.dtype} of shape {array.shape}; give integers of shape [pairs, 2] "
            "that index x and y"
        )
    return array.astype(np.int64, copy=False)


def count(items: Items) -> int:
    return len(items.offsets) - 1 if isinstance(items, Packed) else len(items)


def unpack(name: str, items: Items, ndim: int) -> list[NDArray[Any]]:
    """Each item as a NumPy array."""
    if not isinstance(items, Packed):
        return [convert_item(name, index, item, ndim) for index, item in enumerate(items)]
    values = to_host(items.values)
    return list(Ragged(values if ndim == 2 else values[:, 0], items.offsets))


def is_stacked(batch: Batch) -> bool:
    return getattr(batch, "ndim", 0) == 3


def tensors_among(*batches: Batch) -> list[Any]:
    if "torch" not in sys.modules:
        return []
    found = []
    for batch in batches:
        if isinstance(batch, Ragged | None) or not isinstance(batch, Sequence):
            values = batch.values if isinstance(batch, Ragged) else batch
            found += [values] if is_tensor(values) else []
        # By their types, which is quicker on a long list of arrays.
        elif any(issubclass(kind, sys.modules["torch"].Tensor) for kind in set(map(type, batch))):
            found += [item for item in batch if is_tensor(item)]
    return found


def device_of(*batches: Batch) -> Any:
    """The one device that the tensors among the arguments are on; None if there are none."""
    device, *others = [tensor.device for tensor in tensors_among(*batches)] or [None]
    for other in others:
        if other != device:
            raise InputError(f"the tensors are on {device} and {other}; move them to one device")
    return device
