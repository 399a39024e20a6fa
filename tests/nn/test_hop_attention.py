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
