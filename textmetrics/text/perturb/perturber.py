"""The table of kinds, and the seeding that makes a row's result its own."""

from __future__ import annotations

import dataclasses
import difflib
import hashlib
import json
from numbers import Integral
from typing import Any

import numpy as np

from textmetrics.core.errors import InputError
from textmetrics.text.perturb.frame import Kind, Materials, Perturbed, Row

KINDS: dict[str, Kind] = {}


def find_kind(name: str) -> Kind:
    if not isinstance(name, str) or name not in KINDS:
        close = difflib.get_close_matches(str(name), KINDS, 1)
        hint = f" (did you mean {close[0]}?)" if close else ""
        raise InputError(f"there is no perturbation {name!r}{hint}; give one of {', '.join(KINDS)}")
    return KINDS[name]


class Perturber:
    """Applies ``kinds`` to one row at a time. A material that is None counts as not given."""

    def __init__(self, kinds: list[str], seed: int, **materials: Any) -> None:
        self.uses = {name for kind in kinds for name in find_kind(kind).uses}
        if isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"seed={seed!r} is not valid; give a whole number from 0")
        given = {name: value for name, value in materials.items() if value is not None}
        for name in sorted(given.keys() - self.uses):
            raise InputError(f"{name} has no effect on {' or '.join(kinds)}; leave it out")
        self._seed, self.materials = int(seed), Materials(**given)

    def draw_on(self, pool: Any) -> None:
        self.materials = dataclasses.replace(self.materials, pool=pool, _made={})

    def apply(self, kind: str, text: str, source: str = "") -> Perturbed:
        source = source if "sources" in KINDS[kind].uses else ""
        digest = hashlib.sha256(json.dumps([self._seed, kind, text, source]).encode()).digest()
        row = Row(text, source, np.random.default_rng(int.from_bytes(digest)))
        result = KINDS[kind].apply(row, self.materials)
        return Perturbed(text) if result is None or result.text == text else result
