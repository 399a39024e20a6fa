"""GRADE learns to rank the true next turn of a dialogue above a hard negative."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from textmetrics.core.arrays import Floats
from textmetrics.core.errors import InputError
from textmetrics.embedders.checkpoint import Checkpoint, pack_weights, pack_words
from textmetrics.encoders import pinned
from textmetrics.encoders.loading import load_encoder
from textmetrics.encoders.pairs import frame_pairs
from textmetrics.encoders.states import layer_states
from textmetrics.encoders.terms import term_embedder
from textmetrics.graph import ConceptGraph
from textmetrics.graph.conceptnet.vectors import MAX_HOPS
from textmetrics.metrics.dialogue.grade import TURNS
from textmetrics.metrics.dialogue.grade_nodes import (
    NarrowTerms,
    Nodes,
    carried_graph,
    open_graph,
    pack_graph,
)
from textmetrics.nn.backbone import Backbone
from textmetrics.nn.classifier import Classifier
from textmetrics.nn.grade import GradeHead
from textmetrics.text.canonical import canonical
from textmetrics.text.keywords import KeywordTable
from textmetrics.text.tagger import load_tagger
from textmetrics.training.examples import data
from textmetrics.training.examples.dull import DullReplies
from textmetrics.training.examples.triples import Texts, Triples
from textmetrics.training.job import Job
from textmetrics.training.settings import FULL_TUNING, EncoderSettings, File, Positive, Share, later

# The shares of the graph's links that a step may see; 0 stands for graph=none.
_DENSITIES = (1.0, 1.0, 0.5, 0.25, 0.0)
_NEGATIVE_TOKENS = 28
_GRAPH_ALONE: dict[str, Any] = {"batch": 32, "rate": 2e-3, "checks": 2}
_OF_THE_GRAPH = (
    *("tagger", "vectors", "node_width", "hops", "neighbors", "hop_weights", "edge_drop"),
    *("thinning", "graph_epochs", "graph_layers", "heads", "head_width"),
    *("graph_share", "unseen_words"),
)


@dataclass(frozen=True, kw_only=True)
class GradeSettings(EncoderSettings):
    graph: File = ""
    tagger: File = "auto"
    graph_branch: bool = True
    vectors: Literal["encoder", "numberbatch"] = "encoder"
    node_width: Positive = 128
    hops: int = 2
    neighbors: Positive = 10
    hop_weights: bool = True
    edge_drop: Share = 0.2
    thinning: bool = True
    graph_epochs: float = 1.0
    graph_layers: Positive = 3
    heads: Positive = 4
    head_width: Positive = 32
    hidden: Positive = 256
    negatives: Literal["hard", "lexical", "embedding", "random"] = "hard"
    negative_vectors: Literal["input", "pooled"] = "input"
    decoys: Share = 0.35
    margin: Share = 0.1
    across_batch: bool = True
    valid_examples: Positive = 640
    graph_share: float = later(0.0)
    unseen_words: bool = later(False)
    dull: Share = later(0.0)
    start: File = later("")


_SMALL = GradeSettings(
    **pinned.BERT,
    steps=2600,
    batch=16,
    tuned_layers=8,
    rate=2e-4,
    checks=4,
    encoder_rate=7e-4,
    warmup=0.05,
)
RECIPES = {
    "matching": replace(
        _SMALL,
        max_tokens=256,
        dull=0.15,
        graph_share=0.1,
        unseen_words=True,
        graph_layers=1,
        graph_epochs=2,
    ),
    "small": _SMALL,
    "paper": replace(
        _SMALL,
        **FULL_TUNING,
        steps=0,
        epochs=5,
        rate=2e-5,
        encoder_rate=2e-5,
        warmup=0.1,
        clip=10,
        checks=10,
        patience=10,
        dtype="float32",
        vectors="numberbatch",
        thinning=False,
        graph_epochs=0,
        head_width=75,
        hidden=512,
        negative_vectors="pooled",
        decoys=0,
        across_batch=False,
        valid_examples=12_000,
    ),
}


def _response_vectors(
    job: Job, backbone: Backbone, settings: GradeSettings, texts: Sequence[str]
) -> Floats:
    """From the untuned encoder: its pooled output, or the mean of its input embeddings."""
    model = backbone.model
    if settings.negative_vectors == "input":
        return term_embedder(model)(texts)
    pairs = frame_pairs(model, texts, max_tokens=_NEGATIVE_TOKENS)
    encoder = load_encoder(model, "float32", job.device)
    first = layer_states(encoder, pairs, encoder.depth, job.threads, rows=pairs.offsets[:-1])
    with torch.random.fork_rng([]), torch.no_grad():
        pooler = Classifier(model, encoder.width, 2)
        return pooler.pooled(torch.from_numpy(first)).numpy() if pooler.start_from(model) else first


def _keywords(job: Job, dialogues: list[tuple[str, ...]], settings: GradeSettings) -> KeywordTable:
    def fit() -> tuple[str, dict[str, tuple[str, float]]]:
        tagger, turns = load_tagger(settings.tagger), [turn for d in dialogues for turn in d]
        name = "rules" if tagger is None else f"spaCy's {tagger.meta['lang']}_{tagger.meta['name']}"
        return name, KeywordTable.fit(turns, tagger, settings.unseen_words).entries

    name, entries = job.remember("keywords", fit)
    weights = np.array([weight for _, weight in entries.values()], np.float32)
    lemmas = [lemma for lemma, _ in entries.values()]
    job.arrays |= {
        "words": pack_words([*entries]),
        "lemmas": pack_words(lemmas),
        "weights": weights,
    }
    job.facts["Keywords"] = f"{np.count_nonzero(weights):,} words, tagged by {name}"
    stored = zip(lemmas, weights.tolist(), strict=True)
    return KeywordTable(dict(zip(entries, stored, strict=True)), settings.unseen_words)


def _lemmas(table: KeywordTable) -> list[str]:
    return sorted({lemma for lemma, weight in table.entries.values() if weight or not table.open})


def _narrow_terms(job: Job, backbone: Backbone, table: KeywordTable, width: int) -> NarrowTerms:
    """Node vectors on the principal axes of the keywords' input embeddings."""
    terms = term_embedder(backbone.model)
    wide = terms(_lemmas(table) or ["a"]).astype(np.float64)
    mean = wide.mean(axis=0)
    axes = np.linalg.eigh((wide - mean).T @ (wide - mean))[1].T[::-1][:width]
    job.arrays |= pack_weights("terms", {"weight": axes, "bias": (-axes @ mean).astype(np.float32)})
    return NarrowTerms(backbone.model, job.arrays["terms/weight"], job.arrays["terms/bias"])


def _nodes(
    job: Job, backbone: Backbone, graph: ConceptGraph | None, table: KeywordTable, s: GradeSettings
) -> list[Nodes]:
    """One for each density to train at, the whole graph first."""
    job.header["graph"] = graph and graph.content_hash
    job.facts["Graph"] = (
        "none"
        if graph is None
        else (f"`{graph.content_hash}`, {len(graph):,} terms and {graph.edge_count:,} edges")
    )
    embed: Callable[[list[str]], Floats] | None = None
    if s.vectors == "encoder":
        embed = _narrow_terms(job, backbone, table, s.node_width)
        if graph is not None and s.graph_share:
            job.arrays |= pack_graph(graph, _lemmas(table))
            graph = carried_graph(Checkpoint({}, job.arrays))
            job.facts["Graph"] += f"; {len(graph):,} terms and {graph.edge_count:,} links are kept"
    else:
        assert graph is not None
        job.header["numberbatch"] = graph.vectors_hash
    whole = Nodes(table, graph, embed, vars(s))
    if graph is None or not s.thinning:
        return [whole]
    thinner = (
        graph.thinned(keep, seed=s.seed) if keep else None for keep in _DENSITIES if keep < 1
    )
    return [whole] * _DENSITIES.count(1) + [Nodes(table, g, whole.lookup, vars(s)) for g in thinner]


def _open_graph(settings: GradeSettings) -> ConceptGraph | None:
    if settings.hops > MAX_HOPS:
        raise InputError(f"hops={settings.hops} is not valid; give 0 to {MAX_HOPS}")
    if not settings.graph_branch:
        if settings.graph not in ("", "none"):
            raise InputError("with graph_branch=false no graph is read; leave --graph out")
        return None
    graph = open_graph(settings.graph or None, "--graph ")
    if settings.vectors == "numberbatch" and (graph is None or graph.vectors_hash is None):
        raise InputError(
            "vectors=numberbatch needs a graph that has them; run `textmetrics graph fetch`, "
            "or give --set vectors=encoder"
        )
    return graph


def _train_graph_alone(
    job: Job,
    head: GradeHead,
    triples: Triples,
    graphs: Callable[[Texts, np.random.Generator], tuple[Any, ...]],
    checked: tuple[Any, ...],
    settings: GradeSettings,
) -> None:
    """The branch starts from nothing, and would stay idle beside an encoder that ranks already.

    Without the encoder a step costs little, so it sees all the data.
    """
    assert head.graph is not None
    branch = head.graph
    probe: Any = nn.Identity() if settings.graph_share else nn.Linear(settings.hidden, 1, False)

    def loss(inputs: tuple[Any, ...]) -> Tensor:
        true, wrong = probe(branch(*inputs)).view(2, -1)
        return nn.functional.softplus(wrong - true[:, None]).mean()

    kept = dict(job.arrays)
    job.fit(
        nn.ModuleList([branch, probe]),
        None,
        len(triples),
        lambda indices, random: loss(graphs(triples.texts(indices, easy=True), random)),
        lambda: float(loss(checked)),
        stage="graph-branch",
        settings=replace(settings, steps=0, epochs=settings.graph_epochs, **_GRAPH_ALONE),
    )
    job.arrays = kept
    if not settings.graph_share:
        head.add_graph_logit(probe.weight[0])


def train(job: Job, settings: GradeSettings) -> None:
    graph = _open_graph(settings)
    if not settings.graph_branch:
        recipe = RECIPES[job.header["recipe"]]
        settings.refuse_changes(recipe, _OF_THE_GRAPH, "with graph_branch=false")
    dialogues, held = (
        [tuple(map(canonical, turns)) for turns in part] for part in job.split(data.dialogues)
    )
    backbone = job.backbone(settings)
    nodes = []
    if settings.graph_branch:
        nodes = _nodes(job, backbone, graph, _keywords(job, dialogues, settings), settings)
    widths = backbone.width, nodes[0].width if nodes else 0
    head = GradeHead(backbone.model, *widths, vars(settings), job.threads)
    head.start_from(backbone.model)
    if settings.start:
        job.start_from(settings.start, head, backbone, head.with_text_branch)
    embed = functools.partial(_response_vectors, job, backbone, settings)
    dull = None
    if settings.dull:
        dull = DullReplies([response for _, response in data.exchanges(dialogues, TURNS)])
        job.facts["Dull replies"] = f"made of the {len(dull):,} commonest sentences"
    triples, valid = (
        Triples(
            part, embed, settings.negatives, settings.decoys, settings.seed, settings.dull, dull
        )
        for part in (dialogues, held)
    )
    sample = job.random("validation").permutation(len(valid))[: settings.valid_examples]
    batches = np.array_split(sample, -(-len(sample) // settings.batch))

    def graphs(texts: Texts, random: np.random.Generator | None) -> tuple[Any, ...]:
        """The graph branch's arguments. With ``random`` they are thinned, for training."""
        if not nodes:
            return ()
        if random is None:
            return nodes[0](*texts, job.threads)
        seed = int(random.integers(2**31))
        thinned = nodes[random.integers(len(nodes))]
        return thinned(*texts, job.threads, drop=settings.edge_drop, seed=seed)

    if head.graph and settings.graph_epochs:
        checked = graphs(valid.texts(sample, easy=True), None)
        _train_graph_alone(job, head, triples, graphs, checked, settings)

    def scores(texts: Texts, random: np.random.Generator | None) -> Tensor:
        """[2, triples]: the true responses' scores, and the wrong ones'."""
        contexts, responses = texts
        pairs = job.frame(backbone, list(map(" ".join, contexts)), responses, "first_start")
        # Trained together, the text would make up for whatever a matching branch adds.
        joint = () if settings.graph_share and settings.graph_epochs else graphs(texts, random)
        return head(backbone.first(pairs), *joint).sigmoid().view(2, -1)

    def ranking_loss(both: Tensor) -> Tensor:
        # Ranking against other contexts' negatives too puts all contexts on one scale.
        true = both[0, :, None] if settings.across_batch else both[0]
        return (both[1] - true + settings.margin).relu().mean()

    job.fit(
        head,
        backbone,
        len(triples),
        lambda indices, random: ranking_loss(scores(triples.texts(indices), random)),
        lambda: float(ranking_loss(torch.cat([scores(valid.texts(b), None) for b in batches], 1))),
    )
