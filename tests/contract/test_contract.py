"""What holds for every built-in metric, whether it scores rows or whole sets."""

import json
import math
import pickle
import random
import re
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import textmetrics as tm
from tests.support import small
from tests.support.samples import CANDIDATES, LONG, REFERENCES
from textmetrics.contract import registry
from textmetrics.contract.rows import NUMBER_FIELDS
from textmetrics.contract.set_metric import join_totals
from textmetrics.contract.suite import Suite
from textmetrics.corpus.scoring import score_fields

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
VARIANTS = [
    *(f"moverscore:preset={preset}" for preset in ("fast", "v2", "paper,aggregation=routing")),
    "moverscore:preset=v1,ngram=2,dtype=int8",
]
# The other models behind a metric's name, by their names in tests/support/small.
MODELS = {"linear_bleurt": "bleurt", "tuned_moverscore": "moverscore"}


@pytest.fixture(scope="module", params=[*registry._BUILT_IN, *VARIANTS, *MODELS])
def metric(request, small_options):
    return tm.load(
        MODELS.get(request.param, request.param), **small_options(request.param.partition(":")[0])
    )


def assert_same(metric, found, expected):
    """Bit for bit, unless PyTorch took part: its products round by the shape of the batch."""
    exact = small.find(metric.kind) is None
    np.testing.assert_allclose(
        found, expected, rtol=0 if exact else 1e-5, atol=0 if exact else 1e-5
    )


def fields(metric, candidates, others):
    """What the metric needs. Each row's entries follow from its two texts alone."""
    columns = dict.fromkeys(metric.usual_fields, others)
    if (copies := getattr(metric, "least_references", 1)) > 1:
        columns["references"] = [[text] * copies for text in others]
    for name in NUMBER_FIELDS & columns.keys():
        texts = candidates if name.startswith("candidate") else others
        columns[name] = [len(text) % len(name) for text in texts]
    return columns


def score(metric, candidates=CANDIDATES, others=REFERENCES):
    return metric.score(candidates, **fields(metric, candidates, others))


def figures(scores):
    """The value of each row, or the figures of the set."""
    if scores.values is None:
        return np.array([scores.corpus, *scores.parts.values()])
    return scores.values


def test_the_result_has_the_declared_shape(metric):
    scores = score(metric)
    assert (scores.values is None) == metric.set_level
    values = np.array(scores.corpus) if metric.set_level else scores.values
    assert values.dtype == np.float64
    assert ((metric.range[0] <= values) & (values <= metric.range[1])).all()
    assert tuple(scores.parts) == metric.parts
    assert all(part.shape == values.shape for part in scores.parts.values())
    assert len(scores) == len(CANDIDATES)
    assert not scores.flags["empty"].any() and not scores.flags["truncated"].any()
    halves = [score(metric, CANDIDATES[s], REFERENCES[s]) for s in (slice(3), slice(3, None))]
    joined = join_totals(halves[0].totals, halves[1].totals)
    assert metric.corpus_from(joined) == pytest.approx(scores.corpus)
    assert len(score(metric, [], [])) == 0


def test_details_can_be_written_to_a_file(metric):
    given = {"candidates": CANDIDATES, **fields(metric, CANDIDATES, REFERENCES)}
    column = score_fields(Suite([metric], details=True), given, {}, False)[0][
        f"{metric.name}.details"
    ]
    assert (json.loads(json.dumps(column))[0] is None) == (
        metric.set_level or not score(metric).details
    )


def test_a_row_depends_on_nothing_else_and_a_set_has_no_order(metric):
    whole, again = figures(score(metric)), tm.load(metric.signature, threads=3)
    if metric.set_level:
        assert_same(metric, figures(score(again, CANDIDATES[::-1], REFERENCES[::-1])), whole)
        return
    alone = [score(metric, [c], [r]).values[0] for c, r in zip(CANDIDATES, REFERENCES, strict=True)]
    assert_same(metric, alone, whole)
    twice = score(again, CANDIDATES[::-1] * 2, REFERENCES[::-1] * 2).values
    assert_same(metric, twice[:8], whole[::-1])


def test_pickles_and_signatures_rebuild_it(metric):
    scores, pickled = score(metric), pickle.dumps(metric)
    assert len(pickled) < 2000
    for twin in (pickle.loads(pickled), tm.load(scores.signature)):
        assert twin.signature == scores.signature
        assert (figures(score(twin)) == figures(scores)).all()


def test_empty_text_is_flagged_and_never_good(metric):
    scores = score(metric, ["", " \n", "a cat"], ["a cat"] * 3)
    assert scores.flags["empty"].tolist() == [True, True, False]
    nothing = [""] * (3 if metric.set_level else 1)
    assert score(metric, nothing, nothing).flags["empty"].all()
    if metric.set_level:
        assert math.isfinite(scores.corpus)
        return
    sign = 1 if metric.higher_is_better else -1
    others = score(metric, CANDIDATES, ["a cat"] * len(CANDIDATES)).values
    assert not (sign * scores.values[0] > sign * others).any()


def test_blanking_never_helps(metric):
    sign, draw = 1 if metric.higher_is_better else -1, np.random.default_rng(0)
    candidates = [*CANDIDATES[:5], *CANDIDATES[:3]]  # the last are wrong, and tempt to be left out
    whole = score(metric, candidates)
    for blanked in ([5, 6, 7], [7], *(draw.choice(8, 2, replace=False) for _ in range(2))):
        scores = score(metric, ["" if row in blanked else c for row, c in enumerate(candidates)])
        assert math.isfinite(scores.corpus)
        if not metric.set_level:
            assert sign * scores.corpus <= sign * whole.corpus + 1e-6
            assert not (sign * scores.values > sign * whole.values + 1e-4).any()


def test_equivalent_texts_score_alike(metric):
    if metric.kind == "huse":
        return  # its ratings here follow the lengths of the texts
    candidates = [
        "A naïve café owner paid.",
        "Ångström and Việt left Zürich.",
        "The 안개 was thick.",
    ]
    references = [
        "The café owner in Zürich paid.",
        "Việt met Ångström.",
        "There was thick 안개 there.",
    ]
    expected = figures(score(metric, candidates, references))
    decomposed = [
        [unicodedata.normalize("NFD", text) for text in t] for t in (candidates, references)
    ]
    assert (figures(score(metric, decomposed[0], references)) == expected).all()
    assert (figures(score(metric, candidates, decomposed[1])) == expected).all()


def test_a_changed_tail_changes_the_score(metric):
    if metric.kind in ("huse", "adversarial"):
        return  # one reads no text, and the other's accuracy moves in steps
    draw = random.Random(0)
    sentences = [
        " ".join(draw.choices(LONG.lower().replace(".", "").split(), k=12)) for _ in range(46)
    ]
    head, tail = (". ".join(part).capitalize() + ". " for part in (sentences[:42], sentences[42:]))
    tail, other = (
        tail + "Whales sing to Anna. " * 2,
        "Zebras juggle purple anvils. Quartz hums. " * 3,
    )
    if metric.kind in ("apes", "summaqa", "factcc", "factccx"):
        head = "word " * 600 + ". "  # each sentence would cost runs of the model
    found = [score(metric, [head + end] * 2, [head + tail] * 2) for end in (tail, other)]
    assert not any(scores.flags["truncated"].any() for scores in found)
    seen = [np.r_[figures(s), *map(np.ravel, s.parts.values())] for s in found]
    assert not np.array_equal(*seen, equal_nan=True) or found[0].details != found[1].details


def test_gaps_among_references_change_nothing(metric):
    if "references" not in metric.usual_fields:
        return
    columns = fields(metric, CANDIDATES, REFERENCES)
    expected = figures(metric.score(CANDIDATES, **columns))
    lists = [own if isinstance(own, list) else [own] for own in columns["references"]]
    gaps = [None, math.nan, "", " "] * 2
    columns["references"] = [[gap, *own] for gap, own in zip(gaps, lists, strict=True)]
    assert (figures(metric.score(CANDIDATES, **columns)) == expected).all()


def test_odd_and_overlong_text_is_scored(metric):
    odd = [
        "word " * 3000,
        "x" * 10_000,
        "a \ud800 b",
        "\x00\x1b[2J cat",
        "[SEP] </s>",
        "中文 👍 שלום",
    ]
    scores = score(metric, odd, ["a cat"] * len(odd))
    flagged = np.any([raised for flag, raised in scores.flags.items() if flag != "truncated"], 0)
    assert np.isfinite(scores.corpus if metric.set_level else scores.values[~flagged]).all()
    assert not scores.flags["truncated"].any()


def test_pairwise_equals_score(metric):
    columns = fields(metric, ["a"], ["b"])
    if metric.set_level or columns != {"references": ["b"]}:
        with pytest.raises(tm.InputError, match="use score"):
            metric.pairwise(["a"], ["b"])
        return
    left, right = (
        [*CANDIDATES[:2], "", CANDIDATES[0], REFERENCES[1]],
        [*REFERENCES[:2], REFERENCES[0]],
    )
    expected = [score(metric, [text] * len(right), right).values for text in left]
    assert_same(metric, metric.pairwise(left, right), expected)


def test_unknown_options_and_missing_fields_are_refused(metric):
    with pytest.raises(tm.InputError, match="no option 'nonsense'"):
        tm.load(metric.signature, nonsense=1)
    for field in metric.usual_fields[:1]:
        with pytest.raises(tm.InputError, match=f"needs {field}"):
            metric.score(["a"])


def test_device_is_accepted_and_checked(metric):
    """tests/cuda/on_device scores with each metric on a device."""
    twin = tm.load(metric.signature, device="cpu")
    assert twin.signature == metric.signature
    with pytest.raises(tm.InputError, match="device='cuda:99' cannot be used"):
        tm.load(metric.signature, device="cuda:99")


def test_signatures_keep_their_text(metric, request):
    """Stopped runs and published figures hold them, and compare them letter by letter."""
    pinned = json.loads(Path(__file__).with_name("signatures.json").read_text("utf-8"))
    spec = request.node.callspec.params["metric"]
    # These follow the versions of PyTorch, which makes the tiny models, and of the stemmer.
    varying = r"(?<=sha256:)\w+|(?<=bounds=)\[.*?\]|(?<=snowball-)[\d.]+"
    assert re.sub(varying, "", metric.signature) == pinned[spec]
