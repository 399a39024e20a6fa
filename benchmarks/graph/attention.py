"""Hop attention, forward and backward, on 256 dialogue graphs, against PyG and torch-scatter."""

import statistics
import tempfile
import time

import torch
from torch.nn.functional import leaky_relu
from torch_geometric.utils import scatter, softmax

from benchmarks.common import data_parser, hardware, markdown_table, sample
from benchmarks.graph.hops import EDGES, keywords
from textmetrics.core.threads import resolve_threads
from textmetrics.graph import ConceptGraph, dialogue_graphs, hop_attention

HEADS, DIM = 4, 75


def formulations(graphs, threads):
    """Functions of (h, att_self, att_neighbor). The peers get their row indices ready-made."""
    indptr, columns, weights = map(torch.tensor, (graphs.indptr, graphs.indices, graphs.weights))
    rows = torch.repeat_interleave(indptr.diff())

    def logits(h, att_self, att_neighbor):
        own = (h * att_self).sum(-1).index_select(0, rows)
        other = (h * att_neighbor).sum(-1).index_select(0, columns)
        return weights[:, None] * leaky_relu(own + other, 0.2)

    def messages(attention, h):
        return attention[..., None] * h.index_select(0, columns)

    def pyg(h, *att):
        attention = softmax(logits(h, *att), rows, num_nodes=len(h))
        return scatter(messages(attention, h), rows, dim_size=len(h))

    found = {"PyG": pyg}
    try:
        import torch_scatter
    except ImportError:
        print("torch-scatter is not installed, and is left out")
    else:

        def by_index(h, *att):
            attention = torch_scatter.scatter_softmax(logits(h, *att), rows, 0, dim_size=len(h))
            return torch_scatter.scatter_sum(messages(attention, h), rows, 0, dim_size=len(h))

        def by_segment(h, *att):
            attention = softmax(logits(h, *att), ptr=indptr)
            return torch_scatter.segment_csr(messages(attention, h), indptr)

        found |= {"torch-scatter, `scatter`": by_index, "torch-scatter, `segment_csr`": by_segment}
    found["`hop_attention`"] = lambda *x: hop_attention(
        *x, indptr, columns, weights, threads=threads
    )
    return found


def measure(functions, inputs, grad_z):
    """The median seconds of each, taking turns so that drift in the machine hits all alike."""
    seconds, results = {name: [] for name in functions}, {}
    for _ in range(5):
        for name, function in functions.items():
            for _ in range(7):
                start = time.perf_counter()
                z = function(*inputs)
                results[name] = (z.detach(), *torch.autograd.grad(z, inputs, grad_z))
                seconds[name].append(time.perf_counter() - start)
    for result in results.values():
        torch.testing.assert_close(result, results["PyG"], rtol=1e-3, atol=1e-3)
    return {name: statistics.median(times) for name, times in seconds.items()}


def compare(graphs):
    shape = (len(graphs.nodes.values), HEADS, DIM)
    inputs = [torch.randn(shape), 0.1 * torch.randn(HEADS, DIM), 0.1 * torch.randn(HEADS, DIM)]
    inputs = [tensor.requires_grad_() for tensor in inputs]
    table = []
    for threads in sorted({1, resolve_threads(None)}):
        torch.set_num_threads(threads)
        seconds = measure(formulations(graphs, threads), inputs, torch.randn(shape))
        peer = min(time for name, time in seconds.items() if "hop_attention" not in name)
        table += [(threads, n, f"{t * 1e3:.2f}", f"{peer / t:.1f}×") for n, t in seconds.items()]
    return markdown_table(["Threads", "Forward and backward", "ms", "To the fastest peer"], table)


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--keywords", type=int, default=6, help="at most this many on each side")
    args = parser.parse_args()
    sides = ([row[: args.keywords] for row in sample(side, 256)] for side in keywords(args.data))
    with tempfile.TemporaryDirectory() as folder:
        graphs = dialogue_graphs(ConceptGraph.build(args.data / EDGES, folder), *sides)
    torch.manual_seed(0)
    print(f"{hardware()}; PyTorch {torch.__version__}")
    print(f"{len(graphs.nodes.values):,} nodes, {len(graphs.indices):,} edges, {HEADS} × {DIM}")
    print(compare(graphs))


if __name__ == "__main__":
    main()
