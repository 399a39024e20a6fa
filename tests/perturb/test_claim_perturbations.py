from collections import Counter

import numpy as np
import pytest

import textmetrics as tm
from textmetrics.perturb.claim_translation import Translator
from textmetrics.perturb.claims import add_noise
from textmetrics.text.perturb import Perturbed, perturb

SOURCE = (
    "On Monday the mayor, Anna Berg, met Omar Haddad in Oslo. They agreed that Berg would pay "
    "$3.5 million for 12 boats. The boats arrive in June."
)


def outcomes(text, kind, **more):
    """Every result over many seeds, with its span in brackets."""
    found = set()
    for seed in range(60):
        (result,) = perturb([text], kind, seed=seed, **more)
        if not result.applied:
            assert result == Perturbed(text)
            found.add(None)
            continue
        ((a, b),) = result.spans
        assert result.applied == (kind,)
        found.add(f"{result.text[:a]}[{result.text[a:b]}]{result.text[b:]}")
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The boat was late.", {"The boat [was not] late.", "The boat [wasn't] late."}),
        ("The boat was not late.", {"The boat [was] late."}),
        ("It isn’t late.", {"It [is] late."}),
        ("it is n't late .", {"it [is] late ."}),
        ("It can sail.", {"It [can not] sail.", "It [can't] sail."}),
        ("It can't sail.", {"It [can] sail."}),
        ("it ca n't sail .", {"it [can] sail ."}),
        ("It cannot sail.", {"It [can] sail."}),
        ("It won't sail.", {"It [will] sail."}),
        ("It will sail.", {"It [will not] sail."}),
        ("It must have sunk.", {"It [must not] have sunk."}),
        ("It was nothing.", {"It [was not] nothing.", "It [wasn't] nothing."}),
        ("It has no sail.", {None}),
        ("Will sailed in May.", {None}),
    ],
)
def test_negation(text, expected):
    assert outcomes(text, "claim_negation") == expected


@pytest.mark.parametrize(
    ("text", "frame", "others"),
    [
        ("She left.", "[{}] left.", "You He We They"),
        ("Ask him.", "Ask [{}].", "me you her us them"),
        ("Thank you.", "Thank [{}].", "me him her us them"),
        ("I took her boat out.", "I took [{}] boat out.", "my your his its our their"),
        (
            "Ann cut herself.",
            "Ann cut [{}].",
            "myself yourself himself itself ourselves yourselves themselves",
        ),
    ],
)
def test_a_pronoun_stays_in_its_class(text, frame, others):
    assert outcomes(text, "pronoun_swap") == set(map(frame.format, others.split()))


def test_what_is_no_pronoun_is_left():
    assert outcomes("The US set out the theme.", "pronoun_swap") == {None}


@pytest.mark.parametrize("tagger", ["none", pytest.param("en_core_web_sm", marks=pytest.mark.full)])
@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("entity_swap", "They met Anna Berg.", {"They met [Omar Haddad].", "They met [Oslo]."}),
        ("number_swap", "They bought 12 boats.", {"They bought [$3.5 million] boats."}),
        ("date_swap", "They met on Monday.", {"They met on [June]."}),
        ("date_swap", "They met in Oslo.", {None}),
    ],
)
def test_swaps_draw_on_the_source(tagger, kind, text, expected):
    if tagger != "none":
        pytest.importorskip(tagger)
    assert outcomes(text, kind, sources=[SOURCE], tagger=tagger) == expected


def test_noise_has_the_published_rates():
    words = [f"w{number}" for number in range(10_000)]
    (result,) = perturb([" ".join(words)], "noise")
    counts = Counter(result.text.split(" "))
    times = Counter(counts[word] for word in words)
    assert 340 < times[0] < 460 and 70 < times[2] < 130 and set(counts) <= set(words)


def test_noise_on_an_exact_sentence():
    found = {perturb(["Boats never sink"], "noise", seed=seed)[0].text for seed in range(900)}
    assert {"never sink", "Boats never", "Boats Boats never sink", "Boats never sink sink"} < found
    assert all(text.count("never") == 1 for text in found)
    assert all("Yes" in perturb(["Yes"], "noise", seed=seed)[0].text for seed in range(100))


def test_noise_keeps_the_error_span():
    claim = Perturbed("a b c d e f g h Omar Haddad's i j isn't k l", ("swap",), ((16, 27),))
    results = [add_noise(claim, np.random.default_rng(seed)) for seed in range(200)]
    for result in filter(None, results):
        assert result.text[slice(*result.spans[0])] == "Omar Haddad" and "isn't" in result.text
    assert len({result.spans for result in results if result}) > 2


def test_back_translation_needs_a_model_and_known_languages(tmp_path):
    for more, message in (
        ({}, "needs a translator"),
        ({"translator": "a/b", "languages": "xx"}, "give some of"),
        ({"translator": str(tmp_path)}, "cannot load"),
    ):
        with pytest.raises(tm.InputError, match=message):
            perturb(["It sank."], "back_translation", **more)
    with pytest.raises(tm.InputError, match="no effect"):
        perturb(["It sank."], "noise", translator="a/b")


def test_a_multilingual_model_is_told_both_languages(tmp_path):
    import torch
    from transformers import M2M100Config, M2M100ForConditionalGeneration, NllbTokenizer

    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", "a", "b"]
    tags = ["eng_Latn", "deu_Latn"]
    vocabulary = {piece: index for index, piece in enumerate(pieces + tags)}
    NllbTokenizer(vocabulary, [], extra_special_tokens=tags).save_pretrained(tmp_path)
    sizes = {"layers": 1, "attention_heads": 1, "ffn_dim": 8}
    shape = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()}
    config = M2M100Config(vocab_size=len(vocabulary), d_model=8, **shape)
    M2M100ForConditionalGeneration(config).save_pretrained(tmp_path)

    translator, asked = Translator(tmp_path, "de"), []
    network = translator._model(str(tmp_path), "de")._network
    generate = network.generate

    def watched(**given):
        first = generate(**given)[0, 1]
        asked.append((int(given["input_ids"][0, 0]), int(first)))
        return torch.tensor([[vocabulary["b"]]])

    network.generate = watched
    assert translator.round_trip(["a"], "de") == ["b"]
    assert asked == [(7, 8), (8, 7)]
    with pytest.raises(tm.InputError, match="does not translate fr"):
        translator.round_trip(["a"], "fr")


@pytest.mark.full
def test_back_translation_through_real_models():
    text = "The tour begins in San Diego on 28 March and will cover 13 US cities."
    models = "google-t5/t5-small,google/flan-t5-base"
    (result,) = perturb([text], "back_translation", translator=models, languages="de")
    assert result.applied == ("back_translation",) and result.text != text
    assert all(fact in result.text for fact in ("The tour", "San Diego", "March", "13"))
