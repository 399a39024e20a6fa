"""FactCCX's spans on claims made from the articles of factcc_val, which training never reads."""

import numpy as np

import textmetrics as tm
from benchmarks.common import data_parser, markdown_table, read_set, sample
from textmetrics.text.segments import WORD
from textmetrics.text.tagger import load_tagger
from textmetrics.training.examples.claims import claims_of, draw_origin

HEADER = ["Claims", "Count", "Verdict right", "Support F1", "Error found", "Error F1"]


def word_f1(text, found, true):
    """The overlap of two spans, in the words that they touch."""
    words = [word.span() for word in WORD.finditer(text)]
    left, right = ({w for w in words if w[0] < b and a < w[1]} for a, b in (found, true))
    return 2 * len(left & right) / max(1, len(left) + len(right))


def group_of(claim):
    if claim.consistent:
        return "True"
    own = {"splice", "phrase_swap"} & set(claim.applied)
    return "False: phrase swaps and splices" if own else "False: FactCC's edits"


def mean(values):
    """With the half-width of a 95% interval."""
    values = [value for value in values if value is not None]
    if len(values) < 2:
        return ""
    return f"{np.mean(values):.2f} ± {1.96 * np.std(values, ddof=1) / len(values) ** 0.5:.2f}"


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--spec", default="factccx:dtype=int8")
    parser.add_argument("--articles", type=int, default=110)
    args = parser.parse_args()
    articles = list(dict.fromkeys(row["source"] for row in read_set(args.data, "factcc_val")))
    random, tagger = np.random.default_rng(0), load_tagger("en_core_web_sm")
    examples = [
        (article, claim)
        for article in sample(articles, args.articles)
        if (origin := draw_origin(article, random, tagger))
        for claim in claims_of(origin, "", random, rewrite=True, balance=True, noise=0)
        if claim.consistent or claim.error
    ]
    sources, claims = zip(*examples, strict=True)
    scores = tm.load(args.spec, split="none").score([c.text for c in claims], sources=sources)
    groups = {}
    for (article, claim), (found,) in zip(examples, scores.details, strict=True):
        support = max(word_f1(article, found["support"], span) for span in claim.support)
        overlap = claim.error and word_f1(claim.text, found["error"] or (0, 0), claim.error)
        right = (found["probability"] >= 0.5) == claim.consistent
        hit = claim.error and overlap > 0
        groups.setdefault(group_of(claim), []).append((right, support, hit, overlap))
    rows = [[name, len(g), *map(mean, zip(*g, strict=True))] for name, g in sorted(groups.items())]
    print(markdown_table(HEADER, rows))


if __name__ == "__main__":
    main()
