"""The largest difference from sacreBLEU, rouge-score and NLTK over every row of two sets."""

import functools
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from nltk.stem.porter import PorterStemmer
from nltk.translate.meteor_score import meteor_score
from rouge_score.rouge_scorer import RougeScorer
from rouge_score.tokenizers import DefaultTokenizer
from sacrebleu.metrics import BLEU, CHRF

import textmetrics as tm
from benchmarks.common import data_parser, markdown_table, read_set
from tests.support.nltk_wordnet import nltk_wordnet
from textmetrics.text.segments import split_sentences
from textmetrics.text.wordnet import INSTALL_HINT, find_wordnet

ROUGES = ["rouge1", "rouge2", "rougeL", "rougeLsum"]
TOLERANCE = 1e-9


def as_lines(text: str) -> str:
    """A sentence on each line, without which ROUGE-Lsum is ROUGE-L."""
    return "\n".join(filter(None, map(str.strip, split_sentences(text))))


def remembering(peer: object, method: str) -> object:
    """The peer with a cache on one method. It changes no result, and the run is much shorter."""
    setattr(peer, method, functools.cache(getattr(peer, method)))
    return peer


def sacrebleu_gaps(candidates: list[str], references: list[list[str]]) -> Iterator[tuple]:
    cases = [("bleu", {"tokenize": name}) for name in ("13a", "intl", "zh", "char", "none")]
    for kind, options in [*cases, ("chrf", {}), ("chrf", {"word_order": 2})]:
        scores = tm.score(kind, candidates, references=references, **options)
        peer = for_rows = CHRF(**options) if kind == "chrf" else BLEU(force=True, **options)
        if kind == "bleu":
            for_rows = BLEU(effective_order=True, **options)
        # What corpus_score and sentence_score both do, with the counting done once.
        statistics = peer._extract_corpus_statistics(candidates, [*zip(*references, strict=True)])
        expected = [for_rows._compute_score_from_stats(row).score for row in statistics]
        expected.append(peer._aggregate_and_compute(statistics).score)
        label = " ".join([kind, *(f"{key}={value}" for key, value in options.items())])
        yield label, np.abs(np.append(scores.values, scores.corpus) - expected).max()


def rouge_gaps(candidates: list[str], references: list[list[str]]) -> Iterator[tuple]:
    candidates = list(map(as_lines, candidates))
    references = [list(map(as_lines, texts)) for texts in references]
    for stem in (False, True):
        peer = RougeScorer(ROUGES, tokenizer=remembering(DefaultTokenizer(stem), "tokenize"))
        expected = list(map(peer.score_multi, references, candidates))
        results = tm.score(ROUGES, candidates, references=references, use_stemmer=stem)
        for kind, scores in results.items():
            gaps = np.transpose([*scores.parts.values()]) - [row[kind] for row in expected]
            yield f"{kind} use_stemmer={stem}", np.abs(gaps).max()


def meteor_gaps(candidates: list[str], references: list[list[str]]) -> Iterator[tuple]:
    place = find_wordnet()
    if place is None or not place.is_dir():
        raise SystemExit(f"this needs WordNet as a folder; {INSTALL_HINT}")
    with tempfile.TemporaryDirectory() as folder:
        tools = {
            "stemmer": remembering(PorterStemmer(), "stem"),
            "wordnet": remembering(nltk_wordnet(place, Path(folder)), "synsets"),
        }
        expected = [
            meteor_score([text.split() for text in texts], candidate.split(), **tools)
            for candidate, texts in zip(candidates, references, strict=True)
        ]
    scores = tm.score("meteor", candidates, references=references, wordnet=place)
    yield "meteor", np.abs(scores.values - expected).max()


PEERS: dict[str, Callable] = {"sacrebleu": sacrebleu_gaps, "rouge": rouge_gaps, "nltk": meteor_gaps}


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--peer", action="append", choices=PEERS, help="compare only with these")
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TextmetricsWarning)
    rows = []
    for name in ("wmt17_da", "summeval"):
        records = read_set(args.data, name)
        texts = ([record[field] for record in records] for field in ("candidate", "references"))
        candidates, references = texts
        for peer in args.peer or PEERS:
            rows += [(name, *found) for found in PEERS[peer](candidates, references)]
    cells = ((name, label, f"{gap:.1e}") for name, label, gap in rows)
    print(markdown_table(["Set", "Metric", "Largest difference"], cells))
    if not all(gap <= TOLERANCE for *_, gap in rows):
        raise SystemExit(f"some differences exceed {TOLERANCE}")


if __name__ == "__main__":
    main()
