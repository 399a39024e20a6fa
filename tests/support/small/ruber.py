"""RUBER, BERT-RUBER and SS."""

import random

TOPICS = [
    ["soup", "bread", "cheese", "dinner"],
    ["train", "ticket", "station", "luggage"],
    ["rain", "snow", "wind", "cloud"],
    ["guitar", "song", "drum", "concert"],
    ["doctor", "fever", "pill", "cough"],
]
SMALL = {
    "ruber": {"hidden": 8, "embedding": 12, "batch": 16},
    "bert_ruber": {"batch": 16},
}


def chats(count, seed=0):
    """Dialogues of three turns that each keep to one topic."""
    rng = random.Random(seed)
    topics = (TOPICS[row % len(TOPICS)] for row in range(count))
    return [{"turns": [" ".join(rng.choices(words, k=3)) for _ in range(3)]} for words in topics]


def trained(metric, encoder, folder, rows=20, **settings):
    from textmetrics.training import train

    settings = {"steps": 3, "checks": 1, **SMALL[metric], **settings}
    return str(train(metric, chats(rows), folder, encoder=encoder, threads=1, **settings))


def ruber(tiny_model, folder):
    return {"checkpoint": trained("ruber", tiny_model("bert"), folder)}


def bert_ruber(tiny_model, folder):
    return {"checkpoint": trained("bert_ruber", tiny_model("bert"), folder)}


def dialogue_similarity(tiny_model, folder):
    return {"encoder": tiny_model("bert")}
