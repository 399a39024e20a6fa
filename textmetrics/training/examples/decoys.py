"""Wrong responses that keep to the topic, so that a metric cannot go by the topic alone."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from textmetrics.perturb.frame import in_drawn_order, pick
from textmetrics.training.examples.negatives import Negatives

_ODDS = {"other_turn": 3, "same_words": 3, "splice": 3, "echo": 1.5, "repeat": 1.5}
_BEST_HITS = 50
_LONGEST_REPEAT = 10
_ECHO_WORDS = 6, 14


class Decoys:
    """Each kind takes an exchange and gives a text, or None if it cannot make one.

    ``turns`` is the length of a context, and ``negatives`` draws on the dialogues' responses.
    """

    def __init__(self, dialogues: Sequence[tuple[str, ...]], turns: int, negatives: Negatives):
        self._negatives = negatives
        self._places = {
            (dialogue[max(0, at - turns) : at], dialogue[at]): (dialogue, at)
            for dialogue in dialogues
            for at in range(1, len(dialogue))
        }

    def draw(self, context: tuple[str, ...], true: str, random: np.random.Generator) -> str:
        made = (
            getattr(self, kind)(context, true, random) for kind in in_drawn_order(_ODDS, random)
        )
        return next(text for text in made if text and text != true)

    def other_turn(
        self, context: tuple[str, ...], true: str, random: np.random.Generator
    ) -> str | None:
        """From elsewhere in the dialogue. The very next turn often fits, and is left out."""
        dialogue, at = self._places[context, true]
        others = dialogue[: at - len(context)] + dialogue[at + 2 :]
        return pick(random, others) if others else None

    def same_words(
        self, context: tuple[str, ...], true: str, random: np.random.Generator
    ) -> str | None:
        """From another dialogue: one of the responses that BM25 finds best for the context."""
        dialogue, _ = self._places[context, true]
        hits = self._negatives.best_hits(" ".join(context), _BEST_HITS + len(dialogue))
        others = [text for text in hits if text not in dialogue][:_BEST_HITS]
        return pick(random, others) if others else None

    def splice(self, context: tuple[str, ...], true: str, random: np.random.Generator) -> str:
        """The start of the true response and the end of another, or the other way round."""
        own, other = true.split(), pick(random, self._negatives.responses).split()
        cut, join = random.integers(1, max(2, len(own))), random.integers(len(other))
        words = own[:cut] + other[join:] if random.random() < 0.5 else other[: join + 1] + own[cut:]
        return " ".join(words)

    def echo(self, context: tuple[str, ...], true: str, random: np.random.Generator) -> str:
        """A turn of the context, or a stretch of one."""
        words, length = pick(random, context).split(), random.integers(*_ECHO_WORDS)
        if len(words) > length and random.random() < 0.5:
            words = words[random.integers(len(words) - length + 1) :][:length]
        return " ".join(words)

    def repeat(self, context: tuple[str, ...], true: str, random: np.random.Generator) -> str:
        """The true response, with a stretch of it said two or three times."""
        words = true.split()
        length = random.integers(min(2, len(words)), min(len(words), _LONGEST_REPEAT) + 1)
        stop = random.integers(length, len(words) + 1)
        again = words[stop - length : stop] * random.integers(1, 3)
        return " ".join(words[:stop] + again + words[stop:])
