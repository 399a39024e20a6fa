"""Spearman's rho of each part and blend of RUBER and BERT-RUBER, on GRADE's dialogues."""

import numpy as np
from scipy.stats import spearmanr

import textmetrics as tm
from benchmarks.common import data_parser, markdown_table, read_set
from benchmarks.quality.entries.ruber import BY_SYSTEM
from textmetrics.core.spec import parse_spec
from textmetrics.metrics.dialogue.ruber_blend import BLENDS, blend


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("specs", nargs="*", default=["bert_ruber", "ruber"])
    args = parser.parse_args()
    rows = read_set(args.data, "grade_eval")
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    human = np.array([ratings["coherence"] for ratings in columns["human"]])
    corpora, systems = np.array(columns["subset"]), np.array(columns["system"])

    def line(label: str, values: np.ndarray, by_system: bool = False) -> list:
        figures = []
        for corpus in BY_SYSTEM:
            own = corpora == corpus
            groups = [own & (systems == s) for s in set(systems[own])] if by_system else [own]
            figures.append(np.mean([spearmanr(values[g], human[g])[0] for g in groups]))
        return [label, *figures, np.mean(figures)]

    lines = []
    for spec in args.specs:
        scores = tm.load(spec).score(
            columns["candidate"], contexts=columns["context"], references=columns["references"]
        )
        bounds = parse_spec(scores.signature)[1]["bounds"]
        blends = {how: blend(*scores.parts.values(), bounds, how) for how in BLENDS}
        lines += [line(f"`{spec}`, {how}", v) for how, v in (blends | scores.parts).items()]
        lines.append(line(f"`{spec}`, within each system", scores.values, by_system=True))
    published = [np.mean(figures) for figures in BY_SYSTEM.values()]
    lines.append(["Published BERT-RUBER, within each system", *published, np.mean(published)])
    print(markdown_table(["Score", *BY_SYSTEM, "mean"], lines))


if __name__ == "__main__":
    main()
