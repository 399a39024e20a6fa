"""What users run today: bert-score, CTranslate2, and MoverScore v2 as its authors batch it."""

import string
import tempfile

import numpy as np
import ot
import torch
from transformers import AutoModel, AutoTokenizer

from textmetrics.core.threads import resolve_threads

THREADS = resolve_threads(None)


def bert_scorer(encoder, layer):
    import bert_score

    scorer = bert_score.BERTScorer(encoder, layer, device="cpu")
    if "roberta" in encoder:
        # bert_score asks for a leading space with an argument that transformers 5 ignores.
        encode = scorer._tokenizer.encode
        scorer._tokenizer.encode = lambda text, add_prefix_space, **rest: encode(" " + text, **rest)
    return lambda candidates, references: scorer.score(candidates, references)[2].numpy()


def ctranslate2_int8(encoder, batch_size):
    """Texts to their last layer's vectors, in length-sorted batches."""
    import ctranslate2

    tokenizer = AutoTokenizer.from_pretrained(encoder)
    with tempfile.TemporaryDirectory() as folder:
        ctranslate2.converters.TransformersConverter(encoder).convert(folder, force=True)
        model = ctranslate2.Encoder(folder, compute_type="int8", intra_threads=THREADS)

    def encode(texts):
        ids = tokenizer(texts)["input_ids"]
        order, vectors = sorted(range(len(ids)), key=lambda i: len(ids[i])), {}
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            hidden = np.array(model.forward_batch([ids[i] for i in batch]).last_hidden_state)
            vectors.update((i, row[: len(ids[i])]) for i, row in zip(batch, hidden, strict=True))
        return [vectors[i] for i in range(len(ids))]

    return encode


def plain_v2(encoder):
    """Uniform weights; unsorted batches of 256 pairs; one solve at a time, with POT."""
    tokenizer, model = AutoTokenizer.from_pretrained(encoder), AutoModel.from_pretrained(encoder)

    @torch.no_grad()
    def embed(texts):
        batch = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        hidden = model(batch["input_ids"], batch["attention_mask"]).last_hidden_state
        hidden = torch.nn.functional.normalize(hidden, dim=-1).double().numpy()
        for index, vectors in enumerate(hidden):
            pieces = batch.tokens(index)
            yield vectors[
                [p not in {"[PAD]", *string.punctuation} and "##" not in p for p in pieces]
            ]

    def score(candidates, references):
        pairs = [(c, r) for c, texts in zip(candidates, references, strict=True) for r in texts]
        scores = []
        for start in range(0, len(pairs), 256):
            left, right = zip(*pairs[start : start + 256], strict=True)
            for x, y in zip(embed(list(left)), embed(list(right)), strict=True):
                scores.append(1 / (1 + ot.emd2([], [], ot.dist(x, y, "euclidean"))))
        return np.reshape(scores, (len(candidates), -1)).mean(axis=1)

    return score
