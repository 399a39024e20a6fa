"""Seeded stand-ins for sentences, their vectors, dialogue graphs and an encoder."""

from pathlib import Path

import numpy as np

from textmetrics.core.ragged import Ragged

WORDS = 20_000
BERT_BASE = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12}
_ZIPF = 1 / np.arange(3, WORDS + 3)
_ZIPF /= _ZIPF.sum()


def sentence_pairs(count: int) -> tuple[Ragged, Ragged]:
    """Word ids of candidates and references: 25 words on average, of which half are shared."""
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(3.1, 0.45, count).astype(int).clip(3, 90)
    offsets = np.r_[0, lengths.cumsum()]
    references, others = rng.choice(WORDS, (2, offsets[-1]), p=_ZIPF)
    candidates = Ragged(np.where(rng.random(offsets[-1]) < 0.55, references, others), offsets)
    kept = (rng.random(offsets[-1]) < 0.9) | (candidates.positions() == 0)
    return candidates.select(kept), Ragged(references, offsets)


def transport_problems(count: int) -> tuple[list, list, list]:
    """Float64 Euclidean costs between unit vectors that vary with context, and IDF weights."""
    rng = np.random.default_rng(1)
    table, sides = rng.standard_normal((WORDS, 64), np.float32), []
    for ids in sentence_pairs(count):
        vectors = table[ids.values] + 0.5 * rng.standard_normal((len(ids.values), 64), np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        idf = Ragged(-np.log(_ZIPF[ids.values]), ids.offsets)
        sides.append((Ragged(vectors, ids.offsets), [item / item.sum() for item in idf]))
    (x, a), (y, b) = sides
    products = ((p @ q.T).astype(np.float64) for p, q in zip(x, y, strict=True))
    return [np.sqrt(np.maximum(2 - 2 * product, 0)) for product in products], a, b


def texts(count: int) -> list[list[str]]:
    return [
        [" ".join(f"w{word}" for word in ids) for ids in side] for side in sentence_pairs(count)
    ]


def dialogue_csr(graphs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Graphs that link each of 4 to 6 context keywords with each of as many in the response."""
    from textmetrics.graph import dialogue_graphs

    rng = np.random.default_rng(0)
    sides = [[["w"] * size for size in rng.integers(4, 7, graphs)] for _ in range(2)]
    batch = dialogue_graphs(None, *sides)
    return batch.indptr, batch.indices, rng.uniform(0.1, 1, len(batch.indices)).astype(np.float32)


def save_encoder(folder: Path, shape: dict[str, int]) -> str:
    """A BERT with random weights, which takes as long as a trained one, for :func:`texts`."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast
    from transformers.utils import logging

    logging.disable_progress_bar()  # It would land in the middle of the table.
    special = {f"{name.lower()}_token": f"[{name}]" for name in ("PAD", "UNK", "CLS", "SEP")}
    pieces = [*special.values(), *(f"w{word}" for word in range(WORDS))]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(vocab_size=len(pieces), intermediate_size=4 * shape["hidden_size"], **shape)
    BertModel(config).save_pretrained(folder)
    return str(folder)
