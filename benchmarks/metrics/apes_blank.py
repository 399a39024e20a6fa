"""How many of APES's questions the reader answers, by the word that stands in the blank."""

import textmetrics as tm
from benchmarks.common import data_parser, markdown_table, read_set, sample


def main() -> None:
    rows = read_set(data_parser(__doc__).parse_args().data, "realsumm")
    articles = sorted({row["doc_id"] for row in rows})
    reported = set(sample(articles, 25))  # the quality table's sample is among these
    chosen = [
        row
        for article in sample([each for each in articles if each not in reported], 20, seed=1)
        for row in sample([row for row in rows if row["doc_id"] == article], 3, int(article))
    ]
    candidates, references = ([row[key] for row in chosen] for key in ("candidate", "references"))
    lines = []
    for blank in ("MASKED", "what", "who"):
        scores = tm.score("apes:dtype=int8", candidates, references=references, blank=blank)
        lines.append([blank, int(scores.parts["questions"].sum()), scores.corpus])
    print(markdown_table(["Blank", "Questions", "Correct"], lines))


if __name__ == "__main__":
    main()
