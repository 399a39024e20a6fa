"""What int8 costs in agreement with float32 and with people, on all of WMT17, with DistilBERT."""

import numpy as np

import textmetrics as tm
from benchmarks.common import data_parser, markdown_table, read_set
from benchmarks.metrics.presets import mean_pearson
from textmetrics.encoders import pinned


def main():
    rows = read_set(data_parser(__doc__).parse_args().data, "wmt17_da")
    human, pairs = np.array([row["human"]["da"] for row in rows]), [row["subset"] for row in rows]
    exact, rounded = (
        tm.load(
            ["bertscore", "moverscore:preset=v2,idf=references"], dtype=dtype, **pinned.DISTILBERT
        ).score([row["candidate"] for row in rows], references=[row["references"] for row in rows])
        for dtype in ("float32", "int8")
    )
    table = []
    for name in exact:
        both = exact[name].values, rounded[name].values
        with_people = [f"{mean_pearson(values, human, pairs):.4f}" for values in both]
        table.append([name, f"{np.corrcoef(*both)[0, 1]:.5f}", *with_people])
    print(
        markdown_table(
            ["Metric", "int8 with float32", "float32 with people", "int8 with people"], table
        )
    )


if __name__ == "__main__":
    main()
