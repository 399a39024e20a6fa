"""BLEU, chrF and ROUGE against sacreBLEU and rouge-score."""

import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU, CHRF

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES, TRICKY_PIECES
from textmetrics.compat import evaluate

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
ROUGES = ["rouge1", "rouge2", "rougeL", "rougeLsum"]
TEXT = st.lists(
    st.sampled_from(TRICKY_PIECES) | st.characters(exclude_categories=["Cs"]), max_size=14
).map("".join)
ROWS = st.lists(st.tuples(TEXT, st.lists(TEXT, min_size=1, max_size=3)), min_size=1, max_size=4)
seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)


def repetitive_rows(count=40, longest=150):
    """Few distinct words, so that n-grams repeat, subsequences tie and lines pass 64 words."""
    draw = random.Random(0)

    def text():
        words = ["a", "b", "cats", "cat", "é", "d.", "\n"][: draw.randint(2, 7)]
        return " ".join(draw.choices(words, k=draw.choice([0, 1, 2, 3, 9, 30, 64, 65, longest])))

    return [(text(), [text() for _ in range(draw.randint(1, 3))]) for _ in range(count)]


SAMPLES = [(c, [r]) for c, r in zip(CANDIDATES, REFERENCES, strict=True)] + repetitive_rows()


def without_gaps(references):
    return [text for text in references if text.strip()] or [""]


def check_sacrebleu(metric, for_rows, for_corpus, rows):
    candidates, references = zip(*rows, strict=True)
    scores = metric.score(candidates, references=references)
    references = list(map(without_gaps, references))
    expected = list(map(for_rows.sentence_score, candidates, references))
    close(scores.values, [each.score for each in expected])
    streams = [[row[k] if k < len(row) else None for row in references] for k in range(3)]
    close(scores.corpus, for_corpus.corpus_score(candidates, streams).score)
    return scores, expected


def check_bleu(rows, **options):
    peers = (BLEU(**{"effective_order": on, "force": True} | options) for on in (True, False))
    scores, expected = check_sacrebleu(
        tm.load("bleu", **{"tokenize": "13a"} | options), *peers, rows
    )
    *precisions, penalty = scores.parts.values()
    close(np.transpose(precisions), [each.precisions for each in expected])
    close(penalty, [each.bp for each in expected])


def check_chrf(rows, **options):
    check_sacrebleu(tm.load("chrf:unicode=raw", **options), CHRF(**options), CHRF(**options), rows)


def check_rouge(rows, use_stemmer):
    candidates, references = zip(*rows, strict=True)
    options = {"tokenize": "ascii", "use_stemmer": use_stemmer}
    together = tm.load(ROUGES, **options).score(candidates, references=references)
    peer = RougeScorer(ROUGES, use_stemmer=use_stemmer)
    expected = [peer.score_multi(without_gaps(texts), candidate) for candidate, texts in rows]
    for kind, scores in together.items():
        close(np.transpose([*scores.parts.values()]), [each[kind] for each in expected])
        alone = tm.score(kind, candidates, references=references, **options)
        assert alone.values.tolist() == scores.values.tolist() == scores.parts["f1"].tolist()


@pytest.mark.parametrize(
    "options",
    [
        *({"max_ngram_order": order} for order in (1, 2, 3, 4, 9)),
        *({"smooth_method": method} for method in ("none", "floor", "add-k")),
        {"smooth_method": "floor", "smooth_value": 0},
        {"smooth_method": "add-k", "smooth_value": 0.5, "effective_order": False},
        {"effective_order": True, "lowercase": True},
        {"effective_order": False},
    ],
    ids=str,
)
def test_bleu_equals_sacrebleu(options):
    check_bleu(SAMPLES, **options)


@pytest.mark.parametrize("tokenize", ["13a", "intl", "zh", "char", "none"])
@seeded
@given(rows=ROWS, lowercase=st.booleans())
def test_bleu_equals_sacrebleu_on_any_text(tokenize, rows, lowercase):
    check_bleu(rows, tokenize=tokenize, lowercase=lowercase)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"word_order": 2},
        {"whitespace": True, "lowercase": True, "beta": 1},
        {"eps_smoothing": True, "word_order": 1, "char_order": 3},
        {"char_order": 0, "word_order": 2, "beta": 0},
    ],
    ids=str,
)
def test_chrf_equals_sacrebleu(options):
    check_chrf(SAMPLES, **options)
    seeded(given(ROWS)(lambda rows: check_chrf(rows, **options)))()


@pytest.mark.parametrize("use_stemmer", [False, True])
def test_rouge_equals_rouge_score(use_stemmer):
    check_rouge(SAMPLES, use_stemmer)
    seeded(given(ROWS)(lambda rows: check_rouge(rows, use_stemmer)))()


@pytest.mark.parametrize("spec", ["bleu", "chrf:word_order=2", *ROUGES, "meteor:synonyms=none"])
def test_threads_and_shards_change_nothing(spec):
    candidates, references = zip(*repetitive_rows(300, 400), strict=True)
    metric = tm.load(spec, threads=1)
    whole = metric.score(candidates, references=references)
    threaded = tm.load(spec, threads=4).score(candidates, references=references)
    assert threaded.values.tolist() == whole.values.tolist()
    shards = [metric.score(candidates[k::3], references=references[k::3]) for k in range(3)]
    close(metric.corpus_from(sum(shard.totals for shard in shards)), whole.corpus)
    stacked = np.array([shard.totals for shard in shards])
    close(metric.corpus_of_each(stacked), [shard.corpus for shard in shards])


def test_rouge_warns_of_text_that_it_drops_and_has_a_cure():
    rows = {"references": ["кошка спит", "猫在睡觉", ["a cat", "кот"], "STRASSE ４", "..."]}
    candidates = ["Кошка ест", "猫在吃。", "a cat", "Straße 4", "!"]
    with pytest.warns(tm.TextmetricsWarning, match="3 of 5 rows .* tokenize=auto"):
        scores = tm.score("rouge1:tokenize=ascii", candidates, **rows)
    assert scores.flags["non_latin"].tolist() == [True, True, True, False, False]
    with pytest.warns(tm.TextmetricsWarning, match="tokenize=auto"):
        tm.load("rougeL:tokenize=ascii").pairwise(["кот"], ["кот"])
    for spec in ("rouge1", "rouge1:tokenize=unicode"):
        scores = tm.score(spec, candidates, **rows)
        close(scores.values, [1 / 2, 4 / 7, 1, 1, 0])
        assert not scores.flags["non_latin"].any()


def test_rouge_options():
    row = {"references": [["a b c d", "a x"]]}
    close(tm.score("rouge1:measure=recall,multi_reference=mean", ["a b c"], **row).values, [5 / 8])
    close(tm.score("rouge1:measure=precision", ["a b c"], **row).values, [1])
    swapped = {"references": ["Cats sleep. Dogs bark."]}
    both = tm.load(["rougeLsum:sentences=lines", "rougeLsum:sentences=rule,name=rule", "rougeL"])
    results = both.score(["Dogs bark. Cats sleep."], **swapped)
    close([scores.corpus for scores in results.values()], [0.5, 1, 0.5])


@pytest.mark.parametrize(("kind", "words"), [("rougeL", 600_000), ("rougeLsum", 50_000)])
def test_a_table_that_is_too_large_is_refused(kind, words):
    with pytest.raises(tm.InputError, match=f"row 1: {kind} cannot compare {words:,} words"):
        tm.score(kind, ["a", "a " * words], references=["a", "b " * words])


@pytest.mark.parametrize(
    "spec",
    [
        "bleu:smooth_value=0.1",
        "bleu:smooth_method=floor,smooth_value=2",
        "bleu:tokenize=flores200",
        "bleu:max_ngram_order=0",
        "bleu:effective_order=maybe",
        "chrf:char_order=0",
        "chrf:beta=1e200",
        "chrf:char_order=0,word_order=1,whitespace=true",
        "rouge1:sentences=rule",
        "meteor:alpha=2",
    ],
)
def test_options_that_cannot_take_effect_are_refused(spec):
    with pytest.raises(tm.InputError, match=spec.rpartition("=")[0].split(",")[-1].split(":")[-1]):
        tm.load(spec)


def test_evaluate_rouge_gives_four_kinds():
    module, peer = evaluate.load("rouge"), RougeScorer(ROUGES, use_stemmer=True)
    expected = list(map(peer.score, REFERENCES, CANDIDATES))
    rows = {"predictions": CANDIDATES, "references": REFERENCES, "use_stemmer": True}
    each, means = module.compute(**rows, use_aggregator=False), module.compute(**rows)
    assert list(each) == list(means) == ROUGES
    for kind in ROUGES:
        close(each[kind], [row[kind].fmeasure for row in expected])
        close(means[kind], np.mean(each[kind]))
    module.add(prediction="a b", reference=["a c", "a b"])
    assert module.compute(rouge_types=["rouge2"], tokenizer=None) == {"rouge2": 1.0}
    for keywords in ({"rouge_types": ["bleu"]}, {"tokenizer": str.split}):
        with pytest.raises(tm.InputError, match=next(iter(keywords))):
            module.compute(**rows, **keywords)


def test_counting_loads_neither_torch_nor_numba():
    script = """import sys, textmetrics as tm
kinds = "bleu chrf rouge1 rougeLsum meteor theta_i input_similarity icsi lexrank edmundson".split()
tm.load(kinds).score(["a cat"], references=["a cat"], sources=["a cat"])
assert not {"torch", "numba", "transformers", "nltk"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)
