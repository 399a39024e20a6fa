import numpy as np
import pytest
import torch

from tests.transport.cases import clouds
from textmetrics import InputError, transport
from textmetrics.transport import Ragged, search
from textmetrics.transport.problems import DISTANCES


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [1, 4, 90])
def test_it_finds_what_all_pairs_find(distance, dtype, k, monkeypatch):
    monkeypatch.setattr(search, "_BLOCK", 400)
    (x, a), (y, b) = clouds(10, 3, dtype), clouds(70, 3, dtype, seed=1)
    x[0][0] = 0
    # Copies make ties, at 0 and elsewhere.
    y, b = y + x[:5] * 2 + y[:10], b + a[:5] * 2 + b[:10]
    pairs = np.argwhere(np.ones((10, 90)))
    table = transport.mover_distance(x, y, a, b, distance=distance, pairs=pairs).cost.reshape(
        10, 90
    )
    found = transport.nearest(x, Ragged.pack(y), a, Ragged.pack(b), k=k, distance=distance)
    assert found.indices.tolist() == np.argsort(table, kind="stable")[:, :k].tolist()
    assert found.cost.tolist() == np.sort(table)[:, :k].tolist()
    assert found.solved == table.size if k == 90 else found.solved < table.size / 3


def test_tensors_give_tensors_with_gradients():
    x = torch.tensor([[[0.0, 0.0]]], requires_grad=True)
    found = transport.nearest(x, torch.tensor([[[9.0, 9.0]], [[3.0, 4.0]]]))
    found.cost.sum().backward()
    assert torch.equal(found.indices, torch.tensor([[1]]))
    assert x.grad.ravel().tolist() == pytest.approx([-0.6, -0.8])


def test_no_queries():
    assert transport.nearest([], np.ones((3, 2, 2)), k=2).indices.shape == (0, 2)


@pytest.mark.parametrize("k", [0, 4, 1.0, True])
def test_k_must_fit(k):
    with pytest.raises(InputError, match=r"from 1 to len\(y\) = 3"):
        transport.nearest(np.ones((1, 2, 2)), np.ones((3, 2, 2)), k=k)


def test_a_bad_set_is_refused_though_it_is_far_away():
    y = np.ones((3, 2, 2))
    y[2] = 1e9
    with pytest.raises(InputError, match=r"y\[2\]\): weight 1 of b is negative"):
        transport.nearest(y[:1], y, b=[[1, 1], [1, 1], [2, -1]])
