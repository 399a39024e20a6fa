"""One training step: a resident BERTScorer against Reward with its guards, on equal threads.

Every step has new references, so no cache helps across steps.
"""

import numpy as np
import torch
from bert_score import BERTScorer

from benchmarks.common import best_of, data_parser, hardware, markdown_table
from benchmarks.rewards.steps import Step, read_steps
from textmetrics.core.threads import resolve_threads
from textmetrics.rewards import Reward

# With the layers that bert-score has tuned.
MODELS = {
    "distilbert/distilbert-base-uncased": 5,
    "google-bert/bert-base-uncased": 9,
}


def time_steps(peer: BERTScorer, ours: Reward, fast: Reward, steps: list[Step]) -> list[str]:
    seconds, error = np.zeros(3), 0.0
    for step in steps:
        logged = {}
        runs = [
            lambda step=step: peer.score(step["completions"], step["reference"])[2].numpy(),
            lambda step=step, logged=logged: ours(**step, log_extra=logged.__setitem__),
            lambda step=step: fast(**step),
        ]
        timed = [best_of(run, 1) for run in runs]
        seconds += [own for own, _ in timed]
        error = max(error, abs(timed[0][1] - logged["bertscore/bertscore"]).max())
    assert error < 0.01, error
    theirs, int8, static = 1000 * seconds / len(steps)
    ratios = f"{int8:,.0f} ms ({theirs / int8:.1f}×)", f"{static:.1f} ms ({theirs / static:,.0f}×)"
    return [f"{theirs:,.0f} ms", *ratios, f"{error:.0e}"]


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--model", action="append", choices=list(MODELS))
    parser.add_argument("--steps", type=int, default=2)
    args = parser.parse_args()
    threads = resolve_threads(None)
    torch.set_num_threads(threads)
    fast = Reward("moverscore:preset=fast", threads=threads)
    rows = []
    for model in args.model or MODELS:
        peer = BERTScorer(model, num_layers=MODELS[model], use_fast_tokenizer=True, device="cpu")
        ours = Reward("bertscore", encoder=model, layers=MODELS[model], dtype="int8")
        for texts in ("sentences", "summaries"):
            *steps, last = read_steps(args.data, texts == "sentences")
            if texts == "sentences":
                time_steps(peer, ours, fast, [last])  # to warm up
            timings = time_steps(peer, ours, fast, steps[: args.steps])
            rows.append([model.partition("/")[2], texts, *timings])
    header = ["Model", "Texts", "BERTScorer", "Ours, int8", "`fast`", "Largest int8 difference"]
    print(hardware(), markdown_table(header, rows), sep="\n\n")


if __name__ == "__main__":
    main()
