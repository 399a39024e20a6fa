"""The encoders that metrics use by default, at fixed commits, so that their numbers stay."""

from typing import Any


def _at(encoder: str, revision: str) -> dict[str, Any]:
    return {"encoder": encoder, "revision": revision}


BERT = _at("google-bert/bert-base-uncased", "86b5e0934494bd15c9632b12f734a8a67f723594")
DISTILBERT = _at("distilbert/distilbert-base-uncased", "12040accade4e8a0f71eabdb258fecc2e7e948be")
ENTITIES = _at("dslim/bert-base-NER", "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc")
GPT2 = _at("openai-community/gpt2", "607a30d783dfa663caf39e06633721c8d4cfcd7e")
MBERT = _at("google-bert/bert-base-multilingual-cased", "3f076fdb1ab68d5b2880cb87a0886f315b8146f8")
MDEBERTA = _at(
    "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli", "8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c"
)
MULTILINGUAL_MINILM = _at(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
)
MINILM = _at("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
NLI_DEBERTA = _at("cross-encoder/nli-deberta-v3-base", "6c749ce3425cd33b46d187e45b92bbf96ee12ec7")
ROBERTA_LARGE = _at("FacebookAI/roberta-large", "722cf37b1afa9454edce342e7895e588b6ff1d59")
SQUAD_READER = _at(
    "distilbert/distilbert-base-cased-distilled-squad", "564e9b582944a57a3e586bbb98fd6f0a4118db7f"
)

COMMITS: dict[str, str] = {
    pin["encoder"]: pin["revision"]
    for pin in (
        *(BERT, DISTILBERT, MINILM, NLI_DEBERTA, ROBERTA_LARGE, ENTITIES, GPT2, SQUAD_READER),
        *(MBERT, MDEBERTA, MULTILINGUAL_MINILM),
    )
}
# What takes the place of an English encoder under ``lang``.
MULTILINGUAL = {
    BERT["encoder"]: MBERT,
    DISTILBERT["encoder"]: MBERT,
    MINILM["encoder"]: MULTILINGUAL_MINILM,
    NLI_DEBERTA["encoder"]: MULTILINGUAL_MINILM,
}
SENTENCE_TOKENS = {MINILM["encoder"]: 256, MULTILINGUAL_MINILM["encoder"]: 128}
# Their heads have learnt a task in English alone.
ENGLISH_TASKS = {pin["encoder"] for pin in (NLI_DEBERTA, ENTITIES, SQUAD_READER)}
