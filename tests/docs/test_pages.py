import re
from importlib import import_module
from pathlib import Path

from textmetrics.contract.registry import _BUILT_IN

ROOT = Path(__file__).parents[2]


def test_links_lead_somewhere():
    broken = [
        (page.name, target)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert broken == []


def test_the_reference_has_every_public_name():
    page, missing = (ROOT / "docs/reference/api.md").read_text("utf-8"), []
    for path in (ROOT / "textmetrics").rglob("*.py"):
        if "\n__all__ = " in path.read_text("utf-8"):
            module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(
                ".__init__"
            )
            section = page.partition(f"## `{module}`\n")[2].partition("\n## ")[0]
            names = import_module(module).__all__
            missing += [f"{module}.{n}" for n in names if not re.search(rf"`{n}\b", section)]
    assert missing == []


def test_the_guide_has_every_metric():
    page = (ROOT / "docs/guides/choosing.md").read_text("utf-8")
    assert [kind for kind in _BUILT_IN if f"`{kind}`" not in page] == []


def test_the_manual_is_short():
    pages = [p for p in ROOT.glob("docs/**/*.md") if p.parent.name not in ("reference", "results")]
    assert sum(len(page.read_text("utf-8").split()) for page in pages) <= 17_000
