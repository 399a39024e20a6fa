import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from textmetrics.evaluation import compare, correlate

SCRIPT = "</div></svg><script>document.title='ran'</script><img src=x onerror=alert(1)>"
NAME = "<b>a|b_%&[x](y)\x1b[2J"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture
def result(rated, errors):
    worst = rated.records[int(rated.human.argmin())]
    worst |= {"good": 99, "id": SCRIPT, "candidate": SCRIPT, "source": "x" * 100_000}
    worst["references"] = ["\u202eשלום עולם", "\ud800"]
    for record in rated.records:
        record[NAME] = record["good"]
        record["subset"] = SCRIPT if record["subset"] == "a" else "b"
    return correlate(
        rated.records, errors(), scores=[NAME, "poor"], group="subset", skew=True, resamples=20
    )


@pytest.fixture
def comparison(rated, errors):
    for record in rated.records:
        record["system"] = record["system"].replace("s0", NAME).replace("s1", SCRIPT)
        record["subset"] = SCRIPT if record["subset"] == "a" else "b"
        record["source"] = SCRIPT
        record["candidate"] += " <img>" * (record["system"] == SCRIPT)
    return compare(rated.records, errors(), scores="good", group="subset", resamples=20, trials=400)


def test_a_comparison_keeps_names_and_texts_as_text(comparison):
    page = Page(comparison.to_html())
    assert not page.tags & {"script", "img", "link", "iframe"} and "mark" in page.tags
    assert not page.attributes & {"src", "href", "onerror"}
    assert SCRIPT in page.texts and "<img>" in "".join(page.texts)
    for text in (str(comparison), comparison.to_markdown(), comparison.to_latex()):
        assert "\x1b" not in text and "good: column good" in text
    assert r"a\textbar{}b\_\%\&" in comparison.to_latex()
    assert "<script" not in comparison.to_latex() + comparison.to_markdown().replace(r"\<", "")


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_without_packages(comparison, tmp_path):
    body = replace(comparison, pairwise=True).to_latex()
    text = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "a.tex").write_text(text, "utf-8")
    subprocess.run(["pdflatex", "-interaction=batchmode", "a.tex"], cwd=tmp_path, check=True)
    assert (tmp_path / "a.pdf").stat().st_size


def test_the_report_has_every_part_and_users_text_stays_text(result, tmp_path):
    html = result.to_html(tmp_path / "report.html")
    assert html == (tmp_path / "report.html").read_text("utf-8")
    page = Page(html)
    assert not page.tags & {"script", "img", "link", "iframe"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert {SCRIPT, "\\u202eשלום עולם\n\n\\ud800", "x" * 3000} <= set(page.texts)
    assert "source, the first 3,000 of 100,000 characters" in page.texts
    assert len(re.findall("<h2>", html)) == 6
    assert not re.search(r'="[^"]*\bnan\b', html)


def test_each_text_form_escapes_names_and_gives_signatures(result):
    forms = str(result), result.to_markdown(), result.to_latex()
    for text in forms:
        assert "\x1b" not in text
        assert "poor: column poor" in text
        assert f"{result.figure(metric='poor').value:.3f}" in text
    assert "<b>a|b_%&[x](y)\\x1b[2J" in forms[0]
    assert r"| \<b\>a\|b\_%\&[x\](y)\\x1b[2J |" in forms[1]
    assert r"\textless{}b\textgreater{}a\textbar{}b\_\%\&{[}x{]}(y)\textbackslash{}x1b" in forms[2]


def test_the_summary_sets_the_best_in_bold(rated):
    result = correlate(rated.records, scores=["good", "poor"], statistics="pearson", resamples=0)
    good, poor = (f"{result.figure(metric=name).value:.3f}" for name in ("good", "poor"))
    assert f"| good | 60 | **{good}** |\n| poor | 60 | {poor} |" in result.to_markdown()
    assert rf"good & 60 & \textbf{{{good}}} \\" in result.to_latex()


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.parametrize(
    ("kind", "title"), [("result", "Metrics against people"), ("comparison", "Systems compared")]
)
def test_a_browser_runs_nothing_from_the_rows(kind, title, request, tmp_path):
    request.getfixturevalue(kind).to_html(tmp_path / "report.html")
    command = ["chromium", "--headless", f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    command += ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
    command += ["--dump-dom", (tmp_path / "report.html").as_uri()]
    page = Page(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert f"{title}: the data" in page.texts
    assert SCRIPT in page.texts
    assert "script" not in page.tags and {"svg", "table", "details"} <= page.tags
