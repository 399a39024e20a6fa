"""The ``idf`` option: which table weighs the tokens of each side."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from textmetrics.core.arrays import Doubles, Ids
from textmetrics.core.errors import InputError
from textmetrics.core.options import HASH_PREFIX, Options
from textmetrics.embedders.idf import Idf
from textmetrics.embedders.reader import Reader

BUILTIN_TABLES = Path(__file__).with_name("idf_tables")
_WANTED = "uniform, builtin, references, a tm.Idf or its file, or a pair of those last"


class Weights(Protocol):
    """A weight for each piece id, such as an :class:`Idf`."""

    @property
    def weights(self) -> Doubles: ...
    @property
    def digest(self) -> str: ...


@dataclass(frozen=True)
class Weighting:
    """``tables`` are the candidates' and the references'; None if uniform or yet to be fitted."""

    origin: str  # uniform, builtin, references or given
    tables: tuple[Weights, Weights] | None = None
    expected: str = ""  # the hash that a signature asks of the table fitted on the references

    @property
    def digest(self) -> str:
        return "+".join(dict.fromkeys(t.digest for t in self.tables or ())) or self.expected

    @property
    def label(self) -> str:
        if self.origin == "given":
            return HASH_PREFIX + self.digest
        return f"{self.origin}@{self.digest}" if self.digest else self.origin

    @property
    def unfitted(self) -> bool:
        return self.origin == "references" and self.tables is None

    @property
    def is_shared(self) -> bool:
        """Whether both sides have the same weights."""
        return self.tables is None or self.tables[0].digest == self.tables[1].digest

    def weights(self, ids: Ids, side: int) -> Doubles:
        if self.tables is None:
            return np.ones(len(ids))
        table = self.tables[side].weights
        weights = table.take(ids, mode="clip")
        # What is compared by its spelling is as rare as anything.
        if np.count_nonzero(spelled := ids >= len(table)):
            weights[spelled] = table.max()
        return weights

    def fit(self, references: Iterable[str], reader: Reader) -> Weighting:
        table = Idf.count(references, reader.vocabulary, reader.max_tokens)
        if self.expected not in ("", table.digest):
            raise InputError(
                f"the signature has idf={self.label}, which was fitted on other references; "
                "score the original ones, or give idf=references to fit on these"
            )
        return Weighting("references", (table, table))


def builtin_path(reader: Reader) -> Path:
    return BUILTIN_TABLES / f"{reader.tokenizer.vocabulary}.safetensors"


def _table(options: Options, value: Any, reader: Reader) -> Idf:
    if isinstance(value, str | os.PathLike) and os.path.exists(value):
        value = Idf.load(value)
    if not isinstance(value, Idf):
        raise options.refuse("idf", value, _WANTED)
    if value.vocabulary != reader.tokenizer.vocabulary:
        raise InputError(
            f"{options.kind}: the IDF table was fitted with another vocabulary than this "
            "encoder's; fit it with the same encoder"
        )
    return value


def _interpret(options: Options, value: Any, reader: Reader) -> Weighting:
    if isinstance(value, Weighting):
        return value
    origin, _, expected = str(value).lower().partition("@")
    if str(value).lower() in ("uniform", "none", "false"):
        return Weighting("uniform")
    if origin in ("references", "true"):
        return Weighting("references", None, expected)
    if origin == "builtin":
        if builtin_path(reader).exists():
            table = Idf.load(builtin_path(reader))
            if expected in ("", table.digest):
                return Weighting("builtin", (table, table))
        elif "idf" not in options.given:
            return Weighting("uniform")
        raise options.refuse(
            "idf", value, "your own table: this one is not built in for the encoder"
        )
    if not isinstance(value, list | tuple):
        value = [_table(options, value, reader)] * 2
    if len(value) != 2:
        raise options.refuse("idf", value, _WANTED)
    return Weighting(
        "given", (_table(options, value[0], reader), _table(options, value[1], reader))
    )


def read_weighting(options: Options, reader: Reader) -> Weighting:
    options.require_for_hash("idf")
    weighting = _interpret(options, options.raw("idf", "uniform"), reader)
    options.sign("idf", weighting.label)
    # A pickle carries a table by value, since its file may not exist where it is opened.
    options.given["idf"] = weighting.label if weighting.origin == "builtin" else weighting
    return weighting
