"""Latency of the server on loopback. Each client sends one row, waits for it, and sends the next.

The clients share the machine with the server. Every answer is checked against a local reward.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import numpy as np

from benchmarks.common import best_of, data_parser, hardware, markdown_table
from benchmarks.rewards.steps import read_steps
from benchmarks.serve.serving import served
from textmetrics.rewards import Client, Reward

REQUESTS = {
    "moverscore:preset=fast": 2000,
    "bertscore:encoder=sentence-transformers/all-MiniLM-L6-v2,dtype=int8": 1000,
}


def load_server(url: str, rows: list[tuple], clients: int) -> list[object]:
    client = Client(url)

    def ask(row: tuple) -> tuple[float, float]:
        prompt, text, reference, expected = row
        start = time.perf_counter()
        try:
            (found,) = client.reward_func([prompt + text], [prompt], [reference])["rewards"]
        except ConnectionError:
            found = np.nan
        return time.perf_counter() - start, abs(found - expected)

    with ThreadPoolExecutor(clients) as pool:
        seconds, answers = best_of(lambda: list(pool.map(ask, rows)), 1)
    waits, errors = np.array(answers).T
    latencies = (f"{1000 * wait:.1f} ms" for wait in np.percentile(waits, [50, 99]))
    wrong, lost = int((errors > 1e-9).sum()), int(np.isnan(errors).sum())
    return [clients, len(rows), f"{len(rows) / seconds:,.0f}", *latencies, wrong, lost]


def main() -> None:
    args = data_parser(__doc__).parse_args()
    steps, table = read_steps(args.data, sentences=True), []
    for spec, count in REQUESTS.items():
        reward = Reward(spec)
        rows = [row for step in steps for row in zip(*step.values(), reward(**step), strict=True)]
        with served("-m", spec) as (_, url):
            for clients in (1, 8, 32):
                figures = load_server(url, list(islice(cycle(rows), count)), clients)
                table.append([f"`{spec}`", *figures])
    header = ["Metric", "Clients", "Requests", "A second", "p50", "p99", "Wrong", "Lost"]
    print(hardware(), markdown_table(header, table), sep="\n\n")
    assert not any(row[-2] or row[-1] for row in table)


if __name__ == "__main__":
    main()
