"""Where a command may write."""

import os
import stat
from collections.abc import Sequence
from pathlib import Path

from textmetrics.core.errors import InputError
from textmetrics.corpus.files import STDIN


def refuse_input(output: str, status: os.stat_result, inputs: Sequence[str]) -> None:
    """Links and redirections count: files are compared, not names."""
    for name in inputs if stat.S_ISREG(status.st_mode) else ():
        if os.path.samestat(status, os.fstat(0) if name == STDIN else Path(name).stat()):
            raise InputError(f"{output} is an input of this run; name another output")


def check_target(path: Path, inputs: Sequence[str], overwrite: bool) -> None:
    """Refuse to write where no file can be, over an input, or over anything else unasked."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}; create it")
    if path.exists():
        refuse_input(str(path), path.stat(), inputs)
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; pass --overwrite, or name another output")
