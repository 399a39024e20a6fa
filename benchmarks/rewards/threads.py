"""Single calls from many threads, as verl and OpenRLHF make them, against one batched call."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.common import data_parser, hardware, markdown_table, take_turns
from benchmarks.rewards.steps import read_steps
from textmetrics import load
from textmetrics.encoders.cache import VectorCache
from textmetrics.rewards import Reward

SPECS = [
    "bertscore:encoder=sentence-transformers/all-MiniLM-L6-v2,dtype=int8",
    "bertscore:encoder=distilbert/distilbert-base-uncased,dtype=int8",
    "moverscore:preset=fast",
]
THREADS = 32


def rates(spec: str, rows: list[tuple[str, str, dict]], pool: ThreadPoolExecutor) -> list[str]:
    metric = load(spec)
    reward = Reward(metric)

    def batched() -> list[dict]:
        texts, references, infos = zip(*rows, strict=True)
        return reward.compute_score(
            solution_strs=texts, ground_truths=references, extra_infos=infos
        )

    def single(mapper) -> list[dict]:
        return list(mapper(lambda row: reward.compute_score(None, *row), rows))

    def cold(run, *args):
        def timed() -> list[float]:
            if not metric.reader.static:
                metric.reader.cache = VectorCache(metric.reader.cache.capacity)
            return [answer["score"] for answer in run(*args)]

        return timed

    found = take_turns({0: cold(batched), 1: cold(single, pool.map), 2: cold(single, map)})
    assert all(np.allclose(own, found[0][1], atol=2e-3) for _, own in found.values())
    whole, *others = (len(rows) / seconds for seconds, _ in found.values())
    return [f"`{spec}`", f"{whole:,.0f}", *(f"{own:,.0f} ({own / whole:.0%})" for own in others)]


def main() -> None:
    args = data_parser(__doc__).parse_args()
    rows = [
        (text, reference, {"prompt": prompt})
        for step in read_steps(args.data, sentences=True)[:4]
        for prompt, text, reference in zip(*step.values(), strict=True)
    ]
    header = [f"Rows/s, {len(rows)} sentences", "One call", f"{THREADS} threads", "One thread"]
    with ThreadPoolExecutor(THREADS) as pool:
        table = markdown_table(header, [rates(spec, rows, pool) for spec in SPECS])
    print(hardware(), table, sep="\n\n")


if __name__ == "__main__":
    main()
