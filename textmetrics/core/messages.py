"""Chat messages, as OpenAI's API, TRL and ShareGPT hold them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

Message = Mapping[str, Any]
_ANSWERING = ("assistant", "gpt", "model", "bot", "ai")


def is_message(item: Any) -> bool:
    return isinstance(item, Mapping) and not item.keys().isdisjoint(("role", "content", "from"))


def role_of(message: Message) -> str:
    role = str(message.get("role") or message.get("from") or "assistant").lower()
    return "assistant" if role in _ANSWERING else "system" if role == "developer" else role


def content_of(message: Message) -> str:
    """Its text, without images or tool calls."""
    content = message.get("content", message.get("value"))
    if isinstance(content, list | tuple):
        parts = (part.get("text") if isinstance(part, Mapping) else part for part in content)
        return "".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else ""


def last_answer(messages: Sequence[Message]) -> int | None:
    """The place of the last message in which the assistant wrote something, or else of its last."""
    own = [at for at, message in enumerate(messages) if role_of(message) == "assistant"]
    return max(own, key=lambda at: (bool(content_of(messages[at]).strip()), at), default=None)


def turns_of(messages: Sequence[Message]) -> list[str]:
    return [content_of(message) for message in messages if role_of(message) != "system"]
