"""What is known of the policy beyond its completions: its tokenizer and its chat template."""

from __future__ import annotations

import os
from typing import Any

from textmetrics.core.errors import InputError

_QUESTION = "What is asked?"


class Policy:
    """``opened`` is the user's word on whether completions begin inside reasoning.

    ``template_end`` is what the chat template puts between a question and its completion.
    """

    def __init__(self, tokenizer: Any = None, opened: Any = None) -> None:
        if not isinstance(opened, bool | None):
            raise InputError(f"reasoning_opened={opened!r} is not valid; give True, False or None")
        if isinstance(tokenizer, str | os.PathLike):
            tokenizer = _load(tokenizer)
        self.opened, self.tokenizer = opened, tokenizer
        self.template_end: str | None = None
        self.special_tokens: list[str] = []
        if tokenizer is None:
            return
        inner = getattr(tokenizer, "tokenizer", tokenizer)  # a processor has one inside
        if not hasattr(inner, "all_special_tokens"):
            raise InputError(
                f"tokenizer= is of type {type(tokenizer).__name__}; give the policy's tokenizer "
                "from transformers, or its name or folder"
            )
        added = (str(own) for own in inner.added_tokens_decoder.values() if own.special)
        self.special_tokens = sorted({*inner.all_special_tokens, *added})
        if tokenizer.chat_template:
            chat = [{"role": "user", "content": _QUESTION}]
            text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
            self.template_end = text.rpartition(_QUESTION)[2]


def _load(name: Any) -> Any:
    from transformers import AutoTokenizer

    try:
        return AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"tokenizer={name!r} cannot be loaded ({reason}); give the policy's name or folder"
        ) from error
