"""Finding the answer in what a policy wrote. Every step takes linear time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from textmetrics.core.errors import InputError
from textmetrics.ngrams.tokens import Ints

Span = tuple[int, int]

_REASONING = [(f"<{tag}>", f"</{tag}>") for tag in ("think", "thinking", "reasoning")]
# A role's name that follows the opening of a turn belongs to the template too.
_SPECIAL = (
    r"(?:<\|im_start\|>|<\|start_header_id\|>|<start_of_turn>)(?:system|user|assistant|model)\b"
    r"|<[|｜][^<>\s]{1,48}[|｜]>"
    r"|</?(?:s|pad|unk|bos|eos|start_of_turn|end_of_turn|extra_id_\d{1,3})>"
    r"|\[(?:PAD|CLS|SEP|UNK|/?INST)\]"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_PROMPT_END = 16  # characters by which to know a prompt again
_TRIES = 64


def _strings(value: Any) -> list[str] | None:
    listed = isinstance(value, list | tuple) and all(isinstance(v, str) and v for v in value)
    return list(value) if listed and value else None


def valid_unicode(text: str) -> str:
    """Each surrogate as U+FFFD. Pairs are not joined, so that offsets stay as they are."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


class Cleaner:
    """Removes reasoning blocks and special tokens."""

    def __init__(self, reasoning: Any, special_tokens: Any) -> None:
        pair, own = _strings(reasoning), _strings(special_tokens)
        if not isinstance(reasoning, bool) and (not pair or len(pair) != 2 or pair[0] == pair[1]):
            raise InputError(
                f"strip_reasoning={reasoning!r} is not valid; give True, False, or two different "
                'strings that open and close a block, as in ("<plan>", "</plan>")'
            )
        if not isinstance(special_tokens, bool) and not own:
            raise InputError(
                f"strip_special_tokens={special_tokens!r} is not valid; give True, False, or a "
                "list of further tokens, such as tokenizer.all_special_tokens"
            )
        blocks = [(pair[0], pair[1])] if pair else _REASONING if reasoning else []
        self._openers = tuple(opener for opener, _ in blocks)
        tags = sorted((tag for block in blocks for tag in block), key=len, reverse=True)
        self._tags = re.compile("|".join(map(re.escape, tags))) if tags else None
        tokens = map(re.escape, sorted(own or (), key=len, reverse=True))
        self._special = re.compile("|".join([*tokens, _SPECIAL]))
        self._strips_special = bool(special_tokens)
        # Most texts have no character that could begin a tag or a token, and that is quick to see.
        initials = {mark[0] for mark in ["<", "[", *tags, *(own or ())]}
        self._marks = re.compile(f"[{re.escape(''.join(initials))}]")

    def clean(self, text: str, prompt: str = "") -> str:
        """What is left of ``text``, with a space for each gap."""
        if not self._marks.search(text) and not prompt.rstrip().endswith(self._openers):
            return valid_unicode(text.strip())
        return valid_unicode(" ".join([text[a:b] for a, b in self._kept(text, prompt)]))

    def restore(self, offsets: Ints, text: str, prompt: str = "") -> Ints:
        """[start, stop) spans of :meth:`clean`'s result, as spans of ``text``."""
        places = np.concatenate([np.arange(a, b + 1) for a, b in self._kept(text, prompt)])
        starts, stops = offsets.T
        # A piece that took in the space that stands for a gap starts after the gap.
        starts = starts + (places[stops] - places[starts] > stops - starts)
        return places[np.stack([starts, stops], axis=1)]

    def turns(self, prompt: str) -> list[str]:
        """A prompt cut at its special tokens, which a chat template puts between turns."""
        return self._special.split(prompt) if self._marks.search(prompt) else [prompt]

    def _kept(self, text: str, prompt: str) -> list[Span]:
        spans = self._outside_reasoning(text, prompt)
        if self._strips_special:
            spans = [part for span in spans for part in self._between_special(text, *span)]
        trimmed = []
        for start, stop in spans:
            if size := len(text[start:stop].strip()):
                start = stop - len(text[start:stop].lstrip())
                trimmed.append((start, start + size))
        return trimmed

    def _outside_reasoning(self, text: str, prompt: str) -> list[Span]:
        if self._tags is None:
            return [(0, len(text))]
        spans: list[Span] = []
        start = None if prompt.rstrip().endswith(self._openers) else 0
        for tag in self._tags.finditer(text):
            if tag[0] not in self._openers:
                # With no opening here, the chat template had it: all so far was reasoning.
                spans, start = (spans if start is None else []), tag.end()
            elif start is not None:
                spans.append((start, tag.start()))
                start = None
        return spans if start is None else [*spans, (start, len(text))]

    def _between_special(self, text: str, start: int, stop: int) -> Iterator[Span]:
        for token in self._special.finditer(text, start, stop):
            yield start, token.start()
            start = token.end()
        yield start, stop

    def response(self, query: str, prompt: str) -> str:
        """What follows the prompt in ``query``, which was decoded from their tokens.

        Decoding may change spaces, case and special tokens, and a long prompt loses its start.
        """
        if query.startswith(prompt):
            return query[len(prompt) :]
        wanted = self._squeezed(prompt)[0]
        head, places = self._squeezed(query[: 4 * len(prompt) + 4096])
        end = _end_of_prompt(head, wanted)
        return query[places[end - 1] + 1 :] if end else query

    def _squeezed(self, text: str) -> tuple[str, list[int]]:
        """The text in lower case without spaces and special tokens, and each character's place."""
        places = [
            place
            for start, stop in self._between_special(text, 0, len(text))
            for place in range(start, stop)
            if not text[place].isspace()
        ]
        return "".join([text[place].lower()[0] for place in places]), places


def _end_of_prompt(query: str, prompt: str) -> int:
    """Where the prompt ends in the query; 0 if it is not there."""
    if query.startswith(prompt):
        return len(prompt)
    tail, stop = prompt[-_PROMPT_END:], len(prompt) + _PROMPT_END
    ends: list[int] = []
    while len(ends) < _TRIES and (found := query.rfind(tail, 0, stop)) >= 0:
        ends.append(found + len(tail))
        stop = ends[-1] - 1
    cut_short = [end for end in ends if prompt.endswith(query[:end])]
    return min(cut_short or ends, key=lambda end: abs(end - len(prompt)), default=0)
