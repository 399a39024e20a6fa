"""Finding metrics by name, and building them from specs."""

from __future__ import annotations

import functools
import pkgutil
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import entry_points
from typing import Any, overload

from textmetrics.contract.function import FunctionMetric
from textmetrics.contract.metric import Metric
from textmetrics.contract.rows import COMMON_FIELDS
from textmetrics.contract.scores import Scores
from textmetrics.contract.suite import Suite
from textmetrics.core.errors import InputError
from textmetrics.core.options import HASH_PREFIX, suggest
from textmetrics.core.spec import parse_spec

Spec = str | Metric | Callable[..., Any]
ENTRY_POINT_GROUP = "textmetrics.metrics"
_RESIDENT_METRICS = 4

_BUILT_IN = {
    "adem": "rated.adem:Adem",
    "adversarial": "sets.adversarial:Adversarial",
    "apes": "summary.cloze:Apes",
    "autojudge": "rated.autojudge:AutoJudge",
    "bert_ruber": "dialogue.ruber:BertRuber",
    "bertscore": "embedding.bertscore:BertScore",
    "bleu": "counting.bleu:Bleu",
    "bleurt": "rated.bleurt:Bleurt",
    "chrf": "counting.chrf:Chrf",
    "dialogue_similarity": "dialogue.similarity:DialogueSimilarity",
    "disscore": "fluency.union:DisScore",
    "edmundson": "summary.edmundson:Edmundson",
    "enc_doc": "embedding.pooled_cosine:EncDoc",
    "enc_ref": "embedding.pooled_cosine:EncRef",
    "entailment": "dialogue.entailment:Entailment",
    "exact_match": "counting.answer_match:ExactMatch",
    "factcc": "factuality.factcc:FactCC",
    "factccx": "factuality.factcc:FactCCX",
    "fbd": "sets.fbd:Fbd",
    "grade": "dialogue.grade:Grade",
    "huse": "sets.huse:Huse",
    "icsi": "summary.icsi:Icsi",
    "input_similarity": "summary.input_similarity:InputSimilarity",
    "learned_reward": "rated.learned_reward:LearnedReward",
    "lexrank": "summary.lexrank:LexRank",
    "meteor": "counting.meteor:Meteor",
    "moverscore": "embedding.moverscore:MoverScore",
    "perplexity": "fluency.perplexity:Perplexity",
    "pyreval": "summary.pyreval:PyrEval",
    "rouge1": "counting.rouge:Rouge1",
    "rouge2": "counting.rouge:Rouge2",
    "rougeL": "counting.rouge:RougeL",
    "rougeLsum": "counting.rouge:RougeLsum",
    "ruber": "dialogue.ruber:Ruber",
    "smd": "embedding.moverscore:SentenceMoverDistance",
    "sms": "embedding.mover_similarity:SentenceMoverSimilarity",
    "summaqa": "summary.cloze:SummaQa",
    "swms": "embedding.mover_similarity:SentenceAndWordMoverSimilarity",
    "ter": "counting.ter:Ter",
    "theta_i": "summary.theta_i:ThetaI",
    "token_f1": "counting.answer_match:TokenF1",
    "union": "fluency.union:Union",
    "wmd": "embedding.moverscore:WordMoverDistance",
    "wms": "embedding.mover_similarity:WordMoverSimilarity",
}
# Other names that people type, and the specs that each stands for.
_ALIASES = {
    "chrf++": ["chrf:word_order=2,name=chrf++"],
    "rouge": ["rouge1", "rouge2", "rougeL", "rougeLsum"],
    "sacrebleu": ["bleu:name=sacrebleu"],
}


def _plugged_in() -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}


def metric_kinds() -> list[str]:
    return sorted({*_BUILT_IN, *_plugged_in()})


def _meanings(spec: str) -> list[tuple[str, dict[str, Any]]]:
    """The kind and the options of each metric that a spec names. Case and hyphens do not count."""
    kind, given = parse_spec(spec)
    if kind in _BUILT_IN or kind in _plugged_in():
        return [(kind, given)]
    known = {name.lower(): [name] for name in _BUILT_IN} | _ALIASES
    meant = known.get(kind.lower().replace("-", ""))
    return [(own, fixed | given) for own, fixed in map(parse_spec, meant or ())] or [(kind, given)]


def _meaning(spec: str) -> tuple[str, dict[str, Any]]:
    if len(meant := _meanings(spec)) > 1:
        names = ", ".join(kind for kind, _ in meant)
        raise InputError(f"{spec} stands for {names}, but one metric is needed here; name one")
    return meant[0]


def _maker(kind: str) -> Any:
    """A subclass of :class:`Metric`, or a plug-in's plain function."""
    if kind == FunctionMetric.kind:
        return FunctionMetric
    if kind in _BUILT_IN:
        return pkgutil.resolve_name(f"textmetrics.metrics.{_BUILT_IN[kind]}")
    places = _plugged_in()
    if kind not in places:
        raise InputError(
            f"there is no metric {kind!r}{suggest(kind, [*metric_kinds(), *_ALIASES])}; "
            "`textmetrics list` shows them all"
        )
    return pkgutil.resolve_name(places[kind])


def metric_class(kind: str) -> type[Metric]:
    return maker if isinstance(maker := _maker(_meaning(kind)[0]), type) else FunctionMetric


def _load_each(spec: Spec, options: dict[str, Any]) -> list[Metric]:
    if isinstance(spec, Metric):
        if options:
            raise InputError(f"{spec.name} is loaded already and takes no options; give its spec")
        return [spec]
    if isinstance(spec, type) and issubclass(spec, Metric):
        return [spec(**options)]
    if callable(spec):
        return [FunctionMetric(function=spec, **options)]
    if not isinstance(spec, str):
        raise InputError(f"{spec!r} is not a metric's name or spec; give one such as 'moverscore'")
    return [_build(kind, given, options) for kind, given in _meanings(spec)]


def _build(kind: str, given: dict[str, Any], options: dict[str, Any]) -> Metric:
    hashes = {
        key: given.pop(key).removeprefix(HASH_PREFIX)
        for key, value in list(given.items())
        if isinstance(value, str) and value.startswith(HASH_PREFIX)
    }
    given.update((key, value) for key, value in options.items() if value is not None)
    if isinstance(maker := _maker(kind), type):
        return maker(hashes, **given)
    return FunctionMetric(hashes, **{"name": kind, "function": maker} | given)


@overload
def load(spec: Spec, /, **options: Any) -> Metric: ...
@overload
def load(spec: list[Any] | tuple[Spec, ...], /, **options: Any) -> Suite: ...
def load(spec: Spec | Sequence[Spec], /, **options: Any) -> Metric | Suite:
    """Build a metric from a name, a spec, a signature, a function or a subclass of ``Metric``.

    A list of those gives a suite, and so does ``rouge``. Keyword options override the spec's, and
    go to every metric.
    """
    if isinstance(spec, list | tuple):
        return Suite(metric for item in spec for metric in _load_each(item, options))
    metrics = _load_each(spec, options)  # type: ignore[arg-type]
    return Suite(metrics) if metrics[1:] else metrics[0]


def load_one(spec: Spec, /, **options: Any) -> Metric:
    """As :func:`load`, for a caller that has no use for a suite."""
    return (
        _build(*_meaning(spec), options) if isinstance(spec, str) else _load_each(spec, options)[0]
    )


@functools.lru_cache(maxsize=_RESIDENT_METRICS)
def resident(spec: Any, **options: Any) -> Metric | Suite:
    return load(spec, **options)


def field_names(spec: Any) -> set[str]:
    """The keywords that are columns of text for a spec or a list of them, and so not options."""
    names = set(COMMON_FIELDS)
    for item in spec if isinstance(spec, list | tuple) else [spec]:
        if isinstance(item, str):
            metrics: list[Any] = [metric_class(kind) for kind, _ in _meanings(item)]
        else:
            metrics = [load_one(item)]
        names.update(*((*metric.needs, *metric.optional) for metric in metrics))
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
