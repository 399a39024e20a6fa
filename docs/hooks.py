"""What MkDocs adds to the pages: the API, the commands, and the project's files that they link."""

import os
import re
from pathlib import Path

import griffe
import typer
from mkdocs.structure.files import File

from textmetrics.cli.app import build_app

DOCS = Path(__file__).parent
ROOT = DOCS.parent
MODULE = re.compile(r"^## `([\w.]+)`$", re.MULTILINE)
MODULES = MODULE.findall((DOCS / "reference/api.md").read_text("utf-8"))
# The record of what is public, so that the reference shows no member that may change.
PUBLIC = set((ROOT / "tests/docs/surface.txt").read_text("utf-8").splitlines())
OUTSIDE = "CHANGELOG.md CONTRIBUTING.md LICENSE NOTICE examples/*.py textmetrics/checkpoints/*.md"
LINK = re.compile(r"(?<=\]\()[\w./-]+(?=[#)])")


class PlainDocstrings(griffe.Extension):
    """Turns Sphinx's roles and doctests into Markdown."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            text = re.sub(r":(?:func|meth|class|attr):`", "`", obj.docstring.value)
            obj.docstring.value = re.sub(r"(?m)^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text)


def api_page(module):
    parts = [f"# `{module.path}`"]
    for name in map(str, module.exports):
        if not module[name].is_module:
            path = f"{module.path}.{name}"
            members = [member for member in module[name].members if f"{path}.{member}" in PUBLIC]
            parts.append(f"::: {path}\n    options:\n      members: {members}")
    return "\n\n".join(parts)


def command_sections(name, command):
    rows = ["| Argument or flag | Meaning |", "| --- | --- |"]
    for each in command.params:
        flags = ", ".join(f"`{flag}`" for flag in (*each.opts, *each.secondary_opts))
        meaning = re.sub(r"\[(.*)\]$", r"Default: \1.", getattr(each, "help", None) or "")
        rows.append(f"| {flags} | {meaning} |")
    yield from (f"## `{name}`", command.help or "", "\n".join(rows) if command.params else "")
    for word, inner in getattr(command, "commands", {}).items():
        yield from command_sections(f"{name} {word}", inner)


def place_of(path):
    """Where a file of the repository stands in the site."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    name = f"project/{path.relative_to(ROOT).as_posix()}"
    return name if path.suffix == ".md" else f"{name}.md"


def relinked(text, path):
    """Links are written to work in the repository; this makes them work in the site."""
    folder = Path(place_of(path)).parent
    return LINK.sub(
        lambda link: os.path.relpath(place_of((path.parent / link[0]).resolve()), folder), text
    )


def on_config(config):
    (reference,) = (item["Reference"] for item in config.nav if "Reference" in item)
    reference.insert(1, {"Modules": [{name: f"reference/api/{name}.md"} for name in MODULES]})


def on_files(files, config):
    package = griffe.load("textmetrics", search_paths=[ROOT], allow_inspection=False)
    pages = {
        f"reference/api/{name}.md": api_page(package.modules_collection[name]) for name in MODULES
    }
    for path in (path for pattern in OUTSIDE.split() for path in ROOT.glob(pattern)):
        text = path.read_text("utf-8")
        listing = f"# `{path.name}`\n\n````{path.suffix[1:] or 'text'}\n{text}````"
        pages[place_of(path)] = relinked(text, path) if path.suffix == ".md" else listing
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown, page, **_):
    name = page.file.src_uri
    if page.file.generated_by:
        return markdown
    markdown = relinked(markdown, DOCS / name)
    if name == "reference/api.md":
        return MODULE.sub(r"## [`\1`](api/\1.md)", markdown)
    if name == "reference/commands.md":
        sections = command_sections("textmetrics", typer.main.get_command(build_app()))
        return "\n\n".join([markdown, *sections])
    return markdown
