import random

from textmetrics.graph import ConceptGraph
from textmetrics.training import train

TOPICS = {
    "pets": ["dog", "cat", "puppy", "kitten"],
    "food": ["bread", "soup", "cheese", "apple"],
    "travel": ["train", "plane", "ticket", "hotel"],
    "music": ["piano", "song", "guitar", "drum"],
}


def dialogues(count, seed=0):
    """Three turns that keep to one topic."""
    rng = random.Random(seed)
    frames = ["I like the {}.", "Is that a {}?", "What a {}!", "My {} is here."]
    topics = [rng.choice(list(TOPICS.values())) for _ in range(count)]
    return [{"turns": [rng.choice(frames).format(rng.choice(t)) for _ in range(3)]} for t in topics]


def topic_graph(folder):
    edges = [f"IsA\t{word}\t{topic}\n" for topic, words in TOPICS.items() for word in words]
    (folder / "edges.tsv").write_text("".join(edges))
    ConceptGraph.build(folder / "edges.tsv", folder / "graph")
    return str(folder / "graph")


SMALL = {"tagger": "none", "hidden": 16, "head_width": 4, "node_width": 16, "valid_examples": 32}


def grade(tiny_model, folder):
    settings = {**SMALL, "encoder": tiny_model("bert"), "steps": 4, "checks": 1}
    out = train("grade", dialogues(40), folder / "out", graph=topic_graph(folder), **settings)
    return {"checkpoint": str(out)}
