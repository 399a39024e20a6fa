import random

from tests.support.tiny_classifier import save_classifier
from textmetrics.training import train

NAMES = ["Anna Berg", "Omar Haddad", "Lena Novak", "Paul Meyer", "Rosa Silva", "Ivan Petrov"]
TOWNS = ["Oslo", "Porto", "Graz", "Lyon", "Cork"]
DAYS = ["Monday", "Tuesday", "Friday", "Sunday"]
FRAMES = [
    "The baker {name} has opened a shop in {town} on {day}.",
    "A ferry with {number} passengers was held in {town} by the fog.",
    "The council said that it will repair {number} bridges near {town}.",
    "On {day} the judge told {name} that she was free to go home.",
    "Farmers near {town} had lost {number} sheep before the snow came.",
]


def documents(count, seed=0):
    rng = random.Random(seed)

    def sentence(frame):
        name, town, day = map(rng.choice, (NAMES, TOWNS, DAYS))
        return frame.format(name=name, town=town, day=day, number=rng.randrange(11, 99))

    return [{"text": " ".join(map(sentence, rng.sample(FRAMES, 5)))} for _ in range(count)]


_trained = {}


def factcc(tiny_model, folder):
    if (encoder := tiny_model("bert")) not in _trained:
        settings = {"encoder": encoder, "tagger": "none", "steps": 2, "checks": 1}
        _trained[encoder] = str(train("factcc", documents(12), folder, **settings))
    return {"checkpoint": _trained[encoder]}


factccx = factcc


def entailment(tiny_model, folder):
    labels = ["CONTRADICTION", "NEUTRAL", "ENTAILMENT"]
    return {"encoder": save_classifier(tiny_model("bert"), folder, labels)}
