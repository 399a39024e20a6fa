"""Prints what each kernel needs, from the log that the build keeps of nvcc's output."""

import re
import sys
from pathlib import Path

from benchmarks.common import markdown_table

_ENTRY = re.compile(
    r"Compiling entry function '(?P<symbol>\w+)' for '(?P<target>\w+)'.*?"
    r"(?P<stack>\d+) bytes stack frame, (?P<stores>\d+) bytes spill stores, "
    r"(?P<loads>\d+) bytes spill loads.*?Used (?P<registers>\d+) registers(?P<rest>[^\n]*)",
    re.DOTALL,
)
_TYPES = {"f": "float", "d": "double", "Lb0": "in scratch", "Lb1": "resident"}


def _name(symbol):
    """A kernel's name and the template arguments that tell its builds apart."""
    name, types, kind = re.search(
        r"\d([a-z_]+)_kernel(?:I([fd]+|Lb[01])(?:LN\w+?E(\d)E)?)?", symbol
    ).groups("")
    words = [_TYPES[code] for code in re.findall(r"Lb.|.", types)]
    words += [("differences", "cosine", "products")[int(kind)]] if kind else []
    return f"{name} ({', '.join(words)})" if words else name


def read(log):
    """Kernel, target, registers, and the bytes of static shared memory, stack and spills."""
    rows = []
    for entry in _ENTRY.finditer(log):
        shared = re.search(r"(\d+) bytes smem", entry["rest"])
        sizes = entry["registers"], shared[1] if shared else 0, entry["stack"]
        spills = int(entry["stores"]) + int(entry["loads"])
        rows.append((_name(entry["symbol"]), entry["target"], *map(int, sizes), spills))
    return sorted(rows)


if __name__ == "__main__":
    found = read(Path(sys.argv[1]).read_text())
    if not found:
        sys.exit(f"{sys.argv[1]} names no kernel")
    print(
        markdown_table(["Kernel", "Target", "Registers", "Static shared", "Stack", "Spills"], found)
    )
    print("Shared memory is dynamic. The tests of the CUDA back end print what launches ask for.")
