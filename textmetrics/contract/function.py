"""A plain function as a metric."""

from __future__ import annotations

import hashlib
import inspect
import marshal
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import Rows
from textmetrics.contract.scores import Measured
from textmetrics.core.errors import InputError, RowError
from textmetrics.core.options import Options
from textmetrics.core.ragged import offsets_of

_FIELDS = {"source": "sources", "context": "contexts", "prompt": "contexts"}


def _digest(function: Callable[..., Any]) -> str:
    """Follows the function's own code, though not what that calls."""
    function = getattr(function, "func", function)
    own: Any = function if inspect.isroutine(function) else type(function)
    try:
        text = inspect.getsource(own).encode()
    except (OSError, TypeError):  # typed at a prompt, or compiled
        text = marshal.dumps(own.__code__) if hasattr(own, "__code__") else repr(own).encode()
    return hashlib.sha256(text).hexdigest()[:16]


class FunctionMetric(Metric):
    """``f(candidate, reference)`` gives a number, and ``f(candidates, references)`` a list of them.

    The name of the first parameter tells which. A later one is the reference, unless it is named
    ``source`` or ``context``. It is always one text: of several references the best counts, and
    sources and turns are joined by line ends.
    """

    kind = "function"

    def configure(self, options: Options) -> None:
        options.require_for_hash("function")
        function = self._function = options.raw("function")
        try:
            parameters = inspect.signature(function).parameters.values()
        except (TypeError, ValueError):
            raise options.refuse("function", function, "a Python function") from None
        positional = (p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)
        names = [p.name for p in positional if p.default is p.empty]
        self.needs = tuple(_FIELDS.get(name.removesuffix("s"), "references") for name in names[1:])
        if not names or len(set(self.needs)) < len(self.needs):
            wanted = "one like f(candidate, reference), with source or context after it if needed"
            raise options.refuse("function", function, wanted)
        self._takes_lists = names[0].endswith("s") and names[0] != "hypothesis"
        label = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        self.name = options.text("name", label.strip("<>"))
        options.sign_hash("function", _digest(function))
        self.higher_is_better = options.flag("higher_is_better", True)
        ends = options.raw("range", ["-inf", "inf"])
        try:
            low, high = map(float, ends)
        except (TypeError, ValueError):
            low = high = math.nan
        if not low < high:
            raise options.refuse("range", ends, "two numbers, the lower first")
        self.range = low, high
        options.sign("range", [end if math.isfinite(end) else str(end) for end in self.range])

    def measure(self, rows: Rows) -> Measured:
        references = (
            rows.fields["references"] if "references" in self.needs else [("",)] * len(rows)
        )
        owners = [row for row, own in enumerate(references) for _ in own]
        columns = [[rows.candidates[row] for row in owners]]
        for field in self.needs:
            joined = ("\n".join(rows.fields[field][row]) for row in owners)
            flat = (text for own in references for text in own)
            columns.append(list(flat if field == "references" else joined))
        empty = np.array([not text.strip() for text in rows.candidates], bool)
        if not owners:
            return Measured(np.empty(0), flags={"empty": empty})
        found = self._function(*columns) if self._takes_lists else [*map(self._function, *columns)]
        try:
            values = np.array(found, np.float64).reshape(len(owners))
        except (TypeError, ValueError):
            raise InputError(
                f"{self.name} gave {found!r:.60} for {len(owners)} pairs; return one number for "
                "each. It gets lists if its first parameter is named in the plural, else one pair"
            ) from None
        if (outside := (values < self.range[0]) | (values > self.range[1])).any():
            at = int(outside.argmax())
            raise RowError(owners[at], f"{self.name} gave {values[at]:g}; widen its range=")
        best = np.fmax if self.higher_is_better else np.fmin
        values = best.reduceat(values, offsets_of(list(map(len, references)))[:-1])
        if not math.isnan(self.worst):
            values[empty] = self.worst
        return Measured(values, flags={"empty": empty})
