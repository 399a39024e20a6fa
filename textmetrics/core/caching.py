"""What is kept so that it need not be loaded or computed again. None of it takes a lock, which
a forked child could inherit in the hands of a thread that it does not have."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")

_resident: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()
# Signatures hold hashes and no paths. This lets a process find again what it has opened.
known_paths: dict[str, Path] = {}


def shared(key: Hashable, build: Callable[[], T]) -> T:
    """One copy of a large thing for all who use it, for as long as any of them holds it."""
    found = _resident.get(key)
    return _resident.setdefault(key, build()) if found is None else found


def held(key: Hashable) -> Any:
    """What is shared under ``key``, or None."""
    return _resident.get(key)


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """As in functools, without the lock that Python 3.11 shares among all instances."""

        def __init__(self, compute):
            self._compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
