import random

from textmetrics.training import train

NAMES = ["Ann", "Tom", "Maria", "Ben"]
THINGS = ["bike", "kite", "lamp", "boat", "clock", "drum", "chair", "radio"]
PLACES = ["shop", "market", "fair", "harbour", "mall", "station"]
SMALL = {"max_tokens": 64, "checks": 1, "valid_share": 0.1}


def stories(count, seed=0):
    """One plot, with other people, things and places."""
    rng = random.Random(seed)
    draws = (map(rng.choice, (NAMES, THINGS, PLACES)) for _ in range(count))
    return [
        f"{who} wanted a {what}. {who} walked to the {place}. It was open. Now the {what} is home."
        for who, what, place in draws
    ]


def ramblings(count, seed=0):
    rng = random.Random(seed)
    return [
        f"{rng.choice(NAMES)} wanted a {rng.choice(THINGS)}. "
        f"And so {' and '.join(rng.sample(PLACES, 5))}."
        for _ in range(count)
    ]


def union(tiny_model, folder):
    settings = {**SMALL, "encoder": tiny_model("bert"), "steps": 4, "tagger": "none"}
    return {"checkpoint": str(train("union", {"text": stories(20)}, folder, **settings))}


def disscore(tiny_model, folder):
    data = {"text": stories(20), "generated": ramblings(20)}
    settings = {**SMALL, "encoder": tiny_model("bert"), "steps": 4}
    return {"checkpoint": str(train("disscore", data, folder, **settings))}
