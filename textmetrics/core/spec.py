"""Spec strings, ``metric:key=value,key=value``. A signature is a spec with every default in it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from textmetrics.core.errors import InputError

_KEY = re.compile(r"\s*([A-Za-z_]\w*)\s*=\s*")
_PLAIN = re.compile(r'[^\s,="\[][^,=]*')


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """Split a spec into the metric and its options. Values stay text unless they are JSON lists."""

    def refuse(cause: str) -> InputError:
        return InputError(
            f"cannot read the spec {spec!r}: {cause}; write metric:key=value,key=value, "
            'and put a value that holds "," or "=" in JSON quotes'
        )

    kind, _, rest = spec.strip().partition(":")
    options: dict[str, Any] = {}
    while rest:
        if not (key := _KEY.match(rest)):
            raise refuse(f"expected key=value at {rest!r}")
        rest = rest[key.end() :]
        if plain := _PLAIN.match(rest):
            value, end = plain.group().rstrip(), plain.end()
        else:
            try:
                value, end = json.JSONDecoder().raw_decode(rest)
            except (json.JSONDecodeError, RecursionError):
                raise refuse(f"{key[1]} has no value, or a broken one") from None
        if key[1] in options:
            raise refuse(f"{key[1]} is given twice")
        options[key[1]] = value
        rest = rest[end:].lstrip()
        if rest and rest[0] != ",":
            raise refuse(f"expected a comma at {rest!r}")
        rest = rest[1:]
    return kind.strip(), options


def format_spec(kind: str, options: Mapping[str, Any]) -> str:
    """The inverse of :func:`parse_spec`."""

    def spell(value: Any) -> str:
        if isinstance(value, str) and _PLAIN.fullmatch(value) and value == value.strip():
            return value
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

    pairs = ",".join(f"{key}={spell(value)}" for key, value in options.items())
    return f"{kind}:{pairs}" if pairs else kind
