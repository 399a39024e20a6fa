"""What trainers pass, as plain texts: chat messages, missing values and the columns' names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

from textmetrics.core.columns import as_list, is_missing
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.messages import (
    Message,
    content_of,
    is_message,
    last_answer,
    role_of,
    turns_of,
)
from textmetrics.core.options import suggest
from textmetrics.rewards.cleaning import Opening
from textmetrics.rewards.policy import Policy

_PASSED_BY_TRL = {"completion_ids", "trainer_state", "log_extra", "log_metric", "environments"}
_OPENING = 256  # characters, which hold any opening tag


class Written(NamedTuple):
    """One completion as the trainer gave it. The rows of a group share one ``cell``."""

    text: str
    opening: Opening
    cell: dict[str, list[str]]


def _messages(completion: Any, row: int) -> list[Message]:
    if completion is None or isinstance(completion, str):
        return []
    listed = isinstance(completion, Iterable) and not isinstance(completion, Mapping)
    messages = list(completion) if listed else [completion]
    if not all(isinstance(message, Mapping) for message in messages):
        raise RowError(
            row,
            f"the completion is of type {type(completion).__name__}; give a string, or a list of "
            "messages with a role and content",
        )
    return messages


def _last_text(messages: list[Message]) -> str:
    """Of the last message in which the assistant wrote something."""
    answer = last_answer(messages)
    # A later turn that was cut off while reasoning leaves no answer either.
    if answer is None or any(map(_has_reasoning, messages[answer + 1 :])):
        return ""
    return content_of(messages[answer])


def _has_reasoning(message: Message) -> bool:
    """Whether the trainer has taken its reasoning out of its content."""
    return any(message.get(key) is not None for key in ("reasoning_content", "thinking"))


def _texts(value: Any, field: str, row: int) -> list[str]:
    """One cell as strings. A number is its digits, and a missing value is no text."""
    if isinstance(value, str):
        return [value]
    value = value.tolist() if hasattr(value, "tolist") and not isinstance(value, Real) else value
    if is_missing(value):
        return []
    if isinstance(value, str | Real):
        return [str(value)]
    if is_message(value):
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
    if not items or not all(map(is_message, items)):
        return [text for item in items for text in _texts(item, field, row)]
    if field == "references":
        return [_last_text(items)]
    return list(map(content_of, items)) if field == "prompts" else turns_of(items)


class CallReader:
    """Turns a call's columns into rows.

    ``named`` maps a field to the column that the user chose. Another field is looked for under its
    own name, singular or plural, and contexts default to the prompts.
    """

    def __init__(
        self, needs: Sequence[str], optional: Sequence[str], named: dict[str, str], policy: Policy
    ) -> None:
        self.policy = policy
        self.named, self._required = named, {*needs, *named}
        self.columns = {
            field: [named[field]] if field in named else [field.removesuffix("s"), field]
            for field in (*needs, *optional, *named)
        }
        if "contexts" in needs and "contexts" not in named:
            self.columns["contexts"].append("prompt")

    def read(
        self, completions: Any, prompts: Any, columns: Mapping[str, Any], templated: bool = False
    ) -> list[Written]:
        """``templated``: a chat template was applied even to a prompt that is a string."""
        completions = as_list(completions, "completions")
        count, policy = len(completions), self.policy
        ids = columns.get("completion_ids") if policy.tokenizer is not None else None
        columns = {**columns, "prompt": prompts, "prompts": prompts}
        cells = {field: self._column(field, columns, count) for field in self.columns}
        prompts = cells["prompts"] = checked_column(prompts, "prompts", count)
        rows, last = [], None
        columns_by_row = zip(*cells.values(), strict=True)
        tokens_by_row = checked_column(ids, "completion_ids", count)
        for row, (given, tokens, own) in enumerate(
            zip(completions, tokens_by_row, columns_by_row, strict=True)
        ):
            # A group's completions stand together and have the same cells.
            if last is None or not all(map(_is_same, own, last)):
                last = own
                cell = {field: _texts(v, field, row) for field, v in zip(cells, own, strict=True)}
                of_prompt = _opening(prompts[row], templated, policy)
            messages, opening = _messages(given, row), of_prompt
            text = given if isinstance(given, str) else _last_text(messages)
            called = bool(messages) and any(message.get("tool_calls") for message in messages)
            # A trainer decodes without special tokens, which may be all that marks the reasoning.
            if tokens is not None and len(messages) < 2 and not called:
                text = policy.tokenizer.decode(tokens, skip_special_tokens=False)
            elif called or (messages and any(map(_has_reasoning, messages))):
                opening = False  # the trainer has parsed the completion
            rows.append(Written(text, opening, cell))
        return rows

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
        return checked_column(None if name is None else columns[name], name or field, count)


def _is_same(one: Any, other: Any) -> bool:
    # Other values may be arrays, which do not compare to a truth value.
    return one is other or (type(one) is type(other) is str and one == other)


def _opening(prompt: Any, templated: bool, policy: Policy) -> Opening:
    if policy.opened is not None:
        return policy.opened
    last = prompt[-1] if isinstance(prompt, list) and prompt else None
    if isinstance(last, Mapping) and role_of(last) == "assistant":
        return content_of(last)[-_OPENING:]
    if isinstance(prompt, str) and not (templated and policy.template_end):
        return prompt[-_OPENING:]
    return policy.template_end


def checked_column(column: Any, name: str, count: int) -> list[Any]:
    cells = [None] * count if column is None else as_list(column, name)
    if len(cells) != count:
        raise InputError(
            f"there are {count} completions but {len(cells)} entries in {name}; "
            "give one entry per completion"
        )
    return cells
