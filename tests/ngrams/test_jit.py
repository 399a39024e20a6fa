import sys

from textmetrics.core import jit


def test_a_terminal_is_told_once_that_kernels_compile(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    for module, notices in (("elsewhere", 0), ("textmetrics.a", 1), ("textmetrics.b", 0)):
        names = {"__name__": module}
        exec("def twice(x): return 2 * x", names)
        assert jit.kernel(names["twice"])(2) == 4
        assert capsys.readouterr().err.count("compiling kernels") == notices
