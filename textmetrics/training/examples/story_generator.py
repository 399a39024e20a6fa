"""Having a causal language model write stories that begin as people's do."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np

from textmetrics.core.errors import InputError
from textmetrics.encoders.language_model import load_language_model
from textmetrics.encoders.source import Model, open_source
from textmetrics.text.canonical_story import canonical_story
from textmetrics.text.segments import has_words
from textmetrics.training.examples.stories import Sentences, passages, sentences_of
from textmetrics.training.trainers.story_classifier import Contrast

log = logging.getLogger(__name__)
_BATCH = 16
MOST_WORDS = 200


def _like(human: Sentences, continuation: str) -> Contrast | None:
    """Both with as many sentences, so that neither length nor a cut end tells them apart."""
    written = sentences_of([continuation.strip()])
    if len(written) > 1 and not continuation.rstrip().endswith(written[-1]):
        written = written[:-1]
    count = min(len(human) - 1, len(written))
    if not has_words(canonical_story(" ".join(written[:count]), ())):
        return None
    return " ".join(human[: count + 1]), " ".join((human[0], *written[:count]))


class StoryGenerator:
    def __init__(self, name: str, top_k: int, device: str, threads: int) -> None:
        from transformers import AutoTokenizer

        model = open_source(name, None)
        if not isinstance(model, Model):
            raise InputError(f"{name} holds word vectors; give a causal model as the generator")
        self.name, self._top_k, self._threads = model.name, top_k, threads
        self._model, self._limit = load_language_model(model, "float32", device), model.max_tokens
        self._tokenizer = AutoTokenizer.from_pretrained(
            model.name, trust_remote_code=False, **model.hub_options
        )

    def _pieces(self, sentences: Sequence[str]) -> list[int]:
        # Tokenised or lower-case prompts would bring out the model's worst.
        text = canonical_story(" ".join(sentences), ())
        return self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]

    def contrasts(
        self, stories: Sequence[Sentences], random: np.random.Generator
    ) -> list[Contrast]:
        """The opening of each story, with the model's continuation of its first sentence."""
        openings = sorted((passages(story, MOST_WORDS)[0] for story in stories), key=_characters)
        room, found = min(self._limit // 2 - len(self._model.start), 2 * MOST_WORDS), []
        for start in range(0, len(openings), _BATCH):
            batch = openings[start : start + _BATCH]
            prompts = [self._pieces(story[:1])[-room:] for story in batch]
            count = min(room, max(len(self._pieces(story[1:])) for story in batch) + 8)
            seed = int(random.integers(2**62))
            written = self._model.sample(prompts, count, self._top_k, seed, self._threads)
            texts = self._tokenizer.batch_decode(written, skip_special_tokens=True)
            found += [pair for pair in map(_like, batch, texts) if pair]
            if not start % (10 * _BATCH):
                log.info(f"generated {start + len(batch):,} of {len(openings):,} stories")
        if not found:
            raise InputError(f"{self.name} continued none of the stories; name another generator")
        return found


def _characters(story: Sentences) -> int:
    return sum(map(len, story))
