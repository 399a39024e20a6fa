"""What trainers pass, as plain texts: chat messages, missing values and the columns' names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

from textmetrics.core.columns import as_list, is_missing
from textmetrics.core.errors import InputError, RowError
from textmetrics.metrics.options import suggest
from textmetrics.rewards.cleaning import Cleaner, valid_unicode
from textmetrics.text.segments import has_words

# A metric is shown no more characters than this, which bounds the time that one row can take.
LONGEST_COMPLETION = 1 << 16
_PASSED_BY_TRL = {"completion_ids", "trainer_state", "log_extra", "log_metric", "environments"}


class Sample(NamedTuple):
    """One cleaned completion. ``fields`` holds only the fields that have text in its row.

    ``given`` are the texts that the policy was shown, and so could copy.
    """

    text: str
    fields: dict[str, tuple[str, ...]]
    given: tuple[str, ...]


def _is_message(item: Any) -> bool:
    return isinstance(item, Mapping) and ("role" in item or "content" in item)


def _content(message: Mapping[str, Any]) -> str:
    content = message.get("content")
    if isinstance(content, list | tuple):
        parts = (part.get("text") if isinstance(part, Mapping) else part for part in content)
        return "".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else ""


def completion_text(completion: Any, row: int) -> str:
    """A string as it is; of chat messages, the last one in which the assistant wrote something."""
    if completion is None or isinstance(completion, str):
        return completion or ""
    listed = isinstance(completion, Iterable) and not isinstance(completion, Mapping)
    messages = list(completion) if listed else [completion]
    if not all(isinstance(message, Mapping) for message in messages):
        raise RowError(
            row,
            f"the completion is of type {type(completion).__name__}; give a string, or a list of "
            "messages with a role and content",
        )
    texts = [_content(m) for m in messages if m.get("role", "assistant") == "assistant"]
    return next((text for text in reversed(texts) if text.strip()), "")


def _texts(value: Any, field: str, row: int) -> list[str]:
    """One cell as strings. A number is its digits, and a missing value is no text."""
    if isinstance(value, str):
        return [value]
    value = value.tolist() if hasattr(value, "tolist") and not isinstance(value, Real) else value
    if is_missing(value):
        return []
    if isinstance(value, str | Real):
        return [str(value)]
    if _is_message(value):
        value = [value]
    if isinstance(value, bytes | Mapping) or not isinstance(value, Iterable):
        if field == "prompts":  # which only a guard reads
            return []
        raise RowError(
            row,
            f"an entry of {field} is of type {type(value).__name__}; give a string, a list of "
            "strings or of chat messages, or None",
        )
    items = list(value)
    if not items or not all(map(_is_message, items)):
        return [text for item in items for text in _texts(item, field, row)]
    if field == "references":
        return [completion_text(items, row)]
    return [_content(m) for m in items if field == "prompts" or m.get("role") != "system"]


class SampleReader:
    """Turns a call's columns into samples.

    ``named`` maps a field to the column that the user chose. Another field is looked for under its
    own name, singular or plural, and contexts default to the prompts.
    """

    def __init__(
        self, needs: Sequence[str], optional: Sequence[str], named: dict[str, str], cleaner: Cleaner
    ) -> None:
        self.cleaner = cleaner
        self.named, self._required = named, {*needs, *named}
        self.columns = {
            field: [named[field]] if field in named else [field.removesuffix("s"), field]
            for field in (*needs, *optional, *named)
        }
        if "contexts" in needs and "contexts" not in named:
            self.columns["contexts"].append("prompt")

    def read(self, completions: Any, prompts: Any, columns: Mapping[str, Any]) -> list[Sample]:
        texts = [
            completion_text(c, row) for row, c in enumerate(as_list(completions, "completions"))
        ]
        columns = {**columns, "prompt": prompts, "prompts": prompts}
        cells = {field: self._column(field, columns, len(texts)) for field in self.columns}
        cells["prompts"] = _checked(prompts, "prompts", len(texts))
        samples, last = [], None
        for row, text in enumerate(texts):
            cell = {field: _texts(own[row], field, row) for field, own in cells.items()}
            # A group's completions stand together and have the same cells.
            if cell != last:
                last, shared = cell, self._fields(cell)
            samples.append(
                Sample(self.cleaner.clean(text, opening(cells["prompts"][row])), *shared)
            )
        return samples

    def _fields(
        self, cell: dict[str, list[str]]
    ) -> tuple[dict[str, tuple[str, ...]], tuple[str, ...]]:
        fields = {}
        for field, texts in cell.items():
            if field == "prompts":
                texts = [turn for text in texts for turn in self.cleaner.turns(text)]
            cleaned = map(self.cleaner.clean if field == "references" else valid_unicode, texts)
            if worded := tuple(filter(has_words, cleaned)):
                fields[field] = worded
        shown = (
            *fields.pop("prompts", ()),
            *fields.get("sources", ()),
            *fields.get("contexts", ()),
        )
        return fields, tuple(dict.fromkeys(shown))

    def _column(self, field: str, columns: Mapping[str, Any], count: int) -> list[Any]:
        names = self.columns[field]
        name = next((name for name in names if columns.get(name) is not None), None)
        if name is None and field in self._required and count:
            present = [k for k, v in columns.items() if v is not None and k not in _PASSED_BY_TRL]
            present = [key for key in present if key != "prompts"]
            raise InputError(
                f"there is no column {names[0]!r} for the {field}{suggest(names[0], present)}; "
                f"the call has {', '.join(present) or 'none'}: name one with "
                f"{field.removesuffix('s')}_column="
            )
        return _checked(None if name is None else columns[name], name or field, count)


def opening(prompt: Any) -> str:
    """The text that a completion continues, where that is known."""
    return prompt if isinstance(prompt, str) else ""


def _checked(column: Any, name: str, count: int) -> list[Any]:
    cells = [None] * count if column is None else as_list(column, name)
    if len(cells) != count:
        raise InputError(
            f"there are {count} completions but {len(cells)} entries in {name}; "
            "give one entry per completion"
        )
    return cells
