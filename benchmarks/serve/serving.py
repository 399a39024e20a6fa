"""Starting ``textmetrics serve`` on a free port of the loopback address."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def served(*args: object) -> Iterator[tuple[subprocess.Popen, str]]:
    """The server's process and its address, once it listens."""
    command = [sys.executable, "-m", "textmetrics", "serve", "--port", "0", *map(str, args)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (line := process.stderr.readline()).startswith("serving "):
                if not line:
                    raise RuntimeError(f"the server did not start:\n{said}")
                said += line
            yield process, line.split()[-1]
        finally:
            process.kill()
