"""Long texts are read to their ends, and blanks do not pay."""

import random

import numpy as np
import pytest
from sacrebleu import corpus_bleu

import textmetrics as tm
from tests.support.samples import CANDIDATES, LONG, MINILM, REFERENCES
from textmetrics.encoders.source import open_source
from textmetrics.encoders.windows import Tokenized, aligned_parts, crossed_parts
from textmetrics.evaluation import compare, correlate
from textmetrics.rewards import Reward

pytestmark = pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
FAST = "moverscore:preset=fast"


def sentences(count, seed, words=None):
    draw, words = random.Random(seed), words or LONG.replace(".", "").split()
    return [" ".join(draw.choices(words, k=draw.randint(5, 25))) + "." for _ in range(count)]


@pytest.fixture(scope="module")
def tokenized():
    tokenizer = open_source(MINILM).tokenizer
    return lambda text: Tokenized(tokenizer, text, 10_000)


@pytest.mark.parametrize("cut", [aligned_parts, crossed_parts])
@pytest.mark.parametrize("seed", range(20))
def test_parts_fit_and_cover_both_texts(tokenized, cut, seed):
    draw = random.Random(seed)
    texts = [
        " ".join(sentences(draw.choice([1, 3, 40]), seed + k)) for k in (0, draw.randint(0, 1))
    ]
    first, second = (tokenized(text.replace(".", draw.choice([".", ""]))) for text in texts)
    parts = list(cut(first, second, room := draw.choice([8, 60, 200])))
    assert all(a[1] - a[0] + b[1] - b[0] <= room for a, b in parts)
    for side, text in enumerate((first, second)):
        spans = dict.fromkeys(part[side] for part in parts)
        assert "".join(text.text[slice(*text.characters(span))] for span in spans) == text.text


def test_aligned_parts_follow_a_text_that_skips_sentences(tokenized):
    whole = sentences(60, 0)
    first, second = tokenized(" ".join(whole)), tokenized(" ".join(whole[:10] + whole[25:50]))
    parts = list(aligned_parts(first, second, 200))
    assert all(second.part(b) in first.part(a) for a, b in parts)
    assert len(parts) > 5


@pytest.mark.parametrize(
    "spec",
    [
        FAST,
        f"bertscore:encoder={MINILM},layers=2",
        *(
            pytest.param(f"{kind}:dtype=int8", marks=pytest.mark.full)
            for kind in ("moverscore", "bleurt")
        ),
    ],
)
def test_a_wrong_or_missing_tail_costs(spec):
    text, junk = (
        sentences(180 if spec == FAST else 100, 0),
        sentences(60, 1, ["zebra", "quartz", "of", "hums"]),
    )
    candidates = [" ".join(part) for part in (text, text[:-60] + junk, text[:-60])]
    same, wrong, missing = tm.score(spec, candidates, references=candidates[:1] * 3).values
    assert max(wrong, missing) < same - 0.05


def test_the_limit_is_above_8192_tokens_and_is_refused_at_once(monkeypatch):
    assert tm.score(FAST, ["fog " * 8192], references=["fog"]).values[0] > 0.9
    metric = tm.load("moverscore", encoder=MINILM, layers=1)
    monkeypatch.setattr(metric.reader.encoder, "encode", None)
    with pytest.raises(tm.InputError, match=r"row 9000: .* more than 10,000 tokens"):
        metric.score([*["fog is here"] * 9000, "fog " * 10_000], references=["fog"] * 9001)


def test_a_reward_pays_nothing_for_what_it_cannot_read():
    reward = Reward(FAST, guards=False)
    assert reward(None, ["fog " * 100, "fog " * 20_000], reference=["fog"] * 2) == pytest.approx(
        [1, 0]
    )


def test_a_wordy_system_gains_nothing_in_bleu_by_blanks():
    wordy = [f"{text} {CANDIDATES[0]}" for text in REFERENCES[:6]] + ["no " * 9] * 2
    blanked = [*wordy[:6], "", ""]
    assert corpus_bleu(blanked, [REFERENCES]).score > corpus_bleu(wordy, [REFERENCES]).score
    whole, gamed = (tm.score("bleu", t, references=REFERENCES).corpus for t in (wordy, blanked))
    assert gamed < whole == pytest.approx(corpus_bleu(wordy, [REFERENCES]).score)


@pytest.mark.parametrize("spec", ["wmd", f"smd:encoder={MINILM}"])
def test_blanks_rank_last_among_distances(spec):
    systems = {"honest": CANDIDATES[::-1], "silent": [REFERENCES[0], *[""] * 7]}
    assert compare(systems, spec, references=REFERENCES).standings[0].system == "honest"
    samples = ["", *CANDIDATES[:3]]
    risks = tm.load(spec).pairwise(samples, samples).mean(axis=1)
    assert np.isfinite(risks).all() and risks.argmax() == 0


@pytest.mark.parametrize("spec", ["bleu", "chrf"])
def test_a_system_has_one_score(spec):
    draw = random.Random(0)
    rows = [
        {"system": system, "doc_id": item, "references": [text], "human": draw.random()}
        | {"candidate": " ".join(text.split()[: draw.randint(2, 12)])}
        for system in "abcde"
        for item, text in enumerate(REFERENCES)
    ]
    ranked = {each.system: each.value for each in compare(rows, spec, resamples=0).standings}
    people = [np.mean([row["human"] for row in rows if row["system"] == name]) for name in ranked]
    (figure,) = correlate(rows, spec, levels="system", statistics="pearson", resamples=0).figures
    assert figure.value == pytest.approx(np.corrcoef([*ranked.values()], people)[0, 1])
