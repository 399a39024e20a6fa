import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from textmetrics import InputError
from textmetrics.contract.explanation import Explanation
from textmetrics.metrics.embedding.alignment import MAX_LINKS, Alignment

HOSTILE = ["<script>x</script>", "[bold]a\x1b[2J", "$\\nope$", "\u202eשלום", "\ud800"]


def alignment(candidate=("cat", "sat"), reference=("the", "kitten", "sat")):
    shape = len(candidate), len(reference)
    return Alignment(
        0.5, "moverscore:ngram=1", candidate, reference, np.eye(*shape), np.ones(shape)
    )


def test_links_are_the_cells_with_weight():
    plan, costs = [[0, 0.5], [0.2, 0.3]], [[9, 1], [2, 3]]
    links = Alignment(0, "m", ["a", "b"], ["c", "d"], plan, costs).links
    assert links == [(0, 1, 0.5, 1), (1, 0, 0.2, 2), (1, 1, 0.3, 3)]


def test_terminal_form_lists_links_score_and_signature():
    lines = [line.split()[:4] for line in str(alignment()).splitlines()]
    assert ["score", "0.5000"] in lines
    assert ["sat", "kitten", "1.000", "1.000"] in lines
    assert ["moverscore:ngram=1"] in lines
    assert str(Explanation(0.5, "m:key=" + "x" * 300)).endswith("m:key=" + "x" * 300)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_tokens_stay_text(tmp_path):
    explanation = alignment(HOSTILE, HOSTILE)
    assert "[bold]a\\x1b[2J" in str(explanation)
    tree = ElementTree.fromstring(explanation._repr_html_())
    assert "<script>x</script>" in [text.text for text in tree.iter("text")]
    assert explanation.to_html(tmp_path / "a.html") == (tmp_path / "a.html").read_text("utf-8")
    explanation.plot(tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_an_empty_side_and_the_base_class_have_every_view(tmp_path):
    assert "Nothing to pair" in str(alignment([], ["a"]))
    for explanation in (alignment([], ["a"]), Explanation(0.5, "bleu")):
        assert "score 0.5000" in explanation.to_html()
        assert explanation.plot(tmp_path / "a.svg").get_suptitle().endswith("= 0.5000")


def test_a_dense_plan_is_cut_and_says_so():
    dense = Alignment(0, "m", ["a"] * 50, ["b"] * 80, np.ones((50, 80)), np.ones((50, 80)))
    assert len(dense.links) == MAX_LINKS
    assert "50% of the weight" in dense.to_html()


def test_bad_input_is_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"shape \(1, 1\)"):
        Alignment(0, "m", ["a", "b"], ["c"], [[1]], [[1]])
    with pytest.raises(InputError, match="end the name in"):
        alignment().plot(tmp_path / "a.doc")
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(InputError, match=r"install .*\[plot\]"):
        alignment().plot()
