"""The CUDA back end against its targets, on seeded synthetic work. Results are checked to agree."""

import argparse
import tempfile
from pathlib import Path

import torch

from benchmarks.common import hardware, markdown_table
from benchmarks.gpu import races, workloads
from textmetrics import InputError
from textmetrics.core.cuda import kernels_for
from textmetrics.core.devices import resolve_device


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--problems", type=int, default=100_000, help="of transport")
    parser.add_argument("--pairs", type=int, default=20_000, help="for MoverScore")
    args = parser.parse_args()
    try:
        device = resolve_device(args.device)
    except InputError as error:
        parser.error(str(error))
    if not kernels_for(device):
        parser.error(f"the kernels do not run on {device}; see `textmetrics info`")

    print(f"{torch.cuda.get_device_name(device)}; {hardware()}; PyTorch {torch.__version__}\n")
    print(markdown_table(["What", "Ours", "Against", "Theirs", "Result", "Target on an H100"], []))

    def show(rows: list[races.Row]) -> None:
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)

    problems = workloads.transport_problems(args.problems)
    show(races.exact(problems, device))
    show(races.entropic(problems, device))
    for graphs in (256, 4096):
        show(races.attention(graphs, device, steps=100))
    with tempfile.TemporaryDirectory() as folder:
        encoder = workloads.save_encoder(Path(folder), workloads.BERT_BASE)
        for dtype in ("float32", "float16"):
            show(races.moverscore(args.pairs, encoder, dtype, device))


if __name__ == "__main__":
    main()
