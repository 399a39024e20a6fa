import ast
import graphlib
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import textmetrics

# From the bottom up. A package imports only from itself and from those before it.
ORDER = [
    "_native",
    "_cuda",
    "__version__",
    "core",
    "io",
    "transport",
    "ngrams",
    "graph",
    "text",
    "encoders",
    "nn",
    "perturb",
    "contract",
    "embedders",
    "metrics",
    "corpus",
    "evaluation",
    "training",
    "rewards",
    "serve",
    "compat",
    "testing",
    "cli",
    "__main__",
    "__init__",
]
# The public name of `perturb`, which loads models and so lies above them.
PLACED_AS = {"textmetrics.text.perturb": "perturb", "textmetrics": "__init__"}
ROOT = Path(textmetrics.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported_modules(path):
    """Every import, also those inside functions and those for annotations."""
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for name in (f"{module}.{alias.name}" for alias in node.names):
                yield name if name in MODULES or name.startswith("textmetrics._") else module


IMPORTS = {
    module: {name for name in imported_modules(path) if name.split(".")[0] == "textmetrics"}
    for module, path in MODULES.items()
}


def level(module):
    return ORDER.index(PLACED_AS.get(module) or module.split(".")[1])


def test_imports_point_down():
    pairs = [(module, name) for module, names in IMPORTS.items() for name in names]
    assert [pair for pair in pairs if level(pair[0]) < level(pair[1])] == []


def test_no_import_goes_in_a_circle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) >= set(MODULES)


def test_no_folder_is_crowded():
    assert max(Counter(path.parent for path in MODULES.values()).values()) <= 21


def test_a_public_class_name_means_one_thing():
    trees = (ast.parse(path.read_text()) for path in MODULES.values())
    names = Counter(n.name for tree in trees for n in tree.body if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


def test_the_example_plug_in_uses_public_names_only():
    names = imported_modules(Path(__file__).with_name("plugin") / "toy_metric.py")
    assert {name for name in names if name.startswith("textmetrics")} == {"textmetrics"}


def test_only_the_bindings_know_python():
    sources = [path for path in (ROOT.parent / "csrc").rglob("*.*") if "bindings" not in path.parts]
    assert sources
    headers = ("<pybind11/", "<Python.h>", "<torch/", '"bindings/')
    assert [path for path in sources if any(name in path.read_text() for name in headers)] == []
