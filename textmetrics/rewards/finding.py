"""Finding the answer among what a policy said: its tags, its box or its code, without markup."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import regex

from textmetrics.core.arrays import Span
from textmetrics.core.errors import InputError, warn
from textmetrics.text.markup import EMPHASIS, between

Extract = bool | str | re.Pattern[str] | Callable[[str], str | None]

_ANSWER_TAGS = [("<answer>", "</answer>"), ("<final_answer>", "</final_answer>")]
_BOX, _BRACES = "\\boxed{", re.compile(r"\\.|[{}]")
_FENCE = re.compile(r"```++(?:[\w+#.-]{0,20}+[ \t\r]*+\n)?")
_PATTERN_SECONDS = 1


def _marked(text: str) -> Span | None:
    """The last answer in tags, or the last box in that. Earlier ones are drafts, or guesses."""
    found = None
    for opener, closer in _ANSWER_TAGS:
        # A stop string takes the closing tag away, and a prompt may hold the opening one.
        if opener in text or closer in text:
            start = text.rfind(opener) + len(opener) if opener in text else 0
            found = start, stop if (stop := text.find(closer, start)) >= 0 else len(text)
    start, stop = found or (0, len(text))
    if (start := text.rfind(_BOX, start, stop)) >= 0:
        depth = 0
        for brace in _BRACES.finditer(text, start, stop):
            depth += (brace[0] == "{") - (brace[0] == "}")
            if brace[0] == "}" and not depth:
                return start + len(_BOX), brace.start()
    return found


def is_prose(reference: str) -> bool:
    return reference.rstrip().endswith((".", "!", "?", "。", "！", "？", "।"))


def usual_answer(text: str, prose: bool) -> list[Span]:
    """Code fences hold the answer, unless ``prose`` is asked for."""
    spans = list(between(_FENCE, text, *(_marked(text) or (0, len(text)))))
    if not prose:
        spans = [span for span in spans[1::2] if text[slice(*span)].strip()] or spans
    return [part for span in spans for part in between(EMPHASIS, text, *span)]


def own_finder(extract: Any) -> Callable[[str], str | None]:
    """The user's ``extract`` as a function that pickles."""
    if callable(extract):
        return extract
    if not isinstance(getattr(extract, "pattern", extract), str) or not extract:
        raise InputError(
            f"extract={extract!r} is not valid; give True, False, a regular expression, or a "
            "function from a completion to its answer"
        )
    return _LastMatch(extract)


class _LastMatch:
    """The last match, or its first group that took part. It gives up where a pattern would hang."""

    def __init__(self, given: Any) -> None:
        try:
            if isinstance(given, re.Pattern):
                flags = (getattr(regex, str(flag.name)) for flag in re.RegexFlag(given.flags))
                given = regex.compile(given.pattern, sum(flags))
            self._pattern = regex.compile(given)
        except regex.error as error:
            raise InputError(
                f"extract={given!r} is not a regular expression ({error}); escape its signs"
            ) from None

    def __call__(self, text: str) -> str | None:
        try:
            matches = list(self._pattern.finditer(text, timeout=_PATTERN_SECONDS))
        except TimeoutError:
            warn(
                "extract= took too long on a completion, which got the floor; simplify the pattern"
            )
            return None
        if not matches:
            return None
        return next((group for group in matches[-1].groups() if group is not None), matches[-1][0])
