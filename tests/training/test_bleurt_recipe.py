import json

import numpy as np
import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import textmetrics as tm
from tests.support.samples import REFERENCES
from tests.support.small.rated import ALONE, rated_rows
from textmetrics.embedders.checkpoint import Checkpoint
from textmetrics.nn import pair_regressor
from textmetrics.training import train
from textmetrics.training.examples.rewriters import Filler, RoundTrip
from textmetrics.training.examples.synthetic_pairs import (
    drop_words,
    load_teachers,
    mask_words,
    synthesise,
)
from textmetrics.training.recipes import bleurt


@pytest.fixture
def quick(tiny_model):
    shape = {"recipe": "small", "encoder": tiny_model("bert"), "tuned_layers": 1}
    return shape | {"steps": 2, "checks": 1}


def test_tuning_learns_what_the_frozen_encoder_misses(tiny_model, tmp_path):
    def rows(count, seed):
        """Good if both texts name the same place. A constant guess is off by 10."""
        places = np.random.default_rng(seed).choice(["river", "school"], (count, 2)).tolist()
        return [
            {"reference": f"the {a} {i % 7}", "candidate": f"a {b}", "human": 50 + 20 * (a == b)}
            for i, (a, b) in enumerate(places)
        ]

    unseen, errors = rows(40, 1), []
    for name, more in (("frozen", {"tuned_layers": 0, "steps": 1}), ("tuned", {"steps": 60})):
        settings = {"encoder": tiny_model("bert"), "synthetic": 0, "encoder_rate": 0.005, **more}
        folder = train(
            "bleurt", rows(100, 0), tmp_path / name, recipe="small", dtype="float32", **settings
        )
        scores = tm.load("bleurt", checkpoint=folder).score(
            [row["candidate"] for row in unseen], references=[row["reference"] for row in unseen]
        )
        errors.append(np.abs(scores.values - [row["human"] for row in unseen]).mean())
    assert errors[1] < min(3, 0.75 * errors[0])


def test_both_stages_run_from_the_command_line(tiny_model, cli, tmp_path):
    data, sentences = tmp_path / "rated.jsonl", tmp_path / "sentences.txt"
    data.write_text("".join(json.dumps(row) + "\n" for row in rated_rows(20)))
    sentences.write_text("\n".join(REFERENCES[:5]))
    settings = [f"--set={key}={value}" for key, value in {"sentences": sentences, **ALONE}.items()]
    command = ["train", "bleurt", data, "--human", "quality", "--encoder", tiny_model("bert")]
    result = cli(*command, "--out", tmp_path / "out", "--recipe=small", *settings)
    assert result.status == 0, result.err
    card = (tmp_path / "out/card.md").read_text()
    assert "Pre-training: 18 examples" in card and "`rouge1.recall`" in card
    result = cli("score", data, "-m", f"bleurt:checkpoint={tmp_path / 'out'}")
    assert len({json.loads(line)["bleurt"] for line in result.out.splitlines()}) == 20


def test_pretraining_reaches_the_checkpoint_and_a_stopped_run_resumes(quick, tmp_path, monkeypatch):
    def run(name, **settings):
        return Checkpoint.load(
            train("bleurt", rated_rows(24), tmp_path / name, **quick, **settings)
        )

    def stop(*_):
        raise KeyboardInterrupt

    whole = run("whole", synthetic=24, **ALONE)
    plain = run("plain", synthetic=0)
    assert all((whole.arrays[k] != a).any() for k, a in plain.arrays.items() if k.endswith(".up"))
    with monkeypatch.context() as patch:
        patch.setattr(bleurt, "ratings_of", stop)
        with pytest.raises(KeyboardInterrupt):
            run("stopped", synthetic=24, **ALONE)
    monkeypatch.setattr(bleurt, "synthesise", stop)
    assert run("stopped", synthetic=24, **ALONE).hash == whole.hash


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"synthetic": 0, "signals": "bleu"}, "signals is for pre-training"),
        ({"synthetic_epochs": 0}, "synthetic=0"),
        ({"translators": "one"}, "comma"),
        ({"signals": " "}, "names no metric"),
        ({"signals": "blue"}, "did you mean 'bleu'"),
        ({**ALONE, "synthetic": 3}, "too few"),
    ],
)
def test_bad_settings_are_refused(settings, message, quick, tmp_path):
    with pytest.raises(tm.InputError, match=message):
        train("bleurt", rated_rows(24), tmp_path, **quick, **settings)


@pytest.mark.parametrize("noise", [0.1, 2, 8])
def test_the_head_starts_at_the_ridge_with_the_least_left_out_error(noise):
    random = np.random.default_rng(0)
    x = random.normal(size=(30, 12))
    y = x @ random.normal(size=(12, 1)) + noise * random.normal(size=(30, 1))
    z = (x - x.mean(0)) / x.std(0, ddof=1)

    def predict(rows, penalty):
        a, b = z[rows] - z[rows].mean(0), y[rows] - y[rows].mean(0)
        weights = np.linalg.solve(a.T @ a + 12 * penalty * np.eye(12), a.T @ b)
        return (z - z[rows].mean(0)) @ weights + y[rows].mean(0)

    def left_out(penalty):
        return sum((predict(np.arange(30) != i, penalty) - y)[i, 0] ** 2 for i in range(30))

    head, pooled = pair_regressor.PairRegressor(4), torch.tensor(x).float()
    head.start_from(pooled, torch.tensor(y).float())
    expected = predict(slice(None), min(pair_regressor._PENALTIES, key=left_out))
    np.testing.assert_allclose(head(pooled).detach(), expected, atol=1e-3)


def test_a_dead_coordinate_gets_no_huge_gradient():
    x = torch.tensor(np.random.default_rng(0).normal(size=(20, 6)) * [1, 1, 1, 1, 1, 1e-33]).float()
    head = pair_regressor.PairRegressor(2)
    head.start_from(x, x[:, :1])
    head(x.requires_grad_()).sum().backward()
    assert x.grad.abs().max() < 10


def test_masking_and_dropping_keep_the_other_words_in_order():
    random = np.random.default_rng(0)
    for size in [*range(1, 60)] * 3:
        words = list(map(str, range(size)))
        masked = mask_words(words, random)
        assert 1 <= masked.count(None) <= min(15, (size + 1) // 2)
        assert all(new in (None, old) for new, old in zip(masked, words, strict=True))
        kept = list(map(int, drop_words(" ".join(words), random).split()))
        assert kept == sorted(set(kept)) and 1 <= len(kept) < max(size, 2)


def test_signals_are_the_metrics_of_the_copy_against_the_original():
    made = synthesise(REFERENCES, load_teachers("rouge1", 1), None, [], np.random.default_rng(0))
    scores = tm.load("rouge1").score(made.copies, references=REFERENCES)
    assert made.signals == {f"rouge1.{k}": part.tolist() for k, part in scores.parts.items()}
    assert scores.values.mean() < 0.9


@pytest.mark.full
def test_back_translation_and_its_likelihoods(tiny_model):
    folder, random = tiny_model("bart"), np.random.default_rng(0)
    translator = RoundTrip(folder, "cpu")
    model, tokenizer = (c.from_pretrained(folder) for c in (AutoModelForSeq2SeqLM, AutoTokenizer))
    texts, targets = REFERENCES[:3], REFERENCES[3:6]
    expected = [
        -model(**tokenizer(text, text_target=target, return_tensors="pt")).loss.item()
        for text, target in zip(texts, targets, strict=True)
    ]
    np.testing.assert_allclose(translator.likelihood(texts, targets), expected, atol=1e-4)
    made = synthesise(REFERENCES, load_teachers("chrf", 1), None, [translator] * 2, random)
    assert set(made.signals["back_translated"]) == {0, 1}
    assert max(made.signals["likelihood.copy"] + made.signals["likelihood.original"]) < 0
    with pytest.raises(tm.InputError, match="filler=none"):
        Filler(tiny_model("bert"), "cpu")


@pytest.mark.full
def test_a_masked_language_model_fills_the_gaps():
    filler = Filler(bleurt.RECIPES["small"].filler, "cpu")
    sentences = [["See", "you", "on", None, "morning."], ["[MASK]", None, "Cats", None]]
    first, second = filler.fill(sentences, np.random.default_rng(0))
    assert first[:3] + first[4:] == ["See", "you", "on", "morning."] and first[3].endswith("day")
    assert second[::2] == ["[MASK]", "Cats"] and len(second) == 4
