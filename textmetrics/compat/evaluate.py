"""The interface of Hugging Face's ``evaluate``."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any, cast

from textmetrics.compat import bert_score
from textmetrics.contract import registry
from textmetrics.contract.scores import Scores
from textmetrics.core.columns import as_list, nested_column, text_column
from textmetrics.core.errors import InputError, warn
from textmetrics.core.spec import parse_spec
from textmetrics.metrics.counting.bleu import Bleu
from textmetrics.text.segments import split_sentences
from textmetrics.text.wordnet import INSTALL_HINT, find_wordnet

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
        return self._result(registry.score(self._spec, candidates, **self._columns, **options))

    def _result(self, scores: Any) -> dict[str, Any]:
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
        if not all(
            isinstance(kind, str) and re.fullmatch("rouge([1-9]|L|Lsum)", kind) for kind in kinds
        ):
            raise InputError(
                f"rouge_types={kinds!r} is not valid; give rouge1 to rouge9, rougeL or rougeLsum"
            )
        if options.pop("tokenizer", None) is not None:
            raise InputError('rouge takes no tokenizer; for any script, give tokenize="auto"')
        specs = [
            re.sub("rouge([3-9])", r"rouge2:ngram=\1,name=\g<0>", k) for k in dict.fromkeys(kinds)
        ]
        options = {"tokenize": "ascii"} | options
        results = registry.score(specs, candidates, **self._columns, **options)
        return {
            kind: scores.corpus if aggregate else cast(Any, scores.values).tolist()
            for kind, scores in cast(dict[str, Scores], results).items()
        }


class BleuModule(EvaluationModule):
    """With evaluate's ``max_order`` and ``smooth``, but on sacreBLEU's scale of 0 to 100."""

    def _score(self, candidates: list[str], options: dict[str, Any]) -> dict[str, Any]:
        options = {"tokenize": None if "lang" in options else "13a"} | options
        if "max_order" in options:
            options["max_ngram_order"] = options.pop("max_order")
        if "smooth" in options:
            options["smooth_method"] = "add-k" if options.pop("smooth") else "none"
        return super()._score(candidates, options)


class SacreBleuModule(EvaluationModule):
    """Takes and returns what evaluate's module does."""

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__("bleu", options)
        self.name = "sacrebleu"

    def _score(self, candidates: list[str], options: dict[str, Any]) -> dict[str, Any]:
        options.pop("force", None)  # it only silences a warning of sacreBLEU's
        options["effective_order"] = options.pop("use_effective_order", False)
        options["tokenize"] = options.get("tokenize") or "13a"
        metric = cast(Bleu, registry.load("bleu", **options))
        totals = metric.score(candidates, **self._columns).totals
        score, *precisions, penalty = metric.corpus_figures(totals)[:, 0]
        counts = totals.astype(int).tolist()
        order = len(precisions)
        return {
            "score": float(score),
            "counts": counts[:order],
            "totals": counts[order : 2 * order],
            "precisions": list(map(float, precisions)),
            "bp": float(penalty),
            "sys_len": counts[order],
            "ref_len": counts[2 * order],
        }


class ChrfModule(EvaluationModule):
    def _score(self, candidates: list[str], options: dict[str, Any]) -> dict[str, Any]:
        found = super()._score(candidates, {"unicode": "raw"} | options)
        orders = {"char_order": 6, "word_order": 0, "beta": 2}
        return found | {"score": found["chrf"]} | {k: options.get(k, v) for k, v in orders.items()}


class MeteorModule(EvaluationModule):
    """With NLTK's words, and with WordNet, which evaluate downloads, if it is installed."""

    def _score(self, candidates: list[str], options: dict[str, Any]) -> dict[str, Any]:
        from nltk.tokenize import NLTKWordTokenizer

        def spaced(text: str) -> str:
            words = map(NLTKWordTokenizer().tokenize, split_sentences(text.replace("\n", " ")))
            return " ".join(chain.from_iterable(words))

        if not {"synonyms", "wordnet"} & options.keys():
            options["synonyms"] = "wordnet" if find_wordnet() else "none"
            if options["synonyms"] == "none":
                warn(f"meteor: evaluate also matches synonyms; for its numbers, {INSTALL_HINT}")
        if not {"tokenize", "lang"} & options.keys():
            options["tokenize"] = "none"
            candidates = list(map(spaced, text_column(candidates, "predictions")))
            references = nested_column(self._columns.get("references", []), "references")
            self._columns["references"] = [list(map(spaced, texts)) for texts in references]
        return super()._score(candidates, options)


def load(spec: str, /, **options: Any) -> EvaluationModule:
    """A module for one of evaluate's names, or any spec. A model loads at the first use."""
    if spec in ("rouge", "sacrebleu"):
        return (RougeModule if spec == "rouge" else SacreBleuModule)(options)
    own = {"bleu": BleuModule, "chrf": ChrfModule, "meteor": MeteorModule}
    return own.get(spec, EvaluationModule)(spec, options)
