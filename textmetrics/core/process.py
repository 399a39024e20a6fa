"""Settings of a whole process. Only its owner calls these: the command line, or a Ray actor."""

import os
import sys

from textmetrics.core.threads import resolve_threads


def limit_threads(threads: int | None) -> None:
    """Hold PyTorch and the tokenizers to the thread budget, whether or not they are loaded yet."""
    count = resolve_threads(threads)
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"):
        if threads is not None or name not in os.environ:
            os.environ[name] = str(count)
    if threads is not None and "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(count)
