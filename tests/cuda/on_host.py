"""What a device solved, as NumPy arrays."""

from dataclasses import replace

from textmetrics.core.devices import to_host
from textmetrics.core.ragged import Ragged
from textmetrics.transport.result import Matrices, Potentials


def on_host(result):
    def brought(value):
        if isinstance(value, Potentials):
            return Potentials(tuple(map(to_host, value.sides)), to_host(value.shapes))
        if isinstance(value, Matrices):
            return replace(value, cells=Ragged(to_host(value.cells.values), value.cells.offsets))
        if isinstance(value, list):
            return list(map(to_host, value))
        return None if value is None else to_host(value)

    return replace(result, **{name: brought(value) for name, value in vars(result).items()})
