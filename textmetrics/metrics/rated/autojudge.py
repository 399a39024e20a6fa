"""AutoJudge (Deriu and Cieliebak, 2019): a learned rating of a system that talks to itself."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from textmetrics.contract.scores import Scores
from textmetrics.core.columns import as_text, nested_column
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.options import as_integer
from textmetrics.metrics.rated.adem import Adem
from textmetrics.text.segments import has_words

Reply = Callable[[list[str]], str]
Openings = Iterable[str | Sequence[str]]
MOST_TURNS = 1000


def self_talk(reply: Reply, openings: Openings, *, turns: int = 10) -> list[dict[str, Any]]:
    """Let a system answer itself ``turns`` times after each opening, a text or a list of turns.

    ``reply`` takes the turns so far and returns the next. The result has a row for each reply, with
    ``dialogue`` and ``turn`` (both from 0), ``context`` and ``candidate``, ready to be rated.
    """
    if not callable(reply):
        raise InputError(
            f"reply is a {type(reply).__name__}; give a function from a list of turns to the next"
        )
    count = as_integer(turns)
    if count is None or not 1 <= count <= MOST_TURNS:
        raise InputError(f"turns={turns!r} is not valid; give a number from 1 to {MOST_TURNS}")
    histories = [list(opening) for opening in nested_column(openings, "openings")]
    for dialogue, history in enumerate(histories):
        if not any(map(has_words, history)):
            raise RowError(dialogue, "the opening has no word; give a turn to reply to")
    rows = []
    for dialogue, history in enumerate(histories):
        for turn in range(count):
            # A copy, since a chat function may well append to what it is given.
            text = as_text(reply(list(history)), f"the replies (turn {turn})", dialogue)
            rows.append({"dialogue": dialogue, "turn": turn, "context": history, "candidate": text})
            history = [*history, text]
    return rows


class AutoJudge(Adem):
    """A response's rating from its context alone, as in self-talk; train it on your ratings."""

    kind = "autojudge"
    needs = ("contexts",)

    def self_talk(self, reply: Reply, openings: Openings, *, turns: int = 10) -> Scores:
        """Score each reply of :func:`self_talk`, whose rows are the ``details``.

        ``corpus``, the mean over the replies, is the system's score.
        """
        rows = self_talk(reply, openings, turns=turns)
        contexts = [row["context"] for row in rows]
        scores = self.score([row["candidate"] for row in rows], contexts=contexts)
        return dataclasses.replace(scores, details=rows)
