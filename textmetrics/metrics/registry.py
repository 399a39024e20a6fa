"""Finding metrics by name, and building them from specs."""

from __future__ import annotations

import functools
import pkgutil
from collections.abc import Iterable, Sequence
from importlib.metadata import entry_points
from typing import Any, overload

from textmetrics.core.errors import InputError
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.options import HASH_PREFIX, suggest
from textmetrics.metrics.rows import COMMON_FIELDS
from textmetrics.metrics.scores import Scores
from textmetrics.metrics.spec import parse_spec
from textmetrics.metrics.suite import Suite

ENTRY_POINT_GROUP = "textmetrics.metrics"
_RESIDENT_METRICS = 4

_BUILT_IN = {
    "adem": "adem:Adem",
    "adversarial": "adversarial:Adversarial",
    "apes": "cloze:Apes",
    "autojudge": "autojudge:AutoJudge",
    "bert_ruber": "ruber:BertRuber",
    "bertscore": "bertscore:BertScore",
    "bleu": "bleu:Bleu",
    "bleurt": "bleurt:Bleurt",
    "chrf": "chrf:Chrf",
    "dialogue_similarity": "dialogue_similarity:DialogueSimilarity",
    "disscore": "union:DisScore",
    "edmundson": "edmundson:Edmundson",
    "enc_doc": "pooled_cosine:EncDoc",
    "enc_ref": "pooled_cosine:EncRef",
    "entailment": "entailment:Entailment",
    "factcc": "factcc:FactCC",
    "factccx": "factcc:FactCCX",
    "fbd": "fbd:Fbd",
    "grade": "grade:Grade",
    "huse": "huse:Huse",
    "icsi": "icsi:Icsi",
    "input_similarity": "input_similarity:InputSimilarity",
    "learned_reward": "learned_reward:LearnedReward",
    "lexrank": "lexrank:LexRank",
    "meteor": "meteor:Meteor",
    "moverscore": "moverscore:MoverScore",
    "perplexity": "perplexity:Perplexity",
    "pyreval": "pyreval:PyrEval",
    "rouge1": "rouge:Rouge1",
    "rouge2": "rouge:Rouge2",
    "rougeL": "rouge:RougeL",
    "rougeLsum": "rouge:RougeLsum",
    "ruber": "ruber:Ruber",
    "smd": "moverscore:SentenceMoverDistance",
    "sms": "mover_similarity:SentenceMoverSimilarity",
    "summaqa": "cloze:SummaQa",
    "swms": "mover_similarity:SentenceAndWordMoverSimilarity",
    "theta_i": "theta_i:ThetaI",
    "union": "union:Union",
    "wmd": "moverscore:WordMoverDistance",
    "wms": "mover_similarity:WordMoverSimilarity",
}


def _plugged_in() -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}


def metric_kinds() -> list[str]:
    return sorted({*_BUILT_IN, *_plugged_in()})


def metric_class(kind: str) -> type[Metric]:
    if kind in _BUILT_IN:
        return pkgutil.resolve_name(f"textmetrics.metrics.{_BUILT_IN[kind]}")
    places = _plugged_in()
    if kind not in places:
        raise InputError(
            f"there is no metric {kind!r}{suggest(kind, metric_kinds())}; "
            "`textmetrics list` shows them all"
        )
    return pkgutil.resolve_name(places[kind])


def _load_one(spec: str | Metric, options: dict[str, Any]) -> Metric:
    if isinstance(spec, Metric):
        if options:
            raise InputError(f"{spec.name} is loaded already and takes no options; give its spec")
        return spec
    if not isinstance(spec, str):
        raise InputError(f"{spec!r} is not a metric's name or spec; give one such as 'moverscore'")
    kind, given = parse_spec(spec)
    hashes = {
        key: given.pop(key).removeprefix(HASH_PREFIX)
        for key, value in list(given.items())
        if isinstance(value, str) and value.startswith(HASH_PREFIX)
    }
    given.update((key, value) for key, value in options.items() if value is not None)
    return metric_class(kind)(hashes, **given)


@overload
def load(spec: str | Metric, /, **options: Any) -> Metric: ...
@overload
def load(spec: Sequence[str | Metric], /, **options: Any) -> Suite: ...
def load(spec: str | Metric | Sequence[str | Metric], /, **options: Any) -> Metric | Suite:
    """Build a metric from a name, a spec or a signature, or a suite from a list of them.

    Keyword options override those in the spec, and go to every metric of a list.
    """
    if isinstance(spec, list | tuple):
        return Suite(_load_one(item, options) for item in spec)
    return _load_one(spec, options)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=_RESIDENT_METRICS)
def resident(spec: Any, **options: Any) -> Metric | Suite:
    return load(spec, **options)


def field_names(spec: Any) -> set[str]:
    """The keywords that are columns of text for a spec or a list of them, and so not options."""
    names = set(COMMON_FIELDS)
    for item in spec if isinstance(spec, list | tuple) else [spec]:
        metric = metric_class(parse_spec(item)[0]) if isinstance(item, str) else _load_one(item, {})
        names.update(metric.needs, metric.optional)
    return names


def score(spec: Any, /, candidates: Iterable[str], **keywords: Any) -> Scores | dict[str, Scores]:
    """Load a metric and score with it. The last few stay loaded, with the files they had read.

    Keywords are the metric's fields, such as ``references``, and its options.
    """
    names = field_names(spec)
    fields = {key: keywords.pop(key) for key in names & keywords.keys()}
    options = {k: tuple(v) if isinstance(v, list | set) else v for k, v in keywords.items()}
    key = tuple(spec) if isinstance(spec, list) else spec
    try:
        hash((key, *options.values()))
    except TypeError:
        return load(key, **options).score(candidates, **fields)
    return resident(key, **options).score(candidates, **fields)
