"""One training step: a resident BERTScorer against rewards with their guards.

Figures are CPU time on one thread, taken in turns. Every step has new references, so no cache helps
across steps.
"""

import time
from functools import partial

import numpy as np
import torch
from bert_score import BERTScorer

from benchmarks.common import best_of, data_parser, hardware, markdown_table
from benchmarks.rewards.steps import Step, read_steps
from textmetrics import load
from textmetrics.rewards import DEFAULT_SPEC, Reward

# With the layer that bert-score has tuned.
MODEL, LAYER = "distilbert/distilbert-base-uncased", 5
SPECS = [
    DEFAULT_SPEC,
    f"bertscore:encoder={MODEL},layers={LAYER},dtype=int8",
    "moverscore:preset=fast",
]


def seconds(peer: BERTScorer, rewards: list[Reward], step: Step) -> list[float]:
    logged = {}
    runs = [partial(peer.score, step["completions"], step["reference"])]
    runs += [partial(reward, **step, log_extra=logged.__setitem__) for reward in rewards]
    timed = [best_of(run, 1, time.process_time) for run in runs]
    assert abs(timed[0][1][2].numpy() - logged["bertscore/bertscore"]).max() < 0.01
    return [own for own, _ in timed]


def overhead(steps: list[Step]) -> list[str]:
    """Microseconds a row: the quickest metric alone, then as a reward without guards and with."""
    metric = load("rouge1", threads=1)
    calls = [lambda completions, reference, **_: metric.score(completions, references=reference)]
    calls += [Reward(metric, guards=False), Reward(metric, guards=["musing"]), Reward(metric)]
    rows = sum(len(step["completions"]) for step in steps)
    runs = (lambda call=call: [call(**step) for step in steps] for call in calls)
    return [f"{1e6 * best_of(run, 9, time.process_time)[0] / rows:.1f}" for run in runs]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--steps", type=int, default=4, help="of sentences; a quarter of summaries")
    args = parser.parse_args()
    torch.set_num_threads(1)
    peer = BERTScorer(MODEL, num_layers=LAYER, use_fast_tokenizer=True, device="cpu")
    rewards, rows = [Reward(spec, threads=1) for spec in SPECS], []
    *sentences, last = read_steps(args.data, sentences=True)
    seconds(peer, rewards, last)  # to warm up
    for texts, steps in (
        ("Sentences", sentences[: args.steps]),
        ("Summaries", read_steps(args.data)[: max(args.steps // 4, 1)]),
    ):
        theirs, *ours = 1000 * np.mean([seconds(peer, rewards, step) for step in steps], axis=0)
        cells = (f"{own:,.0f} ms ({theirs / own:,.1f}×)" for own in ours)
        rows.append([texts, f"{theirs:,.0f} ms", *cells])
    header = ["A step of", "BERTScorer", "Default reward", "Our `bertscore`, int8", "`fast`"]
    print(hardware(), markdown_table(header, rows), sep="\n\n", end="\n\n")
    header = ["`rouge1` alone, µs a row", "No guards", "`musing`", "All guards"]
    print(markdown_table(header, [overhead(sentences)]))


if __name__ == "__main__":
    main()
