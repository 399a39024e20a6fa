"""The metrics that learn from ratings, and seeded rated rows to train them on."""

import random

PLACES = ["river", "garden", "market", "station", "forest", "castle", "harbor", "school"]
FILL = ["we", "saw", "the", "old", "near", "a", "small", "and", "went", "to"]
# Nothing but the encoder is loaded.
ALONE = {"filler": "none", "signals": "bleu;rouge1"}


def rated_rows(count, seed=0):
    """Four candidates share the other texts. Each mention of their place adds to the rating."""
    rng, rows = random.Random(seed), []
    for index in range(count):
        if index % 4 == 0:
            place = rng.choice(PLACES)
            others = [" ".join([*rng.choices(FILL, k=2), place, place]) for _ in range(3)]
        hits = rng.randrange(5)
        wrong = rng.choice([other for other in PLACES if other != place])
        words = rng.sample([place] * hits + [wrong] * (4 - hits) + rng.choices(FILL, k=1), 5)
        texts = {"context": ["hello", others[0]], "references": [others[1]], "source": others[2]}
        rows.append({"candidate": " ".join(words), **texts, "human": {"quality": 1 + hits}})
    return rows


def _trained(metric, tiny_model, folder, **settings):
    from textmetrics.training import train

    settings |= {"encoder": tiny_model("bert"), "steps": 2, "checks": 1}
    return {"checkpoint": str(train(metric, rated_rows(24), folder, **settings))}


def bleurt(tiny_model, folder):
    return _trained("bleurt", tiny_model, folder, tuned_layers=1, rank=4)


def linear_bleurt(tiny_model, folder):
    return _trained("bleurt", tiny_model, folder, recipe="small", synthetic=0, tuned_layers=1)


def tuned_moverscore(tiny_model, folder):
    return _trained("moverscore", tiny_model, folder, depth=2, tuned_layers=1, rank=4)


def adem(tiny_model, folder):
    return _trained("adem", tiny_model, folder)


def autojudge(tiny_model, folder):
    return _trained("autojudge", tiny_model, folder)


def learned_reward(tiny_model, folder):
    return _trained("learned_reward", tiny_model, folder)
