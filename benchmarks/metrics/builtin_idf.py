"""Rebuild the IDF tables that ship in the package, from the sentences of ``news_train``.

Released presets keep their numbers, so this must leave existing tables as they are.
"""

from itertools import pairwise

import textmetrics as tm
from benchmarks.common import data_parser, read_set
from textmetrics.embedders.weighting import BUILTIN_TABLES
from textmetrics.encoders import pinned
from textmetrics.text.segments import has_words, sentence_ends


def main():
    articles = [
        row["text"] for row in read_set(data_parser(__doc__).parse_args().data, "news_train")
    ]
    pieces = (t[a:b] for t in articles for a, b in pairwise([0, *sentence_ends(t), len(t)]))
    sentences = list(filter(has_words, pieces))
    for encoder in (pinned.NLI_DEBERTA, pinned.MINILM, pinned.ROBERTA_LARGE):
        table = tm.Idf.fit(sentences, **encoder)
        table.save(BUILTIN_TABLES / f"{table.vocabulary}.safetensors")
        print(encoder["encoder"], table)


if __name__ == "__main__":
    main()
