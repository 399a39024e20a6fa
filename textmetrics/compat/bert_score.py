"""The interface of the ``bert_score`` package, 0.3.13."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from textmetrics import __version__
from textmetrics.compat.translate import dict_weighting, load_resident
from textmetrics.contract.suite import Suite
from textmetrics.core.errors import InputError
from textmetrics.core.options import Options
from textmetrics.core.spec import parse_spec
from textmetrics.embedders.idf import Idf
from textmetrics.embedders.weighting import Weighting, read_weighting
from textmetrics.io.inputs import Inputs
from textmetrics.io.rated import RatedRows
from textmetrics.metrics.embedding.base import EmbeddingMetric
from textmetrics.metrics.embedding.bertscore_tables import encoder_for, tuned_layer

__all__ = ["BERTScorer", "score"]


def _read_baselines(path: str) -> dict[int, tuple[float, ...]]:
    names = ["LAYER", "P", "R", "F"]
    rows, baselines = RatedRows.of(Inputs([path], format="csv", expected=names)), {}
    for row, (layer, *figures) in enumerate(zip(*map(rows.numbers, names), strict=True)):
        if not layer.is_integer() or layer in baselines or np.isnan(figures).any():
            raise InputError(f"{rows.place(row)}: give each layer once, with its P, R and F")
        baselines[int(layer)] = tuple(figures)
    return baselines


class BERTScorer:
    """A resident scorer with the arguments of ``bert_score.BERTScorer``, and ``dtype``."""

    def __init__(
        self,
        model_type: str | None = None,
        num_layers: int | None = None,
        batch_size: int | None = None,
        nthreads: int | None = None,
        all_layers: bool = False,
        idf: bool = False,
        idf_sents: Sequence[str] | None = None,
        device: Any = None,
        lang: str | None = None,
        rescale_with_baseline: bool = False,
        baseline_path: str | None = None,
        use_fast_tokenizer: bool = False,
        *,
        dtype: str = "float32",
    ) -> None:
        if model_type is None and lang is None:
            raise InputError("no model is named; give model_type, or lang for that language's")
        if baseline_path is not None and not rescale_with_baseline:
            raise InputError("baseline_path has no effect alone; give rescale_with_baseline=True")
        if rescale_with_baseline and baseline_path is None and (lang or "").lower() != "en":
            raise InputError("only English baselines are built in; give lang='en' or baseline_path")
        self.model_type = str(model_type or encoder_for(lang or ""))
        self.lang, self.idf, self.all_layers = lang, idf, all_layers
        self.rescale_with_baseline = rescale_with_baseline
        self.use_fast_tokenizer = use_fast_tokenizer
        self._baselines = None if baseline_path is None else _read_baselines(baseline_path)
        self._options = {"device": device, "threads": nthreads, "dtype": dtype}
        self._batch_size = batch_size

        self.num_layers = tuned_layer(self.model_type) if num_layers is None else num_layers
        self._layers = [self.num_layers]
        if all_layers or self.num_layers in (None, -1):
            top = int(parse_spec(self._load(-1, batch_size).signature)[1]["layers"])
            self.num_layers = top if self.num_layers in (None, -1) else self.num_layers
            self._layers = [*range(top + 1)] if all_layers else [self.num_layers]
        self.metrics = [self._load(layer, batch_size) for layer in self._layers]
        self.weighting = Weighting("uniform")
        if idf_sents is not None:
            self.compute_idf(idf_sents)

    def _load(self, layer: int | None, batch_size: int | None) -> EmbeddingMetric:
        rescale, baseline = self.rescale_with_baseline and layer != -1, None
        if rescale and self._baselines is not None:
            if layer not in self._baselines:
                raise InputError(f"baseline_path has no line for layer {layer}; add one")
            baseline = self._baselines[layer]
        return load_resident(
            "bertscore",
            batch_size=batch_size,
            encoder=self.model_type,
            layers=layer,
            rescale=rescale,
            baseline=baseline,
            name=f"bertscore_{layer}" if self.all_layers else None,
            **self._options,
        )

    @property
    def hash(self) -> str:
        rescaled = "-rescaled" if self._baselines is None else "-custom-rescaled"
        return (
            f"{self.model_type}_L{self.num_layers}_{'idf' if self.idf else 'no-idf'}"
            f"_version={__version__}(textmetrics,{self._options['dtype']})"
            f"{rescaled if self.rescale_with_baseline else ''}"
            f"{'_fast-tokenizer' if self.use_fast_tokenizer else ''}"
        )

    def compute_idf(self, sents: Sequence[str]) -> None:
        self.weighting = Weighting("references").fit(sents, self.metrics[0].reader)

    def score(
        self,
        cands: Sequence[str],
        refs: Sequence[str] | Sequence[Sequence[str]],
        verbose: bool = False,
        batch_size: int | None = None,
        return_hash: bool = False,
    ) -> Any:
        """Tensors ``(P, R, F)``, or ``((P, R, F), hash)``; with ``all_layers``, [layer, row]."""
        import torch

        if self.idf and self.weighting.origin == "uniform":
            raise InputError("idf=True needs weights; give idf_sents, or call compute_idf first")
        metrics = self.metrics
        if batch_size not in (None, self._batch_size):
            metrics = [self._load(layer, batch_size) for layer in self._layers]
        if self.idf:
            metrics = [metric.with_weighting(self.weighting) for metric in metrics]
        start = time.perf_counter()
        found = Suite(metrics).score(cands, references=refs).values()
        stacked = np.array(
            [[s.parts[part] for s in found] for part in metrics[0].parts], np.float32
        )
        if verbose:
            print(f"scored {stacked.shape[-1]} rows in {time.perf_counter() - start:.2f} seconds")
        result = tuple(torch.from_numpy(part if self.all_layers else part[0]) for part in stacked)
        return (result, self.hash) if return_hash else result


def score(
    cands: Sequence[str],
    refs: Sequence[str] | Sequence[Sequence[str]],
    model_type: str | None = None,
    num_layers: int | None = None,
    verbose: bool = False,
    idf: bool | Mapping[int, float] | Idf = False,
    device: Any = None,
    batch_size: int | None = None,
    nthreads: int | None = None,
    all_layers: bool = False,
    lang: str | None = None,
    return_hash: bool = False,
    rescale_with_baseline: bool = False,
    baseline_path: str | None = None,
    use_fast_tokenizer: bool = False,
    *,
    dtype: str = "float32",
) -> Any:
    """As ``bert_score.score``; the model stays loaded between calls."""
    scorer = BERTScorer(
        model_type,
        num_layers,
        batch_size,
        nthreads,
        all_layers,
        bool(idf),
        device=device,
        lang=lang,
        rescale_with_baseline=rescale_with_baseline,
        baseline_path=baseline_path,
        use_fast_tokenizer=use_fast_tokenizer,
        dtype=dtype,
    )
    if idf and isinstance(idf, Mapping):
        scorer.weighting = dict_weighting(scorer.metrics[0], idf, idf)
    elif isinstance(idf, Idf):
        reader = scorer.metrics[0].reader
        scorer.weighting = read_weighting(Options("bertscore", {"idf": idf}, {}), reader)
    elif idf not in (None, False, True, {}):
        raise InputError(f"idf={idf!r} is not valid; give True, False, a dictionary or a tm.Idf")
    elif idf:
        scorer.weighting = Weighting("references")
    return scorer.score(cands, refs, verbose, return_hash=return_hash)
