"""Paraphrases and one-word errors, as (reference, candidate, quality).

The files in `meanings/` are model-written. A line has three wordings of one meaning. In a slot such
as [closed/shut/*opened], a starred filler changes the meaning and the others keep it. In
`answers.txt` the first wording is a bare answer. The writers were told to avoid the kinds of error
that `benchmarks.metrics.trained` leaves out of training; docs/results/trained.md counts the slips.
"""

import random
import re
from pathlib import Path

from benchmarks.training.answers import BARE, RIGHT, WRONG

SYNONYM, PARAPHRASE, ONE_ERROR, REWORDED_ERROR, UNRELATED = 0.9, 0.72, 0.17, 0.13, 0.02
SLOT = re.compile(r"\[(.*?)\]")


class Wording:
    def __init__(self, text):
        self._text = text
        slots = [slot.split("/") for slot in SLOT.findall(text)]
        self._right = [[word for word in own if word[0] != "*"] for own in slots]
        self._wrong = [
            (at, word[1:]) for at, own in enumerate(slots) for word in own if word[0] == "*"
        ]

    def right(self, draw):
        return [draw.choice(own) for own in self._right]

    def spoiled(self, fillers, draw):
        at, word = draw.choice(self._wrong)
        return [*fillers[:at], word, *fillers[at + 1 :]]

    def varied(self, fillers, draw):
        """With a synonym in one slot, if any has one."""
        options = [
            [*fillers[:at], word, *fillers[at + 1 :]]
            for at, own in enumerate(self._right)
            for word in own
            if fillers[at] in own and word != fillers[at]
        ]
        return draw.choice(options or [fillers])

    def text(self, fillers):
        words = iter(fillers)
        return SLOT.sub(lambda _: next(words), self._text)


def lines(held, answers=False):
    """A twelfth of the lines is held out."""
    for path in sorted(Path(__file__).with_suffix("").glob("*.txt")):
        if (path.stem == "answers") != answers:
            continue
        for line in path.read_text("utf-8").splitlines():
            if (random.Random(line).random() < 1 / 12) == held:
                yield [Wording(text) for text in line.split(" | ")]


def _sentences(own, others, draw):
    right = own.right(draw)
    reference, wrong = own.text(right), own.spoiled(right, draw)
    yield reference, own.text(own.varied(right, draw)), SYNONYM
    yield reference, own.text(wrong), ONE_ERROR
    for other in others:
        fillers = other.right(draw)
        yield reference, other.text(fillers), PARAPHRASE
    yield reference, other.text(other.spoiled(fillers, draw)), REWORDED_ERROR
    # Also the other way round, so that a word by itself does not tell which text is wrong.
    if draw.random() < 0.3:
        yield own.text(wrong), own.text(own.varied(wrong, draw)), SYNONYM
        yield own.text(wrong), reference, ONE_ERROR


def _answers(bare, sentences, draw):
    right = bare.right(draw)
    reference = bare.text(right)
    yield reference, bare.text(bare.varied(right, draw)), BARE - 0.05
    yield reference, bare.text(bare.spoiled(right, draw)), WRONG
    for own in sentences:
        fillers = own.right(draw)
        yield reference, own.text(fillers), RIGHT - 0.04
        yield reference, own.text(own.spoiled(fillers, draw)), WRONG


def rated(draw, held=False):
    rows, before = [], None
    for wordings in lines(held):
        if before:  # an unrelated text, which is nearly always in the same language
            pair = (own.text(own.right(draw)) for own in map(draw.choice, (wordings, before)))
            rows.append((*pair, UNRELATED))
        before = wordings
        for own in wordings:
            rows += _sentences(own, [w for w in draw.sample(wordings, 3) if w is not own], draw)
    for bare, *sentences in [*lines(held, answers=True)] * 3:
        rows += _answers(bare, sentences, draw)
    return [row for row in rows if row[0] != row[1]]
