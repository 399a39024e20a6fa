"""FactCC and FactCCX (Kryściński et al., 2020): a classifier of claims made from documents."""

from __future__ import annotations

import dataclasses
import functools
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from textmetrics.core.arrays import Ints
from textmetrics.core.errors import InputError
from textmetrics.embedders.public_classifier import labels_of
from textmetrics.encoders import pinned
from textmetrics.metrics.factuality.questions import (
    Question,
    Speller,
    consistent_label,
    tolerant_labels,
)
from textmetrics.metrics.factuality.word_vectors import word_vectors
from textmetrics.nn.backbone import Backbone
from textmetrics.nn.factcc import ConsistencyHead
from textmetrics.perturb.claim_translation import Translator
from textmetrics.text.evidence import WordVectors
from textmetrics.text.tagger import load_tagger
from textmetrics.training.examples.claim_examples import ask, span_targets
from textmetrics.training.examples.claim_rows import ASIDE, ClaimSource, read_sources
from textmetrics.training.examples.claims import (
    FEWEST_TOKENS,
    Claim,
    claims_of,
    draw_origin,
    paraphrases,
)
from textmetrics.training.job import Job
from textmetrics.training.settings import FULL_TUNING, EncoderSettings, File, Positive, Share, later

log = logging.getLogger(__name__)
# For a sentence that gives no claim, since no edit applies to it.
_REDRAWS = 6
_RECENT_DOCUMENTS = 32
Follows = Callable[[list[str], list[str]], Sequence[bool]]
Labelled = list[tuple[Claim, Question]]


@dataclass(frozen=True, kw_only=True)
class FactccSettings(EncoderSettings):
    """See docs/metrics/factcc.md. ``documents`` and ``paraphrases`` are upper bounds; 0 is all."""

    documents: int = 0
    draws: Positive = 1
    rewrite: bool = True
    balance: bool = True
    noise: Share = 0.05
    tagger: File = "auto"
    translator: str = ""
    languages: str = ""
    paraphrases: int = 0
    evidence: Literal["retrieval", "windows"] = "retrieval"
    evidence_tokens: Positive = 128
    span_weight: float = 0.3
    start: File = later("")


_SMALL = FactccSettings(
    **pinned.NLI_DEBERTA,
    documents=1000,
    tuned_layers=4,
    max_tokens=512,
    batch=16,
    rate=2e-4,
    encoder_rate=6e-4,
    checks=2,
    valid_share=0.01,
)
RECIPES = {
    "small": _SMALL,
    "answers": dataclasses.replace(
        _SMALL, start="factcc-v2", evidence_tokens=160, encoder_rate=4e-4, checks=3, valid_share=0.1
    ),
    "paper": FactccSettings(
        **pinned.BERT,
        **FULL_TUNING,
        rewrite=False,
        balance=False,
        noise=1.0,
        evidence="windows",
        evidence_tokens=440,
        span_weight=0.0,
        max_tokens=512,
        epochs=10,
        batch=96,
        rate=2e-5,
        encoder_rate=2e-5,
        warmup=0.0,
        weight_decay=0.0,
        checks=10,
        patience=10,
    ),
}


def generate(
    texts: Sequence[str], s: FactccSettings, random: np.random.Generator, follows: Follows | None
) -> list[list[Claim] | None]:
    """Each document's claims; None for one without a sentence to use. Without ``follows``, which
    vets them, there are no paraphrases."""
    tagger = load_tagger(s.tagger)
    drawn = (
        (at, draw_origin(t, random, tagger)) for at, t in enumerate(texts) for _ in range(s.draws)
    )
    origins = [(at, origin) for at, origin in drawn if origin]
    reworded = []
    if s.translator and follows:
        sentences = [origin.sentence for _, origin in origins[: s.paraphrases or None]]
        log.info(f"translating {len(sentences):,} sentences and back")
        reworded = paraphrases(sentences, Translator(s.translator, s.languages), random, follows)
    found: list[list[Claim] | None] = [None] * len(texts)
    options: dict[str, Any] = {"rewrite": s.rewrite, "balance": s.balance, "noise": s.noise}
    # From the end, so that each sentence's parse is freed as soon as it has been used.
    while origins:
        at, origin = origins.pop()
        paraphrase = reworded[len(origins)] if len(origins) < len(reworded) else ""
        claims = claims_of(origin, paraphrase, random, **options)
        for _ in range(_REDRAWS):
            if not claims and (other := draw_origin(texts[at], random, tagger)):
                claims = claims_of(other, "", random, **options)
        found[at] = (found[at] or []) + claims
    return found


def _examples(
    job: Job,
    s: FactccSettings,
    name: str,
    sources: list[ClaimSource],
    speller: Speller,
    vectors: WordVectors | None,
    follows: Follows | None,
) -> Labelled:
    random = job.random(f"{name} evidence")
    plain = [source for source in sources if source.claims is None]
    sources = [source for source in sources if source.claims is not None]
    made: list[Any] = [source.claims for source in sources]
    if plain:
        plain = [plain[at] for at in random.permutation(len(plain))[: s.documents or None]]
        texts = [source.texts[0] for source in plain]
        log.info(f"making {name} claims from {len(texts):,} documents")
        made += job.remember(name, lambda: generate(texts, s, job.random(name), follows))
    examples = []
    read = functools.lru_cache(_RECENT_DOCUMENTS)(speller.document)
    for source, claims in zip(sources + plain, made, strict=True):
        if claims:
            document = read(source.texts, s.evidence_tokens, vectors is not None, vectors)
            for claim in (Claim(*fields) for fields in claims):
                question = ask(claim, document, s.evidence == "windows", s.evidence_tokens, random)
                examples.append((claim, question))
    if len({claim.consistent for claim, _ in examples}) < 2:
        raise InputError(
            f"the {name} rows do not give both true and false claims; give more documents, "
            f"with sentences of {FEWEST_TOKENS} words or more"
        )
    kinds = Counter((claim.applied or ["copied"])[-1] for claim, _ in examples)
    job.facts[f"{name.capitalize()} claims"] = (
        f"{len(examples):,}, {np.mean([c.consistent for c, _ in examples]):.0%} of them consistent "
        f"(by their last step: {', '.join(f'{n:,} {kind}' for kind, n in kinds.most_common())}); "
        f"{made.count(None):,} documents had no sentence to use"
    )
    return examples


def _head(job: Job, backbone: Backbone, dropout: float) -> tuple[ConsistencyHead, bool]:
    """The encoder's own head if that tells entailment or consistency, and whether it does."""
    labels = labels_of(backbone.model)
    consistent = consistent_label(labels) if len(labels) > 1 else None
    if consistent is None:
        labels = ["consistent", "inconsistent"]
    head = ConsistencyHead(backbone.model, backbone.width, len(labels), consistent or 0, dropout)
    trained = head.classifier.start_from(backbone.model) and consistent is not None
    if consistent is None:
        head.classifier.output.reset_parameters()
    job.header |= {"labels": labels, "consistent": consistent or 0}
    return head, trained


def _check(s: FactccSettings, labelled: bool) -> None:
    if s.translator and labelled:
        raise InputError("the data has labelled claims, so none are made; leave translator out")
    if s.translator:
        Translator(s.translator, s.languages)
    elif s.languages or s.paraphrases:
        raise InputError("languages and paraphrases are for back-translation; give translator too")


def _within_reach(job: Job, s: FactccSettings) -> FactccSettings:
    """The lengths are upper bounds: the encoder limits the pair, and the claim needs some room."""
    most = min(s.max_tokens, job.source(s.encoder, s.revision).max_tokens)
    lengths: dict[str, Any] = {"max_tokens": most, "evidence_tokens": s.evidence_tokens}
    if s.evidence_tokens > most * 7 // 8:
        lengths["evidence_tokens"] = most // 2
        log.info(f"a pair has {most} tokens at most, so the evidence gets {most // 2}")
    job.header["settings"] |= lengths
    return dataclasses.replace(s, **lengths)


def train(job: Job, s: FactccSettings, spans_needed: bool = False) -> None:
    sources, held_sources = job.split(read_sources, lambda source: source.texts)
    has_documents = any(source.claims is None for source in sources)
    _check(s, labelled=not has_documents)
    if not has_documents:
        unread = ["documents", "draws", "rewrite", "balance", "noise"]
        # Marked answers teach the error alone, so the support has to be known already.
        keeps_spans = bool(s.start) and job.data.has("spans")
        if spans_needed and not keeps_spans:
            raise InputError(
                "labelled claims do not show their support; give documents too, or marked "
                "answers and --recipe answers, or train factcc"
            )
        unread += ["span_weight"] * (not keeps_spans)
        s.refuse_changes(RECIPES[job.header["recipe"]], unread, "on labelled claims")
        s = dataclasses.replace(s, span_weight=s.span_weight * keeps_spans)
        job.header["settings"]["span_weight"] = s.span_weight
    s = _within_reach(job, s)
    backbone = job.backbone(s)
    head, trained = _head(job, backbone, s.dropout)
    if s.start:
        earlier = job.start_from(s.start, head, backbone)
        if s.span_weight and not has_documents and not earlier.settings["span_weight"]:
            raise InputError(f"start={s.start} has no span heads; give span_weight=0, or documents")
    head.to(job.device)
    tolerant = tolerant_labels(job.header["labels"], job.header["consistent"])
    # Labelled claims meet the evidence that scoring finds for them.
    is_labelled = any(source.claims is not None for source in sources)
    vectors = word_vectors(backbone.model) if is_labelled else None
    speller = Speller(backbone.model.tokenizer, normalize=True)
    frame = functools.partial(job.frame, backbone)

    @torch.no_grad()
    def follows(old: list[str], new: list[str]) -> list[bool]:
        """Translators make mistakes. An entailment model can tell which to leave out."""
        if not trained:
            return [True] * len(old)
        head.eval(), backbone.eval()
        parts = (slice(start, start + s.batch) for start in range(0, len(old), s.batch))
        odds = [head(backbone.first(frame(old[part], new[part]))) for part in parts]
        return (torch.cat(odds) > 2).tolist()

    examples = _examples(job, s, "training", sources, speller, vectors, follows)
    held = _examples(job, s, "validation", held_sources, speller, vectors, None)

    def loss_of(batch: Labelled, true_share: float) -> Tensor:
        pairs = speller.frame([question for _, question in batch], frame)
        states = backbone(pairs) if s.span_weight else backbone.first(pairs)
        first = states[pairs.offsets[:-1]] if s.span_weight else states
        odds = head(first)
        if any(asides := [ASIDE in claim.applied for claim, _ in batch]):
            odds = torch.where(odds.new_tensor(asides) > 0, head.odds_of(tolerant, first), odds)
        true = odds.new_tensor([claim.consistent for claim, _ in batch])
        # Both classes weigh the same, so that 0.5 is the natural threshold.
        weights = 0.5 * (true / true_share + (1 - true) / (1 - true_share))
        total = functional.binary_cross_entropy_with_logits(odds, true, weights, reduction="sum")
        if s.span_weight:
            logits = head.span_logits(states)
            for index, (claim, question) in enumerate(batch):
                for column, tokens, right in span_targets(claim, question, pairs, index, speller):
                    choices = logits[pairs.offsets[index] + tokens, column]
                    total = total - s.span_weight / 4 * choices.log_softmax(0)[right]
        return total

    true_share, held_share = (
        float(np.mean([c.consistent for c, _ in e])) for e in (examples, held)
    )

    def loss(indices: Ints, _: np.random.Generator) -> Tensor:
        return loss_of([examples[index] for index in indices], true_share) / len(indices)

    def validate() -> float:
        batches = (held[start : start + s.batch] for start in range(0, len(held), s.batch))
        return sum(loss_of(batch, held_share).item() for batch in batches) / len(held)

    job.fit(head, backbone, len(examples), loss, validate)
