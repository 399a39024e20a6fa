import itertools
import random
import re
import sys

import pytest
from nltk.stem.porter import PorterStemmer
from rouge_score.tokenize import tokenize as rouge_tokenize
from sacrebleu.metrics import BLEU, CHRF

from tests.support.samples import LONG, TRICKY_PIECES
from textmetrics.text.segments import sentence_ends
from textmetrics.text.stems import porter_stems
from textmetrics.text.tokenizers.splitters import CHRF_WORDS, ROUGE, SACREBLEU


def sacrebleu_words(name):
    tokenizer = BLEU(tokenize=name).tokenizer
    return lambda text: tokenizer(text.rstrip()).split()


PEERS = {
    **{name: (splitter, sacrebleu_words(name)) for name, splitter in SACREBLEU.items()},
    "chrf": (CHRF_WORDS, CHRF()._remove_punctuation),
    "rouge": (ROUGE["ascii"], lambda text: rouge_tokenize(text, None)),
}


def check(name, texts, threads=1):
    splitter, peer = PEERS[name]
    (ids, offsets, vocabulary), words = splitter.words(texts, threads)
    assert len(set(words)) == vocabulary
    spelled = [words[k] for k in ids.tolist()]
    for text, (start, stop) in zip(texts, itertools.pairwise(offsets), strict=True):
        assert spelled[start:stop] == peer(text), repr(text[:100])


@pytest.mark.parametrize("name", PEERS)
def test_tokens_equal_the_peers(name):
    draw = random.Random(0)
    short = ["".join(signs) for n in range(6) for signs in itertools.product("a1.- ", repeat=n)]
    mixed = ["".join(draw.choices(TRICKY_PIECES, k=30)) for _ in range(1500)]
    check(name, ["", *short, *mixed, LONG, ""], threads=3)


@pytest.mark.full
@pytest.mark.parametrize("name", PEERS)
def test_every_character_is_of_the_peers_kind(name):
    signs = [chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000]
    runs = (signs[start : start + 200] for start in range(0, len(signs), 200))
    check(name, [" ".join(f"1{sign}1 {sign}.{sign}" for sign in run) for run in runs])


def test_stems_equal_nltk():
    suffixes = """s ss sses ies ied eed ed ing y ational tional enci anci izer bli alli entli eli
        ousli ization ation ator alism iveness fulness ousness aliti iviti biliti fulli logi icate
        ative alize iciti ical ful ness al ance ence er ic able ible ant ement ment ent ion sion
        tion ou ism ate iti ous ive ize e ll at bl iz ly""".split()  # noqa: SIM905
    draw = random.Random(0)
    words = ["skies", "dying", "news", "innings", "howe", "succeed", "", *suffixes]
    for _ in range(20_000):
        stem = "".join(draw.choices("aeoyybtllszwxé中😀", k=draw.randint(0, 6)))
        words.append(stem + "".join(draw.choices(suffixes, k=draw.randint(0, 2))))
    assert porter_stems(words) == list(map(PorterStemmer().stem, words))
    assert porter_stems(["was", "cats"], 4) == ["was", "cat"]


_ENDS = re.compile(r"""[.!?…](?=["'”’)\]」』]{0,4}\s)["'”’)\]」』]*|[。！？।؟]["'”’)\]」』]*|\n""")
_TITLES = "mr|mrs|ms|dr|prof|st|jr|sr|vs|gen|sen|rep|gov|lt|col|sgt|capt|mt|fig"
_ABBREVIATION = re.compile(rf"(?i)(?:\b(?:{_TITLES})|\b[^\W\d_])\.$")


def test_sentence_ends_follow_the_rule():
    draw = random.Random(0)
    pieces = [
        *TRICKY_PIECES,
        *'. . . ? …  )"。।؟',
        "Mr",
        "capt",
        "xcapt",
        "U.S",
        " ",
        " ",
        "_",
        "é",
    ]
    for _ in range(5000):
        text = "".join(draw.choices(pieces, k=draw.randint(0, 12)))
        ends = [end.end() for end in _ENDS.finditer(text)]
        expected = [end for end in ends if not _ABBREVIATION.search(text, max(0, end - 6), end)]
        assert sentence_ends(text) == expected
