"""From what a cell holds to the texts of a field: paths, written lists and chat messages."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Mapping
from itertools import chain, islice
from typing import Any

import numpy as np

from textmetrics.core.columns import Unreadable, is_missing
from textmetrics.core.messages import content_of, is_message, last_answer, turns_of

_ITEM = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|None|nan|[-+]?\.?\d[\d.e+-]*+"""
# NumPy leaves out the commas, and Python would join such strings into one.
_NUMPY_LIST = re.compile(rf"\[\s*+(?:{_ITEM})(?:\s++(?:{_ITEM}))++\s*+\]")
_MEANT_AS_LIST = re.compile(r"""\[(['"])(?=.*\1(?:, ?\1| \.\.\. )).*\1\]""", re.DOTALL)
_OPENINGS = ("[", "(", "{")


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return list(map(_literal, items))
        case ast.Dict(keys, values):
            return {
                ast.literal_eval(k or ""): _literal(v) for k, v in zip(keys, values, strict=True)
            }
        case ast.Name("nan"):
            return None
        case ast.Call(ast.Name("array") | ast.Attribute(ast.Name("np")), [content]):
            return _literal(content)
    return ast.literal_eval(node)


def parsed(cell: Any) -> Any:
    """The list or mapping that a text is, as JSON, Python or NumPy write one; else the cell."""
    if not isinstance(cell, str) or not cell.startswith(_OPENINGS):
        return cell
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        text = cell.strip().replace("}\n {", "}, {")
    if _NUMPY_LIST.fullmatch(text):
        text = f"[{', '.join(re.findall(_ITEM, text))}]"
    try:
        with warnings.catch_warnings(action="ignore"):
            value = _literal(ast.parse(text, mode="eval").body)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return cell
    return value if isinstance(value, list | dict) else cell


def dig(value: Any, path: str) -> Any:
    """What lies at a path such as ``out.choices.0.text``, or None. A key may hold dots itself."""
    head, _, rest = path.partition(".")
    if isinstance(value, Mapping):
        if path in value or not rest:
            return value.get(path)
        inner = value.get(head)
    elif isinstance(value, list | np.ndarray) and re.fullmatch(r"-?\d{1,9}", head):
        inner = value[int(head)] if -len(value) <= int(head) < len(value) else None
    else:
        return None
    return dig(parsed(inner), rest) if rest else inner


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(is_message, value))


def _text_of(item: Any) -> Any:
    """A passage or SQuAD's answers, in place of the object that holds it."""
    keys = ("text", "content", "page_content") if isinstance(item, Mapping) else ()
    return next((item[key] for key in keys if key in item), item)


def _texts(value: Any, field: str, holds_answer: bool) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    messages = [value] if is_message(value) else value
    if _is_chat(messages) and (field != "sources" or any("role" in m for m in messages)):
        answer = last_answer(messages)
        if field in ("sources", "contexts"):
            return turns_of(messages[:answer] if holds_answer else messages)
        if answer is None:
            return Unreadable("no message is the assistant's; add its answer, or drop the row")
        return content_of(messages[answer])
    value = _text_of(value)
    if isinstance(value, Mapping):
        return Unreadable(
            f"the {field.removesuffix('s')} is an object with the keys {list(value)!r:.200}; name "
            f"a path into it, as in --column {field.removesuffix('s')}=NAME.KEY"
        )
    if isinstance(value, list):
        value = list(map(_text_of, value))
        while len(value) == 1 and isinstance(value[0], list):
            value = value[0]
        if field == "candidates" and len(value) == 1:
            return value[0]
    return value


def _written(cell: str, field: str, holds_answer: bool) -> Any:
    """A table's cell stays text unless it holds texts: (1, 2) and {"a": 1} may well be answers."""
    value = parsed(cell)
    if value is cell and _MEANT_AS_LIST.fullmatch(cell):
        return Unreadable('a cell looks like a list but is not one; write it as ["one", "two"]')
    if isinstance(value, dict) and not ("role" in value or "answer_start" in value):
        return cell
    found = _texts(value, field, holds_answer)
    if isinstance(found, list):
        return found if all(isinstance(t, str) or is_missing(t) for t in found) else cell
    return found if isinstance(found, str) or _is_chat(value) else cell


def field_values(
    values: list[Any], field: str, *, written: bool = False, holds_answer: bool = False
) -> list[Any]:
    """A column as ``metric.score`` takes it.

    In a table, lists are ``written`` out. If the column ``holds_answer`` too, a chat log gives
    only the turns before that.
    """
    if field not in ("candidates", "references", "sources", "contexts", "texts"):
        return values
    if written:
        return [
            _written(cell, field, holds_answer) if cell and cell[0] in "[({" else cell
            for cell in values
        ]
    kinds = set(map(type, values))
    if kinds == {list} and field != "candidates":
        # The first lists speak for all. One that differs is refused where it is scored.
        kinds = set(map(type, chain.from_iterable(islice(filter(None, values), 64))))
    if kinds <= {str}:
        return values
    return [_texts(value, field, holds_answer) for value in values]
