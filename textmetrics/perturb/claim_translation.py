"""Paraphrase by translating out of English and back."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from textmetrics.core.errors import InputError
from textmetrics.perturb.frame import Materials, Perturbed, Row, pick
from textmetrics.text.evidence import document_sentences

USUAL_LANGUAGES = "fr,de"
# What T5's prompts and NLLB's vocabulary call each language.
_LANGUAGES = {
    "en": ("English", "eng_Latn"),
    "fr": ("French", "fra_Latn"),
    "de": ("German", "deu_Latn"),
    "es": ("Spanish", "spa_Latn"),
    "ro": ("Romanian", "ron_Latn"),
    "ru": ("Russian", "rus_Cyrl"),
    "zh": ("Chinese", "zho_Hant"),
}
_BATCH, _MOST_TOKENS = 32, 256


def _language_token(tokenizer: Any, language: str) -> str:
    """The tag of a language in M2M-100, NLLB or mBART-50."""
    tags = (f"__{language}__", _LANGUAGES[language][1], f"{language}_")
    known = (*tokenizer.all_special_tokens, *getattr(tokenizer, "lang_code_to_id", ()))
    for token in (*getattr(tokenizer, "lang_token_to_id", ()), *known):
        if token.startswith(tags):
            return token
    raise InputError(f"{tokenizer.name_or_path} does not translate {language}; leave that out")


class _Model:
    """One sequence-to-sequence model, which decodes greedily, in int8."""

    def __init__(self, name: str) -> None:
        from textmetrics.encoders.backends.transformers_encoder import run_in_int8
        from textmetrics.encoders.writers import load_writer

        self._tokenizer, self._network = load_writer(name, "Seq2SeqLM", "name a translation model")
        run_in_int8(self._network, name)

    def translate(self, texts: Sequence[str], source: str, target: str) -> list[str]:
        """A text that is too long for the model gives an empty one."""
        from textmetrics.nn.inference import inference

        tokenizer, forced, prompt = self._tokenizer, {}, ""
        if "t5" in self._network.config.model_type:
            prompt = f"translate {_LANGUAGES[source][0]} to {_LANGUAGES[target][0]}: "
        elif hasattr(tokenizer, "src_lang"):
            tokenizer.src_lang = _language_token(tokenizer, source).strip("_")
            tag = tokenizer.convert_tokens_to_ids(_language_token(tokenizer, target))
            forced = {"forced_bos_token_id": tag}
        ids = [tokenizer(prompt + text, verbose=False)["input_ids"] for text in texts]
        order = [at for at, text in enumerate(texts) if text and len(ids[at]) <= _MOST_TOKENS]
        order.sort(key=lambda at: len(ids[at]))
        found = [""] * len(texts)
        for start in range(0, len(order), _BATCH):
            some = order[start : start + _BATCH]
            padded = tokenizer(
                [prompt + texts[at] for at in some], padding=True, return_tensors="pt"
            )
            with inference(None):
                written = self._network.generate(
                    input_ids=padded["input_ids"],
                    attention_mask=padded["attention_mask"],
                    max_length=8 + 2 * len(ids[some[-1]]),
                    num_beams=1,
                    do_sample=False,
                    **forced,
                )
            for at, row in zip(some, written, strict=True):
                found[at] = tokenizer.decode(row, skip_special_tokens=True).strip()
        return found


class Translator:
    """``names`` is one model for both ways, or ``OUT,BACK``. ``{language}`` in a name is filled in.

    ``languages`` are the codes of those to go through, with commas between.
    """

    def __init__(self, names: str | os.PathLike[str], languages: str | None = None) -> None:
        self._names = [name.strip() for name in str(names).split(",")]
        if not isinstance(names, str | os.PathLike) or len(self._names) > 2 or "" in self._names:
            raise InputError(
                "back-translation needs a translator; name one model that translates both ways, "
                "or two as OUT,BACK"
            )
        self.languages = [code.strip() for code in str(languages or USUAL_LANGUAGES).split(",")]
        others = [code for code in _LANGUAGES if code != "en"]
        if not set(self.languages) <= set(others):
            raise InputError(
                f"languages={languages!r} is not valid; give some of {','.join(others)}"
            )
        self._models: dict[str, _Model] = {}

    def _model(self, name: str, language: str) -> _Model:
        name = name.replace("{language}", language)
        if name not in self._models:
            self._models[name] = _Model(name)
        return self._models[name]

    def round_trip(self, texts: Sequence[str], language: str) -> list[str]:
        out, back = self._model(self._names[0], language), self._model(self._names[-1], language)
        return back.translate(out.translate(texts, "en", language), language, "en")


def _translator(materials: Materials) -> Translator:
    return Translator(materials.translator, materials.languages)


def back_translation(row: Row, materials: Materials) -> Perturbed | None:
    """Sentence by sentence, since translation models drop parts of longer texts."""
    translator = materials.once(_translator)
    sentences = [row.text[start:stop] for start, stop in document_sentences(row.text)]
    returned = translator.round_trip(sentences, pick(row.random, translator.languages))
    if not any(returned):
        return None
    text = " ".join(new or old for new, old in zip(returned, sentences, strict=True))
    return Perturbed(text, ("back_translation",))
