"""θ_I and its baselines against their formulas, written with plain dictionaries."""

import math
import pickle
import random
import re
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import Stemmer
from scipy.spatial.distance import jensenshannon
from scipy.stats import chi2_contingency

import textmetrics as tm
from textmetrics.text.stop_words import ENGLISH

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
WORDS = "the of cats Cat dog running runs river café 42 stone bridge winter fog ship".split()  # noqa: SIM905
FIXTURE = Path(__file__).parents[2] / "text/fixtures/background_v1.safetensors"
stem = Stemmer.Stemmer("english").stemWord


def make_rows(count=24):
    draw = random.Random(1)

    def text(words, sentences):
        runs = (draw.choices(words, k=draw.randint(1, 5)) for _ in range(sentences))
        return " ".join(" ".join([*run, draw.choice(words[2:])]) + "." for run in runs)

    sources = [[text(WORDS[:11], 5) for _ in range(size)] for size in (1, 2, 4)]
    known = [[text(WORDS[6:], 20)], [text(WORDS, 3), text(WORDS[4:], 4)]]
    rows = [(text(WORDS, 2), draw.choice(sources), draw.choice(known)) for _ in range(count)]
    copied = sources[1][0].partition(".")[0] + ". Ship."
    return [*rows, (copied, sources[1], known[0])]


ROWS = make_rows()
SUMMARIES, SOURCES, BACKGROUNDS = zip(*ROWS, strict=True)


def count(texts, stop=frozenset(), n=1):
    found = Counter()
    for words in (re.findall(r"\w+", text.lower()) for text in texts):
        grams = zip(*(words[k:] for k in range(n)), strict=False)
        found.update(tuple(map(stem, gram)) for gram in grams if not set(gram) <= stop)
    return found


def js(left, right):
    words = [*{*left, *right}]
    return jensenshannon([left[w] for w in words], [right[w] for w in words]) ** 2


def check_parts(scores, expected):
    for name in expected[0]:
        actual = scores.values if name == "value" else scores.parts[name]
        np.testing.assert_allclose(actual, [row[name] for row in expected], atol=1e-9, err_msg=name)


def theta(s, d, k, delta, alpha, beta):
    bins = len({*d, *(k or ())}) + 1
    p_s = {w: c / s.total() for w, c in s.items()}
    p_d = {w: (d[w] + delta) / (d.total() + delta * bins) for w in s}
    if k:
        p_k = {w: (k[w] + delta) / (k.total() + delta * bins) for w in s}
    else:
        p_k = {w: 1 / bins if delta else (w in d) / len(d) for w in s}
    red, rel, inf = (sum(p_s[w] * math.log(q[w]) for w in s if q[w]) for q in (p_s, p_d, p_k))
    kl, back = (sum(p_s[w] * math.log(p_s[w] / q[w]) for w in s if q[w]) for q in (p_d, p_k))
    return {
        **{"value": -red + alpha * rel - beta * inf, "kl": -kl, "kl_back": back},
        **{"redundancy": red, "relevance": rel, "informativeness": -inf},
        **{"js": -js(s, d), "js_back": js(s, k or Counter(set(d)))},
    }


def test_the_check_values():
    metric = tm.load("theta_i:unseen=skip")
    update = metric.score(["x y"], sources=[["x x", "y z"]], backgrounds=["x y y z"])
    found = {name: round(part[0], 6) for name, part in update.parts.items()}
    assert round(update.values[0], 6) == 0.693147 == -found["redundancy"]
    assert (found["relevance"], found["informativeness"]) == (-1.039721, 1.039721)
    assert (found["kl"], found["js"]) == (-0.346574, -0.107881)
    assert round(metric.score(["x y"], sources=["x x y z"]).values[0], 6) == 0.752039


def test_the_identities():
    draw = np.random.default_rng(0)
    s, d, k = counts = draw.integers(1, 9, (3, 6))
    summary, source, known = (" ".join(np.repeat(list("uvwxyz"), row)) for row in counts)
    p, metric = s / s.sum(), tm.load("theta_i:unseen=skip,alpha=1.5,beta=0.5")
    scores = metric.score(
        [summary, f"{summary} {summary}"], sources=[source] * 2, backgrounds=[known] * 2
    )
    importance = (d / d.sum()) ** 1.5 / (k / k.sum()) ** 0.5
    q, parts = importance / importance.sum(), scores.parts
    assert scores.values == pytest.approx(-p @ np.log(p / q) + np.log(importance.sum()))
    assert -parts["kl"] == pytest.approx(parts["redundancy"] - parts["relevance"])
    shown = metric.explain(summary, source=source, background=known)
    assert shown.importance == pytest.approx(np.sort(q)[::-1])
    generic = tm.score("theta_i:unseen=skip", [summary, source], sources=[source] * 2)
    assert generic.values == pytest.approx(generic.parts["kl"] + np.log(6))
    assert generic.values[1] == pytest.approx(np.log(6))


@pytest.mark.parametrize("ngram", [1, 2])
@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize("delta", [0, 0.0005])
def test_theta_equals_its_formula(ngram, update, delta):
    metric = tm.load(
        "theta_i", unseen="additive" if delta else "skip", ngram=ngram, alpha=2, beta=0.5
    )
    scores = metric.score(SUMMARIES, sources=SOURCES, backgrounds=BACKGROUNDS if update else None)
    units = ENGLISH if ngram > 1 else frozenset(), ngram
    bags = ([count(texts, *units) for texts in ([s], d, k * update)] for s, d, k in ROWS)
    check_parts(scores, [theta(*row, delta, 2, 0.5) for row in bags])


def features(summary, sources, backgrounds):
    s, d, k = (count(texts, ENGLISH) for texts in ([summary], sources, backgrounds))
    words, bins = [*{*s, *d}], 1.5 * len(d)
    own, theirs = (np.array([bag[w] for w in words]) for bag in (s, d))
    p, q = ((c + 0.0005) / (c.sum() + 0.0005 * bins) for c in (own, theirs))
    held = np.array([sum(w in count([text], ENGLISH) for text in backgrounds) for w in words])
    idf = np.log((len(backgrounds) + 1) / (held + 1)) + 1
    tables = {w: [[d[w], d.total() - d[w]], [k[w], k.total() - k[w]]] for w in d}
    topic = [
        w
        for w, table in tables.items()
        if chi2_contingency(table, False, "log-likelihood")[0] > 10
        and d[w] / d.total() > k[w] / k.total()
    ]
    orders = math.factorial(s.total()) / math.prod(map(math.factorial, s.values()))
    return {
        "value": js(s, d),
        "js_smoothed": (p @ np.log(2 * p / (p + q)) + q @ np.log(2 * q / (p + q))) / 2,
        "kl_summary_source": p @ np.log(p / q),
        "kl_source_summary": q @ np.log(q / p),
        "cosine": (own * idf) @ (theirs * idf) / math.hypot(*own * idf) / math.hypot(*theirs * idf),
        "unigram_log_likelihood": own @ np.log(q),
        "multinomial_log_likelihood": own @ np.log(q) + math.log(orders),
        "topic_density": sum(s[w] for w in topic) / s.total(),
        "topic_coverage": sum(w in s for w in topic) / max(len(topic), 1),
    }


def test_input_similarity_equals_its_formulas(monkeypatch):
    monkeypatch.setattr("textmetrics.metrics.summary.input_similarity._ENTRIES_AT_ONCE", 40)
    scores = tm.score("input_similarity", SUMMARIES, sources=SOURCES, backgrounds=BACKGROUNDS)
    check_parts(scores, [features(*row) for row in ROWS])
    assert scores.parts["topic_coverage"].any()
    alone = tm.score("input_similarity", SUMMARIES, sources=SOURCES)
    assert np.isnan(alone.parts["topic_density"]).all()
    with pytest.raises(tm.InputError, match="needs backgrounds"):
        tm.score("input_similarity:measure=topic_density", SUMMARIES, sources=SOURCES)


@pytest.mark.parametrize("kind", ["theta_i", "input_similarity"])
def test_any_part_can_be_the_value(kind):
    for part in tm.load(kind).parts:
        metric = tm.load(kind, measure=part)
        scores = metric.score(SUMMARIES, sources=SOURCES, backgrounds=BACKGROUNDS)
        assert scores.values.tolist() == scores.parts[part].tolist()
        assert metric.range[0] <= scores.values.min() <= scores.values.max() <= metric.range[1]


def test_icsi_equals_its_formula():
    expected = []
    for summary, sources, _ in ROWS:
        bags = [count([text], ENGLISH, 2) for text in sources]
        held = [sum(gram in bag for bag in bags) for gram in count([summary], ENGLISH, 2)]
        expected.append(sum(number for number in held if number >= min(3, len(sources))))
    assert any(expected)
    assert tm.score("icsi", SUMMARIES, sources=SOURCES).values.tolist() == expected
    assert tm.score("icsi:min_documents=1", ["a b c"], sources=[["a b", "a b c"]]).corpus == 3


def lexrank(summary, sources):
    nodes, own = ([s for t in texts for s in t.split(".")[:-1]] for texts in (sources, [summary]))
    held = Counter(word for node in nodes for word in count([node], ENGLISH))

    def vector(text):
        bag = count([text], ENGLISH)
        raw = {w: c * (math.log((len(nodes) + 1) / (held[w] + 1)) + 1) for w, c in bag.items()}
        return {w: x / math.hypot(*raw.values()) for w, x in raw.items()}

    vectors = list(map(vector, nodes))

    def cosines(text):
        return np.array([sum(x * v.get(w, 0) for w, x in vector(text).items()) for v in vectors])

    graph = nx.from_numpy_array(
        np.array([cosines(node) > 0.1 for node in nodes]), create_using=nx.DiGraph
    )
    p = np.array([*nx.pagerank(graph, tol=1e-14, max_iter=500).values()])
    known = {node.strip().lower(): share for node, share in zip(nodes, p, strict=True)}
    return sum(known.get(text.strip().lower(), (cosines(text) * p).max()) for text in own)


def test_lexrank_equals_pagerank(monkeypatch):
    monkeypatch.setattr("textmetrics.metrics.summary.sentence_topics._COSINES_AT_ONCE", 50)
    scores = tm.score("lexrank", SUMMARIES, sources=SOURCES)
    check_parts(scores, [{"value": lexrank(summary, sources)} for summary, sources, _ in ROWS])
    assert tm.score("lexrank", SOURCES[0][:1], sources=SOURCES[0][:1]).corpus == pytest.approx(1)
    with pytest.raises(tm.InputError, match="row 0: the sources have 5,001 sentences"):
        tm.score("lexrank", ["fog"], sources=["Fog. " * 5001])


def test_edmundson_on_a_worked_example():
    source = (
        "Fog closed the port. Ships waited. Crews slept.\n\nFog lifted. Gulls cried. Ships left."
    )
    summaries = [
        "Crews slept, most notably. Gulls cried.",
        "Fog, perhaps fog. Ships waited.",
        "Zebra",
    ]
    cues = {"bonus_words": ["Most", "notable"], "stigma_words": ["perhaps"]}
    titles = ["The crew", ["Fog", "A ship"], []]
    scores = tm.score(
        "edmundson", summaries, sources=[source] * 3, titles=titles, key_weight=0.5, **cues
    )
    parts = {name: part.tolist() for name, part in scores.parts.items()}
    assert parts == {"cue": [2, -1, 0], "key": [0, 6, 0], "title": [1, 3, 0], "location": [1, 1, 0]}
    assert scores.values.tolist() == [4, 6, 0]
    assert tm.score("edmundson:min_count=1", ["gulls"], sources=[source]).values.tolist() == [1]
    with pytest.raises(tm.InputError, match="single words"):
        tm.load("edmundson", bonus_words=["in short"])


@pytest.mark.parametrize(
    ("kind", "options"),
    [("theta_i", {}), ("theta_i", {"ngram": 2}), ("input_similarity", {"stop_words": "english"})],
)
def test_a_fitted_background_equals_one_in_each_row(kind, options, tmp_path):
    texts = [*BACKGROUNDS[0], "Words that no row has.", "fog fog"]
    background = tm.Background.fit(iter(texts), **options)
    assert sum(tm.Background.fit([text], **options) for text in texts) == background
    background.save(tmp_path / "known")
    metric = tm.load(kind, background=tmp_path / "known", **options)
    expected = tm.score(
        kind, SUMMARIES, sources=SOURCES, backgrounds=[texts] * len(ROWS), **options
    )
    by_value = pickle.loads(pickle.dumps(tm.load(metric.signature, background=background)))
    for twin in (metric, by_value):
        np.testing.assert_equal(twin.score(SUMMARIES, sources=SOURCES).parts, expected.parts)
    other = tm.Background.fit(["other words"], **options)
    for given, cause in (
        (None, "only the hash"),
        (other, "give the original"),
        (texts, "is a list"),
    ):
        with pytest.raises(tm.InputError, match=cause):
            tm.load(metric.signature, background=given)
    with pytest.raises(tm.InputError, match="use_stemmer=False"):
        tm.load(kind, background=background, use_stemmer=False, **options)


def test_the_first_format_of_a_background_still_loads():
    stored = tm.Background.load(FIXTURE)
    assert stored == tm.Background.fit(["Fog, fog and ships.", "Café fog"], use_stemmer=False)


@pytest.mark.parametrize("kind", ["theta_i", "input_similarity", "icsi", "lexrank", "edmundson"])
def test_empty_sources_are_an_error(kind):
    with pytest.raises(tm.InputError, match="row 1: the sources have no word"):
        tm.score(kind, ["grey fog", "grey fog"], sources=["fog", ["", "..."]])


@pytest.mark.parametrize(
    ("spec", "backgrounds", "cause"),
    [
        ("theta_i", [""], "row 0: the backgrounds have no word"),
        ("theta_i", [[]], "row 0: the backgrounds have no word"),
        ("theta_i:setting=update", None, "needs backgrounds"),
        ("theta_i:setting=generic", ["fog"], "takes no field 'backgrounds'"),
        ("theta_i:alpha=-1", None, "alpha"),
        ("theta_i:beta=-1", None, "beta"),
        ("theta_i:unseen=skip,delta=0.1", None, "delta"),
        ("theta_i:measure=js,alpha=2", None, "alpha"),
        ("theta_i:stemmer=snowball-0", None, "PyStemmer"),
    ],
)
def test_bad_settings_are_refused(spec, backgrounds, cause):
    with pytest.raises(tm.InputError, match=cause):
        tm.score(spec, ["fog"], sources=["fog"], backgrounds=backgrounds)


def test_the_explanation_names_what_was_missed(tmp_path):
    metric, source = tm.load("theta_i"), "Ships, ships, a ship in fog, fog."
    shown = metric.explain("Fog in a port", source=source)
    assert shown.score == metric.score(["Fog in a port"], sources=[source]).corpus
    assert (shown.words[:2], shown.missed) == (["ships", "fog"], ["ships"])
    assert re.search(r"ships +0.4285 +missed", str(shown))
    assert "missed" in shown.to_html()
    shown.plot(tmp_path / "words.svg")
    assert (tmp_path / "words.svg").stat().st_size
    known = metric.explain("Fog", source=source, background="ships " * 9 + "in a fog")
    assert known.words[0] == "fog" and known.words[-1] == "ships"
    for other in (source, ""):
        assert "nan" in str(metric.explain("", source=other, background=other))
