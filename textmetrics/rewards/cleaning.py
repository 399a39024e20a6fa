"""From what a policy wrote to the text that is scored. Every step takes linear time."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from textmetrics.core.arrays import Ints, Span
from textmetrics.core.errors import InputError
from textmetrics.rewards.finding import is_prose, own_finder, usual_answer
from textmetrics.text.markup import between

# The text that a completion continues; or whether that left a block of reasoning open, if known.
Opening = str | bool | None

_REASONING = [
    *((f"<{tag}>", f"</{tag}>") for tag in ("think", "thinking", "reasoning", "seed:think")),
    ("[THINK]", "[/THINK]"),
    ("<|channel>thought", "<channel|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|content_thinking|>", "<|content_text|>"),
    ("<|channel|>analysis", "<|channel|>final"),
    ("<|channel|>commentary", "<|channel|>final"),
    ("to=self<|message|>", "to=user<|message|>"),
]
# Decoding without special tokens leaves the channels' names, glued to the words around them.
_BARE_OPENER = re.compile(r"analysis(?=[A-Z\u2e80-\u9fff])| ?to=self")
_BARE_CLOSERS = ["assistantfinal", "assistant to=user"]
# A role's name that follows the opening of a turn belongs to the template too.
_SPECIAL = (
    r"(?:<\|(?:im_start|start_header_id|start_of_role|start)\|>|<start_of_turn>|<\|turn>)"
    r"(?:system|user|assistant|model)\b"
    r"|<[|｜][^<>\s]{1,48}[|｜]>|<\|\w{1,24}>|<\w{1,24}\|>"
    r"|</?(?:s|pad|unk|bos|eos|start_of_turn|end_of_(?:turn|utterance)|seed:eos|extra_id_\d{1,3})>"
    r"|\[(?:PAD|CLS|SEP|UNK|/?INST|\|endofturn\|)\]"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_PROMPT_END = 16  # characters by which to know a prompt again
_TRIES = 64


def _strings(value: Any) -> list[str] | None:
    listed = isinstance(value, list | tuple) and all(isinstance(v, str) and v for v in value)
    return list(value) if listed and value else None


def _any_of(strings: list[str]) -> list[str]:
    return list(map(re.escape, sorted(strings, key=len, reverse=True)))


def valid_unicode(text: str) -> str:
    """Each surrogate as U+FFFD. Pairs are not joined, so that offsets stay as they are."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


class Cleaner:
    """Removes reasoning and special tokens, and then finds the answer in what was said.

    ``policy_tokens`` are the special tokens of the policy's tokenizer.
    """

    def __init__(
        self, reasoning: Any, special_tokens: Any, extract: Any = True, policy_tokens: Any = ()
    ) -> None:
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
        self._own_finder = None if isinstance(extract, bool) else own_finder(extract)
        self._finds, self._bare = extract is True, reasoning is True
        blocks = [(pair[0], pair[1])] if pair else _REASONING if reasoning else []
        self._openers = tuple(opener for opener, _ in blocks)
        tags = [tag for block in blocks for tag in block]
        self._tags = re.compile("|".join(_any_of(tags + _BARE_CLOSERS * self._bare)))
        tokens = [*(own or ()), *policy_tokens]
        self._special = re.compile("|".join([*_any_of(tokens), _SPECIAL]))
        self._strips_special = bool(special_tokens)
        # Most texts have no character that could be part of a mark, and that is quick to see.
        signs = {mark[0] for mark in [*(pair or ()), *tokens]} | set("<[=" + "\\`*_{" * self._finds)
        self._marks = re.compile(f"[{re.escape(''.join(signs))}]")

    def answer(self, text: str, opening: Opening, prose: bool) -> tuple[str, str]:
        """The answer, and all that was said from its start on."""
        plain = not self._marks.search(text)
        if plain and not self._is_open(text, opening) and _BARE_CLOSERS[0] not in text:
            said = valid_unicode(text.strip())
        else:
            said = self._said(text, opening)
        if self._own_finder is not None:
            answer = self._own_answer(said)
            return answer, said[max(said.rfind(answer), 0) :]
        if plain or not self._finds:
            return said, said
        spans = usual_answer(said, prose)
        return "".join([said[a:b] for a, b in spans]).strip(), said[spans[0][0] :]

    def reference(self, text: str) -> str:
        """It is read as a completion is, but the user's own ``extract`` is not for it."""
        return self.answer(text, None, is_prose(text))[0] if self._finds else self._said(text, None)

    def restore(self, offsets: Ints, text: str, opening: Opening, prose: bool) -> Ints:
        """[start, stop) spans of the answer, as spans of ``text``."""
        said, (answer, _) = self._said(text, opening), self.answer(text, opening, prose)
        places = np.concatenate([np.arange(a, b + 1) for a, b in self._kept(text, opening)])
        if self._finds:
            spans = usual_answer(said, prose)
            places = np.concatenate([places[a:b] for a, b in spans])
            said = "".join([said[a:b] for a, b in spans])
        if (first := said.rfind(answer)) < 0:
            raise InputError(
                "credit needs the answer's place; let extract= return a part of the text"
            )
        starts, stops = offsets.T + first
        # A piece that took in the space that stands for a gap starts after the gap.
        spaced = np.array([said[start : start + 1] == " " for start in starts.tolist()], bool)
        last = places[np.maximum(stops - 1, 0)]
        edges = np.append(places, places[-1] + 1)
        starts = starts + (spaced & (last - edges[starts] >= stops - starts))
        ends = np.where(stops > first, last + 1, edges[starts])
        return np.stack([np.minimum(edges[starts], ends), ends], axis=1)

    def turns(self, prompt: str) -> list[str]:
        """A prompt cut at its special tokens, which a chat template puts between turns."""
        return self._special.split(prompt) if self._marks.search(prompt) else [prompt]

    def _own_answer(self, said: str) -> str:
        assert self._own_finder is not None
        answer = self._own_finder(said) if said else None
        if not isinstance(answer, str | None):
            raise InputError(
                f"extract= gave {answer!r:.60}; return a string, or None for no answer"
            )
        return valid_unicode(answer or "").strip()

    def _is_open(self, text: str, opening: Opening) -> bool:
        if isinstance(opening, str):
            opening = opening.rstrip().endswith(self._openers)
        return bool(opening or (self._bare and _BARE_OPENER.match(text)))

    def _said(self, text: str, opening: Opening) -> str:
        """What is left of ``text``, with a space for each gap."""
        return valid_unicode(" ".join([text[a:b] for a, b in self._kept(text, opening)]))

    def _kept(self, text: str, opening: Opening) -> list[Span]:
        spans = self._outside_reasoning(text, opening) if self._openers else [(0, len(text))]
        if self._strips_special:
            spans = [part for span in spans for part in between(self._special, text, *span)]
        trimmed = []
        for start, stop in spans:
            if size := len(text[start:stop].strip()):
                start = stop - len(text[start:stop].lstrip())
                trimmed.append((start, start + size))
        return trimmed

    def _outside_reasoning(self, text: str, opening: Opening) -> list[Span]:
        spans: list[Span] = []
        start = None if self._is_open(text, opening) else 0
        for tag in self._tags.finditer(text):
            if tag[0] not in self._openers:
                # With no opening here, the chat template had it: all so far was reasoning.
                spans, start = (spans if start is None else []), tag.end()
            elif start is not None:
                spans.append((start, tag.start()))
                start = None
        return spans if start is None else [*spans, (start, len(text))]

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
            for start, stop in between(self._special, text, 0, len(text))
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
