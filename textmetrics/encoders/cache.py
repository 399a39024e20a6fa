"""Token vectors kept between calls."""

from collections import OrderedDict
from collections.abc import Hashable

from textmetrics.core.arrays import Floats
from textmetrics.core.threads import Lock


class VectorCache:
    """Holds at most ``capacity`` bytes, and drops what was used longest ago."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0
        self._entries: OrderedDict[Hashable, Floats] = OrderedDict()
        self._lock = Lock()

    @staticmethod
    def _size(vectors: Floats) -> int:
        return vectors.nbytes + 4 * len(vectors) + 400  # with its key and Python's objects

    def get(self, key: Hashable) -> Floats | None:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
            return self._entries.get(key)

    def put(self, key: Hashable, vectors: Floats) -> None:
        with self._lock:
            if key in self._entries or self._size(vectors) > self.capacity:
                return
            self._entries[key] = vectors
            self.used += self._size(vectors)
            while self.used > self.capacity:
                self.used -= self._size(self._entries.popitem(last=False)[1])
