import pytest
import torch

from textmetrics import InputError
from textmetrics.graph import dialogue_graphs
from textmetrics.nn import HopAttention

GRAPHS = dialogue_graphs(None, [["a", "b"], ["c"]], [["d"], []])
CSR = GRAPHS.indptr, GRAPHS.indices, GRAPHS.weights


def test_it_projects_attends_and_joins_the_heads():
    torch.manual_seed(0)
    layer, x = HopAttention(6, heads=2, dim=5), torch.randn(4, 6)
    z, attention = layer(x, *CSR), layer.attention(x, *CSR)
    h = (x @ layer.weight.T).view(4, 2, 5)
    # Node 0 attends to itself and to node 2, and node 3 only to itself.
    first = attention[0, :, None] * h[0] + attention[1, :, None] * h[2]
    torch.testing.assert_close(z[[0, 3]], torch.stack([first, h[3]]).flatten(1))


def test_it_learns():
    torch.manual_seed(0)
    layer, x = HopAttention(6, heads=2, dim=2), torch.randn(4, 6)
    before = [parameter.clone() for parameter in layer.parameters()]
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.5)
    for _ in range(150):
        optimizer.zero_grad()
        loss = (layer(x, *CSR) - 1).square().mean()
        loss.backward()
        optimizer.step()
    assert loss < 0.05
    assert not any(map(torch.equal, before, layer.parameters()))


def test_wrong_sizes_are_refused():
    with pytest.raises(InputError, match="heads=0"):
        HopAttention(6, 0, 2)
    with pytest.raises(InputError, match=r"give \[nodes, 6\]"):
        HopAttention(6, 2, 2)(torch.ones(4, 5), *CSR)


def test_edges_by_position_or_by_name_are_the_same_graph():
    layer, x = HopAttention(6, heads=2, dim=5), torch.randn(4, 6)
    indptr, sources, weights = map(torch.tensor, CSR)
    targets = torch.arange(4).repeat_interleave(indptr.diff())
    edges, backwards = torch.stack([sources.long(), targets]).flip(1), weights.flip(0)
    expected = layer(x, indptr=indptr, indices=sources, weights=weights)
    compiled = torch.compile(layer, fullgraph=True, backend="eager")
    for found in (
        layer(x, edges, backwards),
        layer(x, edges, edge_weight=backwards),
        compiled(x, edge_index=edges, edge_weight=backwards),
    ):
        torch.testing.assert_close(found, expected)
    shares = layer.attention(x, edges, backwards).flip(0)
    torch.testing.assert_close(shares, layer.attention(x, *CSR))
    with pytest.raises(InputError, match="either as indptr and indices"):
        layer(x, *CSR, edge_index=edges)
