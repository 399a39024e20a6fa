import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# The pages whose Python examples need no file of the user's.
RUNNABLE = ["README.md", "docs/python.md", "docs/compat.md", "docs/perturbations.md"]
RUNNABLE += ["docs/metrics/sets.md", "docs/metrics/pyreval.md"]
RUNNABLE += [
    pytest.param(f"docs/metrics/{page}.md", marks=pytest.mark.full)
    for page in ("entailment", "perplexity", "questions", "ruber")
]
RUNNABLE += ["docs/rewards.md"]


@pytest.mark.parametrize("page", RUNNABLE)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(example, {})
    assert re.search(r"0\.\d+", capsys.readouterr().out)


def test_links_lead_somewhere():
    broken = [
        (page.name, target)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert broken == []
