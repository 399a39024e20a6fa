"""The model that charges tokens, tiny and trained for two steps; then the shipped one."""

import numpy as np
import pytest

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES
from textmetrics.rewards import Reward
from textmetrics.testing import check_metric

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
REFERENCE = "The ferry was late on Friday because there was thick fog over the harbour."
GOOD = "Dense fog over the port delayed the ferry on Friday."
SOURCES = {
    "de": "Die Fähre hatte am Freitag Verspätung, weil dichter Nebel über dem Hafen lag.",
    "he": "המעבורת איחרה ביום שישי בגלל ערפל כבד מעל הנמל.",
    "ja": "金曜日、港に濃い霧がかかっていたため、フェリーは遅れた。",
    "hi": "बंदरगाह पर घना कोहरा होने के कारण शुक्रवार को नौका देर से आई।",
    "cs": "Trajekt měl v pátek zpoždění, protože nad přístavem byla hustá mlha.",
}
FRENCH = "Le ferry était en retard vendredi parce qu'il y avait un brouillard épais sur le port."


@pytest.fixture(scope="module")
def metric(small_options):
    return tm.load("bleurt", **small_options("bleurt"))


def penalty(metric, **fields):
    low, high = metric.range
    return (high - low) / (metric.score([GOOD], **fields).values[0] - low) - 1


def test_the_scale_is_that_of_the_ratings_with_a_copy_at_the_top(metric):
    assert metric.range == (1, 5)
    values = metric.score([REFERENCE, GOOD, " "], references=[REFERENCE] * 3).values
    assert 5 == values[0] > values[1] > values[2] == 1
    check_metric(metric)


def test_a_source_has_its_share_of_the_penalty(metric):
    fields = {"references": [REFERENCE], "sources": [SOURCES["de"]]}
    alone = [penalty(metric, **{name: texts}) for name, texts in fields.items()]
    weighed = tm.load(metric.signature.replace("source_weight=", "name="), source_weight=0.25)
    assert penalty(weighed, **fields) == pytest.approx(np.dot(alone, [0.75, 0.25]), rel=1e-4)
    with pytest.raises(tm.InputError, match="from 0 to 1"):
        tm.load(metric.signature.replace("source_weight=", "name="), source_weight=2)


def test_a_source_in_the_language_of_the_reference_is_not_read(metric):
    document = ["Several ships were kept waiting outside the town for most of the morning."]
    both = penalty(metric, references=[REFERENCE], sources=document)
    assert both == penalty(metric, references=[REFERENCE])


def test_a_row_needs_one_of_the_two(metric):
    with pytest.raises(tm.InputError, match="row 1: bleurt needs references or sources"):
        metric.score([GOOD] * 2, references=[REFERENCE, None], sources=[None, None])


def test_the_wrong_language_is_flagged(metric, small_options):
    texts, sources = [GOOD, SOURCES["de"], FRENCH], [SOURCES["de"]] * 3
    english = tm.load("bleurt", lang="de-en", **small_options("bleurt"))
    for own, fields, expected in [
        (metric, {"references": [REFERENCE] * 3}, [False, True, True]),
        (metric, {"sources": sources}, [False, True, False]),
        (english, {"sources": sources}, [False, True, True]),
    ]:
        assert own.score(texts, **fields).flags["wrong_language"].tolist() == expected


@pytest.mark.parametrize(("how", "reduce"), [("max", np.max), ("mean", np.mean)])
def test_several_references(how, reduce, metric, small_options):
    own = tm.load("bleurt", multi_reference=how, **small_options("bleurt"))
    found = own.score(CANDIDATES[:1], references=[[*REFERENCES[:3], ""]]).values
    expected = reduce(metric.pairwise(CANDIDATES[:1], REFERENCES[:3]))
    assert found[0] == pytest.approx(expected, abs=1e-4)


def test_the_explanation_points_into_the_texts(metric):
    shown = metric.explain(GOOD, reference=REFERENCE, source=SOURCES["de"])
    assert all(shown.texts[c.side][c.start : c.stop] == c.text for c in shown.charges)
    assert [c.text for c in shown.charges if c.side == "candidate"][:3] == GOOD.split()[:3]
    whole = penalty(metric, references=[REFERENCE], sources=[SOURCES["de"]])
    assert 0 < sum(charge.cost for charge in shown.charges) <= whole + 1e-5


@pytest.mark.parametrize("earlier", ["bleurt-v1", "sha256:9b248a3be38d2408"])
def test_the_english_checkpoint_is_refused_with_the_upgrade_step(earlier):
    with pytest.raises(tm.InputError, match=r"no longer shipped.*bleurt-v2"):
        tm.load(f"bleurt:checkpoint={earlier}")


@pytest.fixture(scope="module")
def shipped():
    return tm.load("bleurt", dtype="int8")


@pytest.mark.full
def test_one_error_costs_more_than_a_paraphrase(shipped):
    edits = [("was late", "was not late"), ("Friday", "Monday"), ("late", "early")]
    texts = [GOOD, *(REFERENCE.replace(*edit) for edit in edits)]
    good, *wrong = shipped.score(texts, references=[REFERENCE] * 4).values
    assert good > max(wrong)
    charges = shipped.explain(texts[2], reference=REFERENCE).charges
    assert max((c for c in charges if c.side == "candidate"), key=lambda c: c.cost).text == "Monday"


@pytest.mark.full
@pytest.mark.parametrize("language", SOURCES)
def test_quality_is_estimated_from_the_source(language, shipped):
    source = SOURCES[language]
    texts = [GOOD, source, "My sister bakes an apple cake for the whole family every Sunday."]
    good, *wrong = shipped.score(texts, sources=[source] * 3).values
    assert good > 2 * max(wrong)


@pytest.mark.full
def test_it_is_a_reward_without_bounds(shipped):
    paid = Reward("bleurt:dtype=int8")(completions=[REFERENCE, GOOD, ""], reference=[REFERENCE] * 3)
    assert 1 == paid[0] > paid[1] > paid[2] == 0
