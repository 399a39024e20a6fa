"""The fields of JSON records and the cells of Markdown tables, each as a sentence."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from textmetrics.text.claims.markdown import read_markdown
from textmetrics.text.segments import has_words, split_sentences

# Objects are read as tuples of pairs, so that a repeated key keeps its place.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=float, strict=False)
_LITERAL = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^\s,:\[\]{}"]++', re.DOTALL)
_CHARACTER = re.compile(r"(?is)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.|.")
_VALUE = re.compile(r"[^\s,]")
_KEY_GAP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])|_")
_RULE = re.compile(r"-[ :]?\||\|[ :]?-")
_WRAPPERS = {"attributes", "data", "fields", "items", "properties", "records", "results", "rows"}
_NAMING = ("name", "title")
_LONGEST_NAME = 60
_LONGEST_VALUE = 100
_TRUTH = {"true": "has", "yes": "has", "false": "has no", "no": "has no"}


class Entry(NamedTuple):
    """Characters ``start`` to ``stop`` of a source, and what they say."""

    start: int
    stop: int
    wording: str


def _sentence(owner: str, key: str, value: str) -> str:
    if not key:
        return f"{owner}: {value}" if owner else value
    if verb := _TRUTH.get(value.lower()):
        return f"{owner or 'It'} {verb} {key}."
    of = f" of {owner}" if owner not in ("", value, f"{value} {key}") else ""
    return f"The {key}{of} is {value.removesuffix('.')}."


def _name(record: tuple[tuple[str, Any], ...], is_part: bool) -> str:
    """Its name or title. Without, one that is no part of another goes by its first field."""
    named = [("", value) for key, value in record if key.lower() in _NAMING]
    for key, value in [*named, *record[: not is_part]]:
        is_short = isinstance(value, str) and len(value + key) <= _LONGEST_NAME
        if is_short and any(map(str.isalpha, value)) and value.lower() not in _TRUTH:
            return f"{value} {_KEY_GAP.sub(' ', key)}".strip()
    return ""


def _walk(
    value: Any,
    literals: Iterator[re.Match[str]],
    keys: list[str],
    owner: str,
    is_alone: bool = False,
) -> Iterator[Entry]:
    """``literals`` has the keys and the plain values as they were written, in the same order."""
    if isinstance(value, tuple):
        # A record that stands alone need not be named in each of its sentences.
        name = "" if is_alone else _name(value, is_part=bool(owner))
        for key, item in value:
            next(literals)
            own = [] if key.lower() in _WRAPPERS else [_KEY_GAP.sub(" ", key[:_LONGEST_NAME])]
            yield from _walk(item, literals, [*keys, *own][-3:], name or owner)
    elif isinstance(value, list):
        for item in value:
            yield from _walk(item, literals, keys, owner)
    elif isinstance(value, str) and len(value) > _LONGEST_VALUE:
        found, at = next(literals), 0
        places = [
            each.start()
            for each in _CHARACTER.finditer(found.string, found.start() + 1, found.end())
        ]
        for sentence in split_sentences(value):
            at += len(sentence)
            if has_words(sentence):
                start = at - len(sentence.lstrip())
                wording = " ".join([owner, *keys[-1:]]).strip() + ": " + sentence.strip()
                yield Entry(places[start], places[start + len(sentence.strip())], wording)
    else:
        found = next(literals)
        written = value if isinstance(value, str) else "unknown" if value is None else found[0]
        if has_words(written):
            yield Entry(*found.span(), _sentence(owner, " ".join(keys), written))


def json_entries(text: str, is_alone: bool) -> list[Entry]:
    """Empty unless all of ``text`` is JSON objects or arrays, one or several."""
    values, at = [], 0
    try:
        while found := _VALUE.search(text, at):
            if found[0] not in "[{":
                return []
            value, at = _DECODER.raw_decode(text, found.start())
            values.append(value)
        literals, is_alone = _LITERAL.finditer(text), is_alone and len(values) == 1
        entries = [entry for value in values for entry in _walk(value, literals, [], "", is_alone)]
    except (ValueError, RecursionError):
        return []
    # An escape can spell half a character, which no tokenizer takes.
    return [e._replace(wording=e.wording.encode(errors="replace").decode()) for e in entries]


def table_entries(text: str) -> Iterator[Entry]:
    """One for each cell after a row's first, which names the row. Its place is the whole row's."""
    for line in read_markdown(text) if _RULE.search(text) else ():
        if line.cells and (span := line.body.span()):
            (kind, name), *others = line.cells
            owner = f"{name.text} {kind.text}".strip()
            if not others or len(name) > _LONGEST_NAME:
                yield Entry(*span, _sentence("", kind.text, name.text))
            for header, cell in others:
                yield Entry(*span, _sentence(owner[: 2 * _LONGEST_NAME], header.text, cell.text))
