import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import textmetrics as tm
from tests.support.samples import CANDIDATES, MINILM, REFERENCES
from textmetrics.core.spec import format_spec, parse_spec

pytestmark = pytest.mark.usefixtures("minilm")
FAST = "moverscore:preset=fast"


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text() | st.lists(st.text()), max_size=3))
def test_specs_round_trip(values):
    options = {f"key{index}": value for index, value in enumerate(values)}
    assert parse_spec(format_spec("metric", options)) == ("metric", options)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("moverscor", "did you mean 'moverscore'"),
        ("moverscore:ngram", "expected key=value"),
        ("moverscore:ngram=1,ngram=2", "twice"),
        ("moverscore:name=a=b", "JSON quotes"),
        ("moverscore:preset=v3", "one of default"),
        ("moverscore:ngrams=2", "did you mean 'ngram'"),
        ("moverscore:ngram=0", "whole number"),
        ("moverscore:layers=7", "to 6"),
        ("moverscore:layers=5..2", "distinct layers"),
        ("moverscore:preset=v2,layers=2..3", "aggregation=mean"),
        ("moverscore:reg=0.1", "no option 'reg'"),
        ("moverscore:preset=v1,brevity=1", "no option 'brevity'"),
        ("moverscore:preset=fast,layers=2", "no option 'layers'"),
        ("moverscore:preset=fast,dtype=int8", "one of float32"),
        ("moverscore:max_tokens=513", "from 4 to 512"),
        ("moverscore:device=nowhere", "cannot be used"),
        ("moverscore:threads=0", "whole number"),
        ("moverscore:idf=missing.idf", "a tm.Idf or its file"),
        ("wms:idf=references", "no option 'idf'"),
    ],
)
def test_bad_settings_are_refused_at_once(spec, message):
    with pytest.raises(tm.InputError, match=message):
        tm.load(spec, encoder=MINILM)


def test_layers_have_one_spelling():
    ways = ["2..4", "-5..-3", "4,3,2", [2, 3, 4], range(2, 5)]
    (signature,) = {tm.load("moverscore", encoder=MINILM, layers=way).signature for way in ways}
    assert ",layers=2..4," in signature


def test_a_signature_checks_or_asks_for_its_table(tmp_path):
    table, other = (tm.Idf.fit(texts, encoder=MINILM) for texts in (REFERENCES, CANDIDATES))
    table.save(tmp_path / "idf")
    metric = tm.load(FAST, idf=tmp_path / "idf", threads=1, name="mine")
    assert (
        metric.signature
        == tm.load(metric.signature, idf=table).signature
        == tm.load(FAST, idf=table).signature
    )
    with pytest.raises(tm.InputError, match=r"idf=\.\.\."):
        tm.load(metric.signature)
    for wrong in (other, (table, other), "uniform"):
        with pytest.raises(tm.InputError, match="give the original"):
            tm.load(metric.signature, idf=wrong)
    (tmp_path / "idf").unlink()
    twin = pickle.loads(pickle.dumps(metric))
    assert (twin.name, twin.signature) == ("mine", metric.signature)


def test_idf_from_the_references_is_signed_and_can_be_frozen():
    metric = tm.load(FAST, idf="references")
    scores = metric.score(CANDIDATES, references=REFERENCES)
    assert (
        tm.load(scores.signature).score(CANDIDATES, references=REFERENCES).corpus == scores.corpus
    )
    with pytest.raises(tm.InputError, match="other references"):
        tm.load(scores.signature).score(REFERENCES, references=CANDIDATES)
    frozen = pickle.loads(pickle.dumps(metric.fit_references(iter(REFERENCES))))
    assert frozen.signature == scores.signature
    assert frozen.score(CANDIDATES[:1], references=REFERENCES[:1]).values[0] == scores.values[0]


@pytest.mark.parametrize(
    "column",
    [
        tuple,
        iter,
        pa.array,
        lambda x: pa.chunked_array([x]),
        np.array,
        lambda x: pd.Series(x, range(9, 1, -1)),
    ],
)
@pytest.mark.parametrize("references", [REFERENCES, [[text, "a"] for text in REFERENCES]])
def test_columns_of_any_kind(column, references):
    expected = tm.score(FAST, CANDIDATES, references=references).values
    assert (
        tm.score(FAST, column(CANDIDATES), references=column(references)).values == expected
    ).all()


@pytest.mark.parametrize(
    ("candidates", "fields", "message"),
    [
        ("a cat", {"references": ["a"]}, "not a column"),
        (["a", None], {"references": ["a", "b"]}, "row 1: .*missing"),
        (["a", "b"], {"references": ["a", float("nan")]}, "row 1: .*missing"),
        (["a"], {"references": [["a", 7]]}, "row 0: .*int"),
        (["a"], {"references": [[]]}, "row 0: .*empty"),
        (["a", "b"], {"references": [["a", "b"]]}, "2 candidates but 1"),
        (["a"], {"reference": ["a"]}, "did you mean 'references'"),
    ],
)
def test_bad_rows_are_named(candidates, fields, message):
    with pytest.raises(tm.InputError, match=message):
        tm.load(FAST).score(candidates, **fields)


def test_imports_come_only_when_needed():
    program = f"""
import sys, textmetrics as tm
assert not {{"numpy", "numba", "torch"}} & set(sys.modules)
tm.score("bertscore", ["a"], references=["b"], encoder="{MINILM}", layers=1)
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
