"""The layers and baselines that BERTScore's authors published (bert_score 0.3.13)."""

# Models whose short name on the hub has moved under an owner.
_OWNERS = ("google-bert/", "distilbert/", "FacebookAI/", "albert/", "xlnet/", "google-t5/")

_LAYERS = {
    "bert-base-uncased": 9,
    "bert-large-uncased": 18,
    "bert-base-multilingual-cased": 9,
    "bert-base-chinese": 8,
    "distilbert-base-uncased": 5,
    "distilbert-base-multilingual-cased": 5,
    "distilroberta-base": 5,
    "roberta-base": 10,
    "roberta-large": 17,
    "roberta-large-mnli": 19,
    "xlm-roberta-base": 9,
    "xlm-roberta-large": 17,
    "albert-base-v2": 9,
    "xlnet-base-cased": 5,
    "facebook/bart-base": 6,
    "facebook/bart-large": 10,
    "facebook/bart-large-mnli": 11,
    "t5-small": 6,
    "t5-base": 11,
    "t5-large": 23,
    "microsoft/deberta-base-mnli": 9,
    "microsoft/deberta-large-mnli": 18,
    "microsoft/deberta-xlarge-mnli": 40,
    "microsoft/deberta-v3-base": 9,
    "microsoft/deberta-v3-large": 12,
    "microsoft/mpnet-base": 8,
    "allenai/scibert_scivocab_uncased": 8,
    "allenai/longformer-base-4096": 7,
    "dbmdz/bert-base-turkish-cased": 10,
    "google/bert_uncased_L-2_H-128_A-2": 1,
    "google/bert_uncased_L-4_H-256_A-4": 3,
}

# Precision, recall and F1 of unrelated English sentences, at the model's own layer.
_BASELINES = {
    "roberta-large": (0.83150584, 0.8314941, 0.83122575),
    "roberta-base": (0.8146725, 0.8146619, 0.814463),
    "bert-base-uncased": (0.35375935, 0.3537393, 0.35219112),
    "distilbert-base-uncased": (0.6666034, 0.66660464, 0.66620487),
}

_ENCODERS = {
    "en": "FacebookAI/roberta-large",
    "zh": "google-bert/bert-base-chinese",
    "tr": "dbmdz/bert-base-turkish-cased",
    "en-sci": "allenai/scibert_scivocab_uncased",
}


def _short(encoder: str) -> str:
    return encoder.partition("/")[2] if encoder.startswith(_OWNERS) else encoder


def encoder_for(language: str) -> str:
    return _ENCODERS.get(language.lower(), "google-bert/bert-base-multilingual-cased")


def tuned_layer(encoder: str) -> int | None:
    return _LAYERS.get(_short(encoder))


def english_baseline(encoder: str, layer: object) -> tuple[float, float, float] | None:
    return _BASELINES.get(_short(encoder)) if layer == tuned_layer(encoder) else None
