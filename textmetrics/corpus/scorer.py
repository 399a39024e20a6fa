"""Metrics as a function from a batch of columns to the same batch with scores."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from textmetrics.contract.metric import Metric
from textmetrics.contract.registry import load
from textmetrics.core.columns import as_list
from textmetrics.core.errors import InputError
from textmetrics.core.process import limit_threads
from textmetrics.corpus.scoring import output_columns, score_fields
from textmetrics.io.cells import dig, field_values
from textmetrics.io.columns import Header, field_name
from textmetrics.io.records import ColumnChoice, merge_columns
from textmetrics.io.write_parquet import ARROW_TYPES


def actor_threads() -> int | None:
    """The CPUs that Ray gave to this process, if it is an actor."""
    ray = sys.modules.get("ray")
    if ray is None or not ray.is_initialized() or ray.get_runtime_context().get_actor_id() is None:
        return None
    return max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1)))


class _TypedList(list[Any]):
    """A list that knows its Arrow type, which a first batch without flags would not reveal."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        super().__init__(column.to_pylist())
        self._type = column.type

    def __arrow_array__(self, type: pa.DataType | None = None) -> pa.Array:
        return pa.array(list(self), type or self._type)


class Scorer:
    """A callable for Ray Data's ``map_batches``, ``datasets.map``, pandas and Spark.

    It takes a dict of columns, an Arrow table or record batch, a data frame, or an iterator of
    those, and returns the same kind with the columns of ``textmetrics score`` added. The batch is
    not changed. A scorer holds its metrics loaded, and pickles as its settings.

    Args:
        metrics: A spec or a metric, or a list of them.
        columns: Column names by field, such as ``{"candidate": "answer"}``; references may be a
            list of names. Fields that are left out are recognised by their usual names.
        on_error: ``"stop"`` raises at a bad row; ``"skip"`` gives it null scores and a reason.
        **options: For every metric, as in :func:`textmetrics.load`.
    """

    def __init__(
        self,
        metrics: str | Metric | Sequence[str | Metric],
        *,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        on_error: str = "stop",
        **options: Any,
    ) -> None:
        if on_error not in ("stop", "skip"):
            raise InputError(f"on_error={on_error!r} is not valid; give 'stop' or 'skip'")
        specs = [metrics] if isinstance(metrics, str | Metric) else list(metrics)
        if (threads := actor_threads()) and all(isinstance(spec, str) for spec in specs):
            limit_threads(options.setdefault("threads", threads))
        self._suite = load(specs, **options)
        self._skip_errors = on_error == "skip"
        self._chosen = {
            field_name(field): [names] if isinstance(names, str) else list(names)
            for field, names in (columns or {}).items()
        }
        read = ("candidates", *self._suite.needs, *self._suite.optional)
        for field in self._chosen.keys() - set(read):
            raise InputError(f"no metric reads {field!r}; name columns for {', '.join(read)}")
        for metric in self._suite.values():
            if metric.set_level:
                raise InputError(
                    f"{metric.name} compares whole sets, so it has no column to add to a batch; "
                    "use `textmetrics score`, with --ray on a cluster, or the metric's score"
                )
            if metric.fits_references:
                raise InputError(
                    f"{metric.name} would fit its word weights on each batch alone; make a table "
                    "with `textmetrics idf fit` and give it as idf="
                )

    def schema(self, schema: pa.Schema) -> pa.Schema:
        """The Arrow schema of the result, given that of the input."""
        kinds = output_columns(self._suite, schema.names, self._skip_errors)
        added = [(name, ARROW_TYPES[kind]) for name, kind in kinds.items() if kind in ARROW_TYPES]
        return pa.schema([*schema, *added])

    def __call__(self, batch: Any) -> Any:
        if isinstance(batch, Iterator):
            return map(self, batch)
        if isinstance(batch, Mapping) and hasattr(batch, "pa_table"):
            # From `datasets`, which adds the input's columns itself, less its remove_columns.
            scored = self(batch.pa_table)
            return {
                name: _TypedList(scored[name]) for name in scored.column_names if name not in batch
            }
        if isinstance(batch, pa.Table | pa.RecordBatch):
            schema = self.schema(batch.schema)
            added = [
                pa.array(values, schema.field(name).type, from_pandas=True)
                for name, values in self._score(batch, batch.schema.names).items()
            ]
            return type(batch).from_arrays([*batch.columns, *added], schema=schema)
        if isinstance(batch, Mapping):
            return {**batch, **self._arrays(batch, list(batch))}
        if hasattr(batch, "assign"):
            return batch.assign(**self._arrays(batch, list(batch.columns)))
        raise InputError(
            f"a {type(batch).__name__} is not a batch; give a dict of columns, an Arrow table "
            "or a data frame"
        )

    def _arrays(self, batch: Any, names: list[Any]) -> dict[str, Any]:
        columns = self._score(batch, names)
        for name, values in columns.items():
            if isinstance(values, list):
                cells = (list(value) if isinstance(value, tuple) else value for value in values)
                columns[name] = np.fromiter(cells, object, len(values))
        return columns

    def _score(self, batch: Any, names: list[Any]) -> dict[str, Any]:
        names = [name for name in names if isinstance(name, str)]
        output_columns(self._suite, names, self._skip_errors)
        header = Header("the batch", names, option="columns={{{field!r}: NAME}}")
        needed = ("candidates", *self._suite.needs)
        found = ColumnChoice(self._chosen).columns(header, needed, self._suite.optional)

        def column(path: str) -> list[Any]:
            name, _, rest = (path, "", "") if path in names else path.partition(".")
            values = as_list(batch[name], name)
            return [dig(value, rest) for value in values] if rest else values

        fields = {
            field: merge_columns(
                [
                    field_values(column(c), field, holds_answer=c in found["candidates"])
                    for c in columns
                ]
            )
            for field, columns in found.items()
        }
        return score_fields(self._suite, fields, {}, self._skip_errors)[0]
