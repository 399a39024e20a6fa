"""BLEURT (Sellam et al., 2020): pre-training on synthetic pairs, then regression on ratings."""

from __future__ import annotations

import dataclasses
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from textmetrics.core.arrays import Floats, Ints
from textmetrics.core.errors import InputError
from textmetrics.core.ragged import runs_within
from textmetrics.encoders import pinned
from textmetrics.encoders.pairs import FramedPairs
from textmetrics.io.rated import RatedRows
from textmetrics.nn.backbone import Backbone
from textmetrics.nn.pair_regressor import PairRegressor, pool_pairs
from textmetrics.text.segments import has_words
from textmetrics.training.examples.data import text_lists
from textmetrics.training.examples.ratings import Rated, note_agreement, ratings_of, split_rated
from textmetrics.training.examples.rewriters import Filler, RoundTrip
from textmetrics.training.examples.synthetic_pairs import Synthetic, load_teachers, synthesise
from textmetrics.training.examples.translation_examples import Example
from textmetrics.training.job import Job
from textmetrics.training.settings import FULL_TUNING, EncoderSettings, File, later
from textmetrics.training.trainers.penalty_groups import remembered_groups
from textmetrics.training.trainers.penalty_model import PenaltyTrainer

log = logging.getLogger(__name__)
_COPIES_OF_A_SENTENCE = 4
_SYNTHETIC_HELD_OUT = 2000
_RIDGE_EXAMPLES = 2048
_GROUP_SIZE = 4


@dataclass(frozen=True, kw_only=True)
class BleurtSettings(EncoderSettings):
    """``synthetic`` is the most pairs to pre-train on; 0 skips that stage.

    They are made from ``sentences``, by default the training references, by the masked language
    model ``filler`` and the two ``translators``. ``signals`` are the metrics to predict.

    The ``linear`` head is the paper's. The one of ``penalties`` charges each token, reads sources
    too, also learns from about ``edits`` faults made from each text, and may ``start`` from a
    checkpoint. Without ``spaces``, pieces that only mark the start of a word are left out.
    """

    human: str = ""
    synthetic: int = 800
    synthetic_epochs: float = 1.0
    sentences: File = ""
    filler: str = pinned.DISTILBERT["encoder"]
    translators: str = "none"
    signals: str = f"bleu;rouge1;rouge2;chrf;bertscore:encoder={pinned.MINILM['encoder']}"
    head: Literal["linear", "penalties"] = later("linear")
    edits: float = later(0.0)
    spaces: bool = later(True)
    start: File = later("")


RECIPES = {
    "multilingual": BleurtSettings(
        **pinned.MDEBERTA,
        head="penalties",
        edits=2.5,
        spaces=False,
        synthetic=0,
        depth=11,
        tuned_layers=5,
        rank=32,
        max_tokens=512,
        batch=8,
        rate=5e-4,
        encoder_rate=5e-4,
        checks=3,
        valid_share=0.08,
    ),
    "small": BleurtSettings(
        **pinned.NLI_DEBERTA,
        depth=10,
        tuned_layers=4,
        max_tokens=512,
        cache_megabytes=1000,
        epochs=1,
        batch=16,
        rate=1e-4,
        encoder_rate=7e-4,
        checks=3,
        valid_share=0.08,
    ),
    "paper": BleurtSettings(
        encoder="google-bert/bert-large-uncased",
        **FULL_TUNING,
        max_tokens=512,
        steps=40_000,
        rate=1e-5,
        encoder_rate=1e-5,
        checks=26,
        patience=26,
        valid_share=0.1,
        synthetic=6_500_000,
        synthetic_epochs=4,
        filler=pinned.BERT["encoder"],
        translators="Helsinki-NLP/opus-mt-en-de,Helsinki-NLP/opus-mt-de-en",
        signals="bleu;rouge2;bertscore;entailment",
    ),
}


def _regress(
    job: Job,
    backbone: Backbone,
    pairs: FramedPairs,
    targets: Floats,
    count: int,
    stage: str,
    settings: BleurtSettings,
) -> Floats:
    """Fit a new head and the backbone to the first ``count`` pairs; predict the others."""
    head = PairRegressor(backbone.width, targets.shape[1]).to(job.device)
    wanted, held = torch.tensor(targets, device=job.device), np.arange(count, len(pairs))
    budget = 512 if job.device == "cpu" else 16_384

    def pooled(items: Ints) -> Tensor:
        # Attention is padded, so pairs of about one length go together.
        order = np.argsort(pairs.lengths[items], kind="stable")
        runs = runs_within(pairs.lengths[items[order]], budget)
        parts = (pairs.take(items[order[run]]) for run in runs)
        return torch.cat([pool_pairs(backbone(part), part) for part in parts])[order.argsort()]

    def error(items: Ints) -> Tensor:
        return head.targets.error(head(pooled(items)), wanted[items])

    sample = job.random(stage).permutation(count)[:_RIDGE_EXAMPLES]
    log.info(f"{stage}: starting the head from a ridge regression on {len(sample):,} examples")
    backbone.eval()
    with torch.no_grad():
        head.start_from(pooled(sample), wanted[sample])
    job.fit(
        head,
        backbone,
        count,
        lambda items, _: error(items),
        lambda: float(error(held)),
        measure="share of variance unexplained",
        stage=stage,
        settings=settings,
    )
    with torch.no_grad():
        return head(pooled(held)).cpu().numpy()


def _make_synthetic(job: Job, settings: BleurtSettings, references: Sequence[str]) -> Synthetic:
    names = [] if settings.translators == "none" else settings.translators.split(",")
    if len(names) not in (0, 2):
        raise InputError(
            f"translators={settings.translators!r} is not valid; give none, or the model that "
            "translates the sentences and the one that translates back, with a comma between"
        )
    if settings.sentences:
        rows = text_lists(RatedRows.of(settings.sentences), ("text", "sentences"))
        references = [text for row in rows for text in row if has_words(text)]
    sentences, random = list(dict.fromkeys(references)), job.random("synthetic pairs")
    count = min(settings.synthetic, _COPIES_OF_A_SENTENCE * len(sentences))
    log.info(f"making {count:,} synthetic pairs")
    order = np.resize(random.permutation(len(sentences)), count)
    return synthesise(
        [sentences[index] for index in order],
        load_teachers(settings.signals, job.threads),
        None if settings.filler == "none" else Filler(settings.filler, job.device),
        [RoundTrip(name.strip(), job.device) for name in names],
        random,
    )


def _pretrain(
    job: Job, backbone: Backbone, settings: BleurtSettings, references: Sequence[str]
) -> None:
    made = Synthetic(*job.remember("synthetic", lambda: _make_synthetic(job, settings, references)))
    count = len(made.copies) - min(max(len(made.copies) // 10, 2), _SYNTHETIC_HELD_OUT)
    if count < 2:
        raise InputError(
            f"{len(made.copies)} synthetic pairs are too few to pre-train on; give more "
            "sentences or a higher synthetic, or synthetic=0"
        )
    job.facts["Signals"] = ", ".join(f"`{name}`" for name in made.signals)
    pairs = job.frame(backbone, made.originals, made.copies)
    targets = np.array(list(made.signals.values()), np.float32).T
    own = dataclasses.replace(settings, epochs=settings.synthetic_epochs, steps=0)
    _regress(job, backbone, pairs, targets, count, "pre-training", own)


def _one_reference_each(examples: Sequence[Rated]) -> list[Rated]:
    return [
        example._replace(fields={"references": (reference,)})
        for example in examples
        for reference in example.fields["references"]
    ]


def _check_pretraining(settings: BleurtSettings, recipe: BleurtSettings) -> None:
    if not settings.synthetic_epochs:
        raise InputError("synthetic_epochs=0 is not valid; to skip pre-training, give synthetic=0")
    if settings.synthetic and settings.tuned_layers:
        return
    cause = "tuned_layers=0" if settings.synthetic else "synthetic=0"
    for key in ("synthetic", "synthetic_epochs", "sentences", "filler", "translators", "signals"):
        if getattr(settings, key) not in (getattr(recipe, key), 0, "none"):
            raise InputError(f"{key} is for pre-training, which {cause} skips; leave one out")


def _learn_penalties(
    job: Job, backbone: Backbone, settings: BleurtSettings, rows: list[Rated], held: list[Rated]
) -> None:
    ratings = ratings_of(rows).tolist()
    low, high = job.header["range"] = min(ratings), max(ratings)

    def groups(name: str, own: list[Rated]) -> list[list[Example]]:
        scaled = [row._replace(rating=(row.rating - low) / (high - low)) for row in own]
        return remembered_groups(job, name, scaled, settings.edits, _GROUP_SIZE)

    taught = groups("examples", rows)
    trainer = PenaltyTrainer(job, backbone, taught + groups("held-examples", held))
    if settings.start:
        job.start_from(settings.start, trainer.head, backbone)
    else:
        trainer.start_fresh(len(taught))
    trainer.fit(len(taught))


def train(job: Job, settings: BleurtSettings) -> None:
    recipe, linear = RECIPES[job.header["recipe"]], settings.head == "linear"
    _check_pretraining(settings, recipe)
    if linear:
        settings.refuse_changes(recipe, ["edits", "start"], "with head=linear")
    elif settings.start:
        settings.refuse_changes(recipe, ["synthetic"], "with start")
    needs = ["references"] if linear else ["references", "sources"]
    examples, held = split_rated(job, settings.human, needs, either=not linear)
    if settings.max_tokens == recipe.max_tokens:
        most = min(recipe.max_tokens, job.source(settings.encoder, settings.revision).max_tokens)
        settings = dataclasses.replace(settings, max_tokens=most)
        job.header["settings"]["max_tokens"] = most
    backbone = job.backbone(settings)
    if settings.synthetic and settings.tuned_layers:
        texts = [text for example in examples for text in example.fields.get("references", ())]
        _pretrain(job, backbone, settings, texts or [example.candidate for example in examples])
    if not linear:
        return _learn_penalties(job, backbone, settings, examples, held)
    examples, held = map(_one_reference_each, (examples, held))
    count, examples = len(examples), examples + held
    references = [example.fields["references"][0] for example in examples]
    pairs = job.frame(backbone, references, [example.candidate for example in examples])
    ratings = ratings_of(examples)[:, None]
    scores = _regress(job, backbone, pairs, ratings, count, "training", settings)
    note_agreement(job, scores[:, 0], held)
