import ast
from importlib.util import resolve_name
from pathlib import Path

import textmetrics

# From the bottom up. A package may import from its own layer and from any below.
LAYERS = [
    {"_native", "_cuda"},
    {"core"},
    {"transport", "graph", "ngrams"},
    {"text", "encoders", "nn"},
    {"metrics"},
    {"corpus", "evaluation", "training"},
    {"cli", "rewards", "compat"},
]
LEVEL = {package: level for level, layer in enumerate(LAYERS) for package in layer}
LEVEL["__version__"] = 0
ROOT = Path(textmetrics.__file__).parent


def imported_names(path):
    """Every import, also those inside functions, as a full dotted name."""
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    upward = []
    for path in ROOT.glob("*/**/*.py"):
        level = LEVEL[path.relative_to(ROOT).parts[0]]
        for name in imported_names(path):
            top, part, *_ = [*name.split("."), ""]
            # The package's own names, such as `load`, stand for the top layer.
            if top == "textmetrics" and LEVEL.get(part, len(LAYERS) - 1) > level:
                upward.append(f"{path.relative_to(ROOT)} imports {name}")
    assert upward == []


def test_only_the_bindings_know_python():
    sources = [path for path in (ROOT.parent / "csrc").rglob("*.*") if "bindings" not in path.parts]
    assert sources
    headers = ("<pybind11/", "<Python.h>", "<torch/", '"bindings/')
    assert [path for path in sources if any(name in path.read_text() for name in headers)] == []
