"""Hop attention, forward and backward, on 256 dialogue graphs, against PyG and torch-scatter.

A graph has 3 to 11 keywords of a context and 1 to 6 of a response. The sides take turns, and the
caches are emptied before each call.
"""

import statistics
import tempfile
import time

import torch
from torch.func import functional_call
from torch.nn.functional import leaky_relu
from torch_geometric.nn import GATConv
from torch_geometric.utils import scatter, softmax

from benchmarks.common import data_parser, hardware, markdown_table, sample
from benchmarks.graph.hops import EDGES, keywords
from textmetrics.core.threads import resolve_threads
from textmetrics.graph import ConceptGraph, dialogue_graphs, hop_attention
from textmetrics.nn import HopAttention

HEADS, DIM, FLOOD_BYTES = 4, 75, 128 << 20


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


def layers(graphs, threads):
    """Functions of x with the same weights. GATConv has no weights on its edges, so all are 1."""
    indptr, columns = map(torch.tensor, (graphs.indptr, graphs.indices))
    edges, ones = (
        torch.stack([columns, torch.repeat_interleave(indptr.diff())]),
        torch.ones(len(columns)),
    )
    ours = HopAttention(HEADS * DIM, HEADS, DIM, threads=threads)
    peer = GATConv(HEADS * DIM, DIM, HEADS, add_self_loops=False, bias=False)

    def theirs(x, weight, att_self, att_neighbor):
        weights = {"lin.weight": weight, "att_dst": att_self[None], "att_src": att_neighbor[None]}
        return functional_call(peer, weights, (x, edges))

    def own(x, *weights):
        named = dict(zip(("weight", "att_self", "att_neighbor"), weights, strict=True))
        return functional_call(ours, named, (x, indptr, columns, ones))

    return {"PyG's `GATConv`": theirs, "`nn.HopAttention`": own}


def measure(functions, inputs, grad_z):
    """The median seconds of each, taking turns so that drift in the machine hits all alike."""
    seconds, results = {name: [] for name in functions}, {}
    inputs, flood = [tensor.requires_grad_() for tensor in inputs], torch.zeros(FLOOD_BYTES // 4)
    for _ in range(21):
        for name, function in functions.items():
            flood += 1
            start = time.perf_counter()
            z = function(*inputs)
            found = z.detach(), *torch.autograd.grad(z, inputs, grad_z)
            seconds[name].append(time.perf_counter() - start)
            results[name] = found
    for result in results.values():
        for found, expected in zip(result, next(iter(results.values())), strict=True):
            # Rounding puts a few sums on the other side of LeakyReLU's kink.
            assert (found - expected).norm() < 0.01 * expected.norm()
    return {name: statistics.median(times) for name, times in seconds.items()}


def compare(graphs):
    h, table = torch.randn(len(graphs.nodes.values), HEADS, DIM), []
    att = [0.1 * torch.randn(HEADS, DIM) for _ in range(2)]
    x, weight = h.flatten(1).clone(), torch.randn(HEADS * DIM, HEADS * DIM) / (HEADS * DIM) ** 0.5
    for threads in sorted({1, resolve_threads(None)}):
        torch.set_num_threads(threads)
        for functions, inputs in ((formulations, [h, *att]), (layers, [x, weight, *att])):
            seconds = measure(functions(graphs, threads), inputs, torch.randn_like(inputs[0]))
            peer = min([*seconds.values()][:-1])
            table += [
                (threads, n, f"{t * 1e3:.2f}", f"{peer / t:.1f}×") for n, t in seconds.items()
            ]
    return markdown_table(["Threads", "Forward and backward", "ms", "To the fastest peer"], table)


def main():
    args = data_parser(__doc__).parse_args()
    rows = zip(*keywords(args.data), strict=True)
    fitting = [(context[-11:], reply[:6]) for context, reply in rows if len(context) > 2 and reply]
    with tempfile.TemporaryDirectory() as folder:
        graph = ConceptGraph.build(args.data / EDGES, folder)
        graphs = dialogue_graphs(graph, *zip(*sample(fitting, 256), strict=True))
    torch.manual_seed(0)
    print(f"{hardware()}; PyTorch {torch.__version__}")
    print(f"{len(graphs.nodes.values):,} nodes, {len(graphs.indices):,} edges, {HEADS} × {DIM}")
    print(compare(graphs))


if __name__ == "__main__":
    main()
