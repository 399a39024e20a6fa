"""How long work tells of its progress."""

from collections.abc import Callable

# Called with a label, the bytes done and the bytes in all (0 if unknown).
Progress = Callable[[str, int, int], None]


def silent(label: str, done: int, total: int) -> None:
    pass
