"""What the benchmarks share: rated sets, seeded samples, timing and Markdown tables."""

import argparse
import platform
import random
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from textmetrics.core.threads import resolve_threads
from textmetrics.io.inputs import Inputs

T = TypeVar("T")


def data_parser(description: str | None) -> argparse.ArgumentParser:
    """An argument parser that already takes the data folder, as ``args.data``."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of rated sets (NAME.jsonl.gz)")
    return parser


def read_set(folder: str | Path, name: str) -> list[dict[str, Any]]:
    """Every record of one set, such as ``wmt17_da``."""
    return Inputs([Path(folder) / f"{name}.jsonl.gz"]).read().records


def sample(items: Sequence[T], count: int, seed: int = 0) -> list[T]:
    """At most ``count`` items, drawn without replacement and kept in their order."""
    chosen = random.Random(seed).sample(range(len(items)), min(count, len(items)))
    return [items[index] for index in sorted(chosen)]


def hardware() -> str:
    """One line to print beside any figure."""
    cpuinfo = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cpu = found[1] if found else platform.processor() or platform.machine()
    return f"{cpu}, {resolve_threads(None)} cores, Python {platform.python_version()}"


def best_of(
    run: Callable[[], T], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, T]:
    """The fewest seconds that ``run`` took in ``repeats`` calls, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = clock()
        result = run()
        seconds.append(clock() - start)
    return min(seconds), result


def take_turns(runs: Mapping[Any, Callable[[], T]], rounds: int = 3) -> dict[Any, tuple[float, T]]:
    """:func:`best_of` for each run. They alternate, so that a slow spell falls on all of them."""
    timings = [{name: best_of(run, 1) for name, run in runs.items()} for _ in range(rounds)]
    return {name: min((t[name] for t in timings), key=lambda found: found[0]) for name in runs}


def megabytes(field: str) -> float:
    """A figure of this process's memory on Linux, such as ``VmRSS`` or ``VmHWM``."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table. Floats get three decimals; pass a string for any other form."""
    lines = [header, ["---"] * len(header), *rows]
    cells = ([f"{v:.3f}" if isinstance(v, float) else str(v) for v in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
