"""Does BLEURT's synthetic stage help? The `small` recipe with and without it, on WMT15 and WMT16.

Both runs train on the same sample and are measured on other rows, with other references.
"""

import tempfile
import time

from benchmarks.common import data_parser, hardware, markdown_table, read_set, sample
from textmetrics.training import train


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--rows", type=int, default=500, help="rated rows to train on")
    parser.add_argument("--valid", type=int, default=500, help="rated rows to measure on")
    parser.add_argument("--encoder", help="in place of the recipe's")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rows = [row for name in ("wmt15_da", "wmt16_da") for row in read_set(args.data, name)]
    valid = sample(rows, args.valid, args.seed)
    held = {row["references"][0] for row in valid}
    data = sample([row for row in rows if row["references"][0] not in held], args.rows, args.seed)
    # One check, at the end, so that the rows that are measured choose nothing.
    settings = {"valid": valid, "checks": 1, "encoder": args.encoder, "seed": args.seed}
    lines = []
    for label, stage in (("without", {"synthetic": 0}), ("with", {})):
        with tempfile.TemporaryDirectory() as folder:
            start = time.process_time()
            card = (
                train("bleurt", data, folder, recipe="small", threads=1, **settings, **stage)
                / "card.md"
            )
            found = card.read_text("utf-8").partition("- Validation: ")[2].partition("\n")[0]
        lines.append([label, found, f"{time.process_time() - start:.0f}"])
    print(hardware())
    print(markdown_table(["Synthetic stage", "Held out", "CPU seconds"], lines))


if __name__ == "__main__":
    main()
