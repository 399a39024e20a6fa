"""The rows of docs/results/agreement.md.

Each module has ``ENTRIES``. It may have, by set, ``GAPS`` (why the figures in bold are far from
the published ones) and ``NOTES`` (whatever else belongs under the table).
"""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from textmetrics import Metric


@dataclass(frozen=True)
class Entry:
    """A metric, and the sets of sets.py to run it on.

    ``published`` has a figure, or None, for each column of a set's table, and ``source`` says
    where from. ``two_tables`` names an encoder whose tokenizer fits one IDF table on the
    candidates and another on the references. ``train`` takes the data folder and the cache, and
    returns the checkpoint for a metric that ships without one.
    """

    label: str
    spec: str | Callable[[], Metric]
    sets: Sequence[str]
    published: Mapping[str, Sequence[float | None]] = field(default_factory=dict)
    source: str = ""
    two_tables: str = ""
    train: Callable[[Path, Path], Path] | None = None


def _modules():
    return [import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]


def all_entries() -> list[Entry]:
    return [entry for module in _modules() for entry in module.ENTRIES]


def remarks(kind: str, name: str) -> list[str]:
    """What the modules' ``GAPS`` or ``NOTES`` say of a set."""
    found = (getattr(module, kind, {}).get(name, "").strip() for module in _modules())
    return [text for text in found if text]
