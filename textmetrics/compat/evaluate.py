"""The interface of Hugging Face's ``evaluate``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from textmetrics.compat import bert_score
from textmetrics.core.columns import as_list
from textmetrics.core.errors import InputError
from textmetrics.metrics import registry
from textmetrics.metrics.scores import Scores
from textmetrics.metrics.spec import parse_spec

__all__ = ["load"]

_ROUGE_TYPES = ["rouge1", "rouge2", "rougeL", "rougeLsum"]


class EvaluationModule:
    def __init__(self, spec: str, options: dict[str, Any]) -> None:
        self.name = registry.metric_class(parse_spec(spec)[0]).kind
        self._spec, self._options = spec, options
        self._columns: dict[str, list[Any]] = {}

    def add_batch(self, *, predictions: Sequence[str], **fields: Any) -> None:
        """Keep rows for the next ``compute``."""
        batch = {k: as_list(v, k) for k, v in {"predictions": predictions, **fields}.items()}
        if len({len(column) for column in batch.values()}) > 1:
            sizes = ", ".join(f"{len(column)} {field}" for field, column in batch.items())
            raise InputError(f"the batch has {sizes}; give one of each per row")
        for field, column in batch.items():
            self._columns.setdefault(field, []).extend(column)

    def add(self, *, prediction: str, **fields: Any) -> None:
        columns = {key.removesuffix("s") + "s": [value] for key, value in fields.items()}
        self.add_batch(predictions=[prediction], **columns)

    def compute(
        self, *, predictions: Sequence[str] | None = None, **keywords: Any
    ) -> dict[str, Any]:
        """Score the rows kept and those given. Other keywords are the metric's options.

        The spec ``bertscore`` takes and returns what evaluate's module does. Any other gives the
        corpus figure under the metric's name, ``scores``, each part, and ``hashcode``.
        """
        names = registry.field_names(self._spec) & keywords.keys()
        fields = {name: column for name in names if (column := keywords.pop(name)) is not None}
        kept = self._columns
        self._columns = {field: list(column) for field, column in kept.items()}
        try:
            if predictions is not None:
                self.add_batch(predictions=predictions, **fields)
            elif fields or not kept:
                raise InputError("there are no predictions; give them here, or to add_batch first")
            result = self._score(self._columns.pop("predictions"), self._options | keywords)
        except BaseException:
            self._columns = kept  # so that the call can be repeated with its fault mended
            raise
        self._columns = {}
        return result

    def _score(self, candidates: list[str], options: dict[str, Any]) -> dict[str, Any]:
        if self._spec == "bertscore":
            references = self._columns.get("references", [])
            parts, hashcode = bert_score.score(candidates, references, return_hash=True, **options)
            lists = [part.tolist() for part in parts]
            return dict(zip(("precision", "recall", "f1"), lists, strict=True), hashcode=hashcode)
        scores = cast(Scores, registry.score(self._spec, candidates, **self._columns, **options))
        return {
            self.name: scores.corpus,
            "scores": None if scores.values is None else scores.values.tolist(),
            **{name: part.tolist() for name, part in scores.parts.items()},
            "hashcode": scores.signature,
        }


class RougeModule(EvaluationModule):
    """Several kinds of ROUGE at once, with evaluate's ``rouge_types`` and ``use_aggregator``.

    An aggregate is the mean F1 itself, which evaluate estimates by a random bootstrap.
    """

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(_ROUGE_TYPES[0], options)
        self.name = "rouge"

    def _score(self, candidates: list[str], options: dict[str, Any]) -> dict[str, Any]:
        kinds, aggregate = options.pop("rouge_types", None), options.pop("use_aggregator", True)
        kinds = _ROUGE_TYPES if kinds is None else as_list(kinds, "rouge_types")
        if not all(kind in _ROUGE_TYPES for kind in kinds):
            raise InputError(f"rouge_types={kinds!r} is not valid; give some of {_ROUGE_TYPES}")
        if options.pop("tokenizer", None) is not None:
            raise InputError('rouge takes no tokenizer; for any script, give tokenize="unicode"')
        results = registry.score(list(dict.fromkeys(kinds)), candidates, **self._columns, **options)
        return {
            kind: scores.corpus if aggregate else cast(Any, scores.values).tolist()
            for kind, scores in cast(dict[str, Scores], results).items()
        }


def load(spec: str, /, **options: Any) -> EvaluationModule:
    """A module for ``rouge``, or any metric's name or spec. A model loads at the first use."""
    return RougeModule(options) if spec == "rouge" else EvaluationModule(spec, options)
