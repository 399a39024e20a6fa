"""Resident memory over many training steps, each with texts that were never seen before."""

from itertools import cycle

from benchmarks.common import data_parser, markdown_table, megabytes
from benchmarks.rewards.steps import read_steps
from textmetrics.rewards import Reward

# The transformer has a cache to fill. Small steps, and one layer of it, keep the run short.
ROWS_A_STEP = {
    "moverscore:preset=fast": 16,
    "bertscore:encoder=sentence-transformers/all-MiniLM-L6-v2,layers=1,dtype=int8": 8,
}


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    marks = [args.steps * tenths // 10 for tenths in (1, 2, 4, 6, 8, 10)]
    steps, table = read_steps(args.data, sentences=True), []
    for spec, rows in ROWS_A_STEP.items():
        reward, sizes = Reward(spec, threads=args.threads), []
        for number, step in zip(range(1, args.steps + 1), cycle(steps)):
            # A new word in each text, outside ASCII so that it reaches the tokenizer's word memo.
            new = {key: [f"{t} né{number}" for t in own[:rows]] for key, own in step.items()}
            reward(**new, log_metric=lambda *_: None)
            if number in marks:
                sizes.append(f"{megabytes('VmRSS'):.0f}")
        table.append([f"`{spec}`", rows, *sizes])
    print(markdown_table(["MB at step", "Rows a step", *(f"{mark:,}" for mark in marks)], table))


if __name__ == "__main__":
    main()
