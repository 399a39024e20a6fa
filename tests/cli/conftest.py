from types import SimpleNamespace

import pytest

from textmetrics.cli.app import run


@pytest.fixture
def cli(capfd):
    """Run a command line in this process; the result has ``status``, ``out`` and ``err``."""

    def call(*args):
        status = run([str(arg) for arg in args])
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call
