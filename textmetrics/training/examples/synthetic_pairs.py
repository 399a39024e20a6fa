"""BLEURT's pre-training data: sentences, perturbed copies, and what other metrics make of them."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from textmetrics.contract.metric import Metric
from textmetrics.contract.registry import load_one
from textmetrics.core.errors import InputError, TextmetricsWarning
from textmetrics.training.examples.rewriters import Filler, RoundTrip

_MOST_MASKS = 15
_DROPPED_SHARE = 0.3
_TRANSLATED_SHARE = 0.5


class Synthetic(NamedTuple):
    """``signals[name][i]`` is a number to predict from ``originals[i]`` and ``copies[i]``."""

    originals: list[str]
    copies: list[str]
    signals: dict[str, list[float]]


def mask_words(words: Sequence[str], random: np.random.Generator) -> list[str | None]:
    """None in place of up to half of the words: scattered ones, or a run."""
    count = int(random.integers(1, min(_MOST_MASKS, (len(words) + 1) // 2) + 1))
    if random.random() < 0.5:
        gaps = set(random.choice(len(words), count, replace=False).tolist())
    else:
        start = int(random.integers(len(words) - count + 1))
        gaps = set(range(start, start + count))
    return [None if place in gaps else word for place, word in enumerate(words)]


def drop_words(text: str, random: np.random.Generator) -> str:
    """Any number of the words go, but not all."""
    words = text.split()
    if len(words) < 2:
        return text
    kept = random.choice(len(words), random.integers(1, len(words)), replace=False)
    return " ".join(words[place] for place in sorted(kept))


def _refill(texts: Sequence[str], filler: Filler | None, random: np.random.Generator) -> list[str]:
    masked = [mask_words(text.split(), random) for text in texts]
    if filler:
        return [" ".join(words) for words in filler.fill(masked, random)]
    pool = [word for text in texts for word in text.split()]
    return [" ".join(word or pool[random.integers(len(pool))] for word in each) for each in masked]


def load_teachers(specs: str, threads: int) -> list[Metric]:
    """The metrics of ``specs``, which have semicolons between them."""
    teachers = [
        load_one(spec.strip(), threads=threads) for spec in specs.split(";") if spec.strip()
    ]
    if not teachers:
        raise InputError("signals names no metric; give some, as in signals=bleu;rouge2")
    for teacher in teachers:
        if teacher.set_level or not teacher.usual_fields:
            raise InputError(
                f"{teacher.name} does not compare one text with another; take it out of signals"
            )
    return teachers


def _taught(teacher: Metric, originals: list[str], copies: list[str]) -> dict[str, NDArray]:
    with warnings.catch_warnings():
        # The user did not write these texts, and can do nothing about an empty one.
        warnings.simplefilter("ignore", TextmetricsWarning)
        scores = teacher.score(copies, **dict.fromkeys(teacher.usual_fields, originals))
    assert scores.values is not None
    parts = {f"{teacher.name}.{name}": part for name, part in scores.parts.items()}
    repeats = any(np.array_equal(part, scores.values) for part in parts.values())
    return parts if repeats else {teacher.name: scores.values, **parts}


def synthesise(
    originals: list[str],
    teachers: Sequence[Metric],
    filler: Filler | None,
    translators: Sequence[RoundTrip],
    random: np.random.Generator,
) -> Synthetic:
    """One copy of each text: refilled or translated there and back, then perhaps cut down.

    Without a ``filler``, gaps take random words of the other texts. A pair for which some signal
    is undefined is left out.
    """
    signals: dict[str, NDArray] = {}
    translated = random.random(len(originals)) < _TRANSLATED_SHARE * bool(translators)
    copies = np.array(originals, object)
    copies[~translated] = _refill(copies[~translated].tolist(), filler, random)
    if translators:
        there, back = translators
        abroad = there.translate(originals)
        copies[translated] = back.translate([abroad[at] for at in np.flatnonzero(translated)])
    texts = [drop_words(t, random) if random.random() < _DROPPED_SHARE else t for t in copies]
    if translators:
        signals["back_translated"] = translated.astype(float)
        signals["likelihood.copy"] = back.likelihood(abroad, texts)
        signals["likelihood.original"] = back.likelihood(there.translate(texts), originals)
    for teacher in teachers:
        signals |= _taught(teacher, originals, texts)
    kept = np.flatnonzero(np.isfinite(list(signals.values())).all(0))
    return Synthetic(
        [originals[at] for at in kept],
        [texts[at] for at in kept],
        {name: values[kept].tolist() for name, values in signals.items()},
    )
