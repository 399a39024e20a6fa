"""Learn which English word is which Spanish word, from translated sentences alone.

The loss reads the plans of unbalanced Sinkhorn on padded batches, so words without a partner can
stay unmatched. Run it with `python examples/word_aligner.py`; it takes a few seconds.
"""

import random

import torch
from torch.nn.functional import cross_entropy, normalize
from torch.nn.utils.rnn import pad_sequence

from textmetrics import transport

NOUNS = {"dog": "perro", "cat": "gato", "boy": "niño", "horse": "caballo", "wolf": "lobo"}
COLOURS = {"red": "rojo", "white": "blanco", "old": "viejo", "small": "pequeño", "new": "nuevo"}
VERBS = {"sees": "ve", "follows": "sigue", "hears": "oye", "loves": "ama", "calls": "llama"}
GLOSSARY = NOUNS | COLOURS | VERBS
WORDS = ["", "the", "el", "al", "really", *GLOSSARY, *GLOSSARY.values()]


def sentence_pair() -> tuple[list[str], list[str]]:
    english, spanish = [], []
    for article, verb in (("el", [random.choice(list(VERBS))]), ("al", [])):
        noun, colour = random.choice(list(NOUNS)), random.sample(list(COLOURS), random.randrange(2))
        english += ["the", *colour, noun, *["really"] * random.randrange(2), *verb]
        spanish += [article, *(GLOSSARY[word] for word in (noun, *colour, *verb))]
    return english, spanish


def ids_of(sentences: tuple[list[str], ...]) -> torch.Tensor:
    rows = [torch.tensor([WORDS.index(word) for word in words]) for words in sentences]
    return pad_sequence(rows, batch_first=True)


def align(table: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The plans, and how well the words that they join agree. Id 0 is padding."""
    x, y = normalize(table[left], dim=-1), normalize(table[right], dim=-1)
    plans = transport.mover_distance(
        x,
        y,
        left > 0,
        right > 0,
        distance="cosine",
        solver="sinkhorn",
        reg=0.2,
        reg_m=1,
        plans=True,
    ).plans
    return plans, (torch.bmm(plans, y) * x).sum((1, 2))


def main() -> float:
    random.seed(0)
    torch.manual_seed(0)
    table = (1 + torch.randn(len(WORDS), 32)).requires_grad_()
    optimizer = torch.optim.Adam([table], lr=0.1)
    for step in range(121):
        english, spanish = zip(*(sentence_pair() for _ in range(32)), strict=True)
        left, right = ids_of(english), ids_of(spanish)
        # Each sentence should agree more with its own translation than with three others.
        plans, scores = zip(*(align(table, left, right.roll(k, 0)) for k in range(4)), strict=True)
        loss = cross_entropy(torch.stack(scores, 1), torch.zeros(32, dtype=torch.long))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        links = [
            (word, spanish[k][plans[0][k, i].argmax()])
            for k, words in enumerate(english)
            for i, word in enumerate(words)
            if word in GLOSSARY
        ]
        right_links = sum(GLOSSARY[word] == partner for word, partner in links) / len(links)
        if step % 30 == 0:
            print(f"step {step}: loss {loss.item():.2f}, {right_links:.0%} of the links are right")
    return right_links


if __name__ == "__main__":
    main()
