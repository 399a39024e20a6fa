"""What a release made public stays. `python -m tests.docs.test_surface` adds what is new."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import typer

from textmetrics.cli.app import build_app

DOCS = Path(__file__).parents[2] / "docs"
PAGE = DOCS / "reference/api.md"
RELEASED = Path(__file__).with_name("surface.txt")


def parameters(name, function):
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        position = f" at {place}" if each.kind is each.POSITIONAL_OR_KEYWORD else ""
        yield f"{name}({each.name}{position})"


def members(name, cls, described):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("textmetrics")]
    for member in described & {n for b in ours for n in (*vars(b), *inspect.get_annotations(b))}:
        found = getattr(cls, member, None)
        if inspect.isfunction(found) or inspect.ismethod(found):
            yield from parameters(f"{name}.{member}", found)
        else:
            yield f"{name}.{member}"


def python_names():
    page = PAGE.read_text("utf-8")
    manual = " ".join(path.read_text("utf-8") for path in DOCS.rglob("*.md"))
    # A member that was public once stays so, whether or not the manual still names it.
    described = set(re.findall(r"[`.]([a-z]\w*)", " ".join([manual, *released()])))
    for module in map(import_module, re.findall(r"^## `([\w.]+)`$", page, re.MULTILINE)):
        for own in module.__all__:
            name, value = f"{module.__name__}.{own}", getattr(module, own)
            yield name
            if inspect.isfunction(value) or f"`{own}(" in page:
                yield from parameters(name, value)
            if inspect.isclass(value):
                yield from members(name, value, described)


def flags(name, command):
    yield name
    for each in command.params:
        yield from (f"{name} {flag}" for flag in (*each.opts, *each.secondary_opts) if "-" in flag)
    for word, inner in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {word}", inner)


def surface():
    return {*python_names(), *flags("textmetrics", typer.main.get_command(build_app()))}


def released():
    return set(RELEASED.read_text("utf-8").splitlines())


def test_no_public_name_argument_or_flag_is_gone():
    assert released() - surface() == set()


if __name__ == "__main__":
    RELEASED.write_text("".join(f"{line}\n" for line in sorted(released() | surface())), "utf-8")
