import functools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from tests.support.samples import CANDIDATES, LONG, MINILM
from textmetrics.encoders.source import open_source
from textmetrics.text.segments import has_words, sentence_ends

ROBERTA = "FacebookAI/roberta-base"
DEBERTA = "cross-encoder/nli-deberta-v3-base"
source = functools.cache(open_source)


def ids_of(name, texts, max_tokens=512):
    return [ids.tolist() for ids in source(name).tokenizer.tokenize(texts, max_tokens)[0]]


@pytest.mark.parametrize("name", [MINILM, ROBERTA, DEBERTA, "google-t5/t5-small"])
@pytest.mark.parametrize("limit", [8, 512])
def test_ids_match_transformers(name, limit):
    texts = [*CANDIDATES, LONG * 40]
    spaced = [" " * (name == ROBERTA) + text.strip() for text in texts]
    found = AutoTokenizer.from_pretrained(name)(spaced, truncation=True, max_length=limit)
    assert ids_of(name, texts, limit) == found["input_ids"]


def test_roberta_gets_its_leading_space():
    assert ids_of(ROBERTA, ["Hello world", " "]) == [[0, 20920, 232, 2], [0, 2]]


@pytest.mark.parametrize("name", [MINILM, ROBERTA])
@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.sampled_from([*"  \n\ta1.'中\u0301\xa0", "'s", "<mask>", "[SEP]"])
        | st.characters(codec="utf-8")
    )
)
def test_tokenising_word_by_word_changes_nothing(name, parts):
    tokenizer, text = source(name).tokenizer, "".join(parts)
    assert tokenizer._by_word
    assert tokenizer.split([text]) == tokenizer._encode([text.strip()])


@pytest.mark.parametrize("name", [MINILM, "google-bert/bert-base-cased"])
def test_native_word_piece_matches_the_full_tokenizer(name):
    rng, tokenizer = random.Random(0), source(name).tokenizer
    parts = [
        *map(chr, range(128)),
        *map(chr, range(0x200E, 0x202A)),
        *LONG.split(),
        "[SEP]",
        "[sep]",
        "##",
        "a" * 50,
        "Zq" * 25,
        *"    ",
    ]
    texts = ["".join(rng.choices(parts, k=rng.randrange(9))).strip() for _ in range(5000)]
    texts += ["a" * 100, "a" * 101]
    assert sum(ids is not None for ids in tokenizer._ascii.split(texts)) > 2000
    assert tokenizer.split(texts) == tokenizer._encode(texts)


@pytest.mark.parametrize("name", [MINILM, ROBERTA, DEBERTA])
def test_word_starts_punctuation_and_stop_words(name):
    tokenizer, text = source(name).tokenizer, "The (zxqvbly) cat, flurbish-blorpish."
    ids, _ = tokenizer.tokenize([text], 99)
    words = ~(
        tokenizer.is_frame(ids) | tokenizer.is_punctuation(ids) | tokenizer.continues_word(ids)
    )
    labels = tokenizer.spell(text, ids[0], [[t] for t in words.nonzero()[0]])
    assert [label[0] for label in labels] == list("Tzcfb")
    assert tokenizer.is_among(ids, {"the", "ly", "ish"}).nonzero()[0].tolist() == [1]


def test_has_words():
    assert not any(map(has_words, ["", " \n", "...", "…—«»。", "_ + $", "\ufffd\u200b"]))
    assert all(map(has_words, ["a", "7", "中", "👍", "--x--"]))


def test_sentence_ends():
    text = 'Dr. J. Lee paid 3.50. "Why?" she asked . no idea\n好。ok'
    starts = [text[end:].split()[0] for end in sentence_ends(text)]
    assert starts == ['"Why?"', "she", "no", "好。ok", "ok"]
