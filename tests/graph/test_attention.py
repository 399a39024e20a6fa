import numpy as np
import pytest
import torch
from torch.nn.functional import leaky_relu

from textmetrics import InputError
from textmetrics.graph import dialogue_graphs, hop_attention, hop_attention_weights
from textmetrics.graph.attention.tensors import unfused


def batch_of_dialogues(random, count=30):
    sides = [[["w"] * size for size in random.integers(0, 7, count)] for _ in range(2)]
    graphs = dialogue_graphs(None, *sides, drop=0.2, seed=0)
    return graphs.indptr, graphs.indices


def one_large_graph(random, nodes=600):
    """Unsorted rows with repeats; some are empty, and one is a hub's."""
    lengths = random.integers(0, 5, nodes)
    lengths[nodes // 2] = nodes
    return np.concatenate([[0], lengths.cumsum()]), random.integers(0, nodes, lengths.sum())


def problem(structure, heads, dim, dtype=torch.float64, **size):
    random = np.random.default_rng(0)
    csr = structure(random, **size)
    shapes = [(len(csr[0]) - 1, heads, dim), (heads, dim), (heads, dim), len(csr[1])]
    scales = [1, dim**-0.5, dim**-0.5, 1]
    reals = [random.normal(0, scale, shape) for scale, shape in zip(scales, shapes, strict=True)]
    return [torch.tensor(real, dtype=dtype, requires_grad=True) for real in reals], csr


def fused(h, att_self, att_neighbor, weights, indptr, indices, **options):
    return hop_attention(h, att_self, att_neighbor, indptr, indices, weights, **options)


def by_definition(h, att_self, att_neighbor, weights, indptr, indices):
    own, other, rows = (h * att_self).sum(-1), (h * att_neighbor).sum(-1), []
    for i in range(len(h)):
        span = slice(indptr[i], indptr[i + 1])
        logits = weights[span, None] * leaky_relu(own[i] + other[indices[span]], 0.2)
        rows.append((logits.softmax(0)[..., None] * h[indices[span]]).sum(0))
    return torch.stack(rows)


def with_gradients(function, reals, csr, **options):
    z = function(*reals, *csr, **options)
    direction = torch.linspace(0, 500, z.numel(), dtype=torch.float64).sin().view_as(z).to(z.dtype)
    return z, *torch.autograd.grad(z, reals, direction)


def plain(*arguments, **options):
    return unfused(*arguments, **options)[0]


@pytest.mark.parametrize("function", [fused, plain])
def test_the_definition(function):
    reals, csr = problem(one_large_graph, 2, 5, nodes=25)
    expected = with_gradients(by_definition, reals, csr)
    torch.testing.assert_close(with_gradients(function, reals, csr), expected)


@pytest.mark.parametrize("structure", [batch_of_dialogues, one_large_graph])
@pytest.mark.parametrize(("heads", "dim"), [(4, 75), (1, 1), (3, 8), (2, 83), (8, 3), (5, 161)])
def test_every_kernel_shape(isa, structure, heads, dim):
    reals, csr = problem(structure, heads, dim)
    expected = with_gradients(plain, reals, csr)
    torch.testing.assert_close(with_gradients(fused, reals, csr), expected)
    found = with_gradients(fused, problem(structure, heads, dim, torch.float32)[0], csr)
    torch.testing.assert_close(found, expected, check_dtype=False, rtol=1e-4, atol=1e-4)


def test_every_panel_width(isa):
    for dim in range(1, 92):
        reals, csr = problem(one_large_graph, 2, dim, torch.float32, nodes=5)
        expected = with_gradients(plain, reals, csr)
        torch.testing.assert_close(with_gradients(fused, reals, csr), expected, rtol=0, atol=1e-4)


def test_a_gradient_shared_by_all_nodes():
    reals, csr = problem(batch_of_dialogues, 4, 75)
    found, expected = (
        torch.autograd.grad(function(*reals, *csr).sum(0).square().sum(), reals)
        for function in (fused, plain)
    )
    torch.testing.assert_close(found, expected)


def test_recycled_memory_is_never_shared():
    reals, csr = problem(batch_of_dialogues, 4, 75)
    views = [fused(*reals, *csr).detach()[1:] for _ in range(40)]
    expected = views[0].clone()
    del views[1:]
    others = [fused(reals[0] + k, *reals[1:], *csr) for k in range(1, 41)]
    assert len({other.data_ptr() for other in others}) == 40
    assert torch.equal(views[0], expected)


def test_gradcheck():
    reals, csr = problem(one_large_graph, 2, 5, nodes=6)
    assert torch.autograd.gradcheck(lambda *x: fused(*x, *csr), reals)
    # Second derivatives are plain PyTorch, whose sums on a GPU have no fixed order.
    options = {"fast_mode": True, "nondet_tol": 1e-12}
    assert torch.autograd.gradgradcheck(lambda *x: fused(*x, *csr), reals, **options)


def scatter_formulation(softmax, scatter):
    def function(h, att_self, att_neighbor, weights, indptr, indices):
        rows = torch.repeat_interleave(torch.tensor(indptr).diff())
        sums = (h * att_self).sum(-1)[rows] + (h * att_neighbor).sum(-1)[indices]
        attention = softmax(weights[:, None] * leaky_relu(sums, 0.2), rows, dim=0)
        return scatter(attention[..., None] * h[indices], rows, dim=0, dim_size=len(h))

    return function


@pytest.mark.full
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_matches_pyg():
    from torch_geometric import utils as pyg

    reals, csr = problem(batch_of_dialogues, 4, 75)
    expected = with_gradients(scatter_formulation(pyg.softmax, pyg.scatter), reals, csr)
    torch.testing.assert_close(with_gradients(fused, reals, csr), expected)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.full
def test_both_versions_match_torch_scatter():
    import torch_scatter as scatter

    reals, csr = problem(one_large_graph, 4, 75)
    peer = scatter_formulation(scatter.scatter_softmax, scatter.scatter_sum)
    expected = with_gradients(peer, reals, csr)
    torch.testing.assert_close(with_gradients(fused, reals, csr), expected)
    torch.testing.assert_close(with_gradients(plain, reals, csr, scatter=scatter), expected)


@pytest.mark.parametrize("structure", [batch_of_dialogues, one_large_graph])
def test_threads_change_no_bit(structure):
    reals, csr = problem(structure, 4, 300, torch.float32)
    one, many = (with_gradients(fused, reals, csr, threads=threads) for threads in (1, 4))
    assert all(map(torch.equal, one, many))


def test_a_graph_does_not_depend_on_its_batch():
    (h, *att, weights), (indptr, indices) = problem(one_large_graph, 4, 75, torch.float32, nodes=9)
    alone = fused(h, *att, weights, indptr, indices)
    both = np.concatenate([indptr, indptr[1:] + indptr[-1]]), np.concatenate([indices, indices + 9])
    batched = fused(torch.cat([h + 1, h]), *att, weights.repeat(2), *both)
    assert torch.equal(batched[9:], alone)


def test_huge_logits_and_nan(isa):
    h = np.array([[[1.0]], [[2.0]], [[np.nan]]], np.float32)
    z = hop_attention(h, [[0]], [[1e30]], [0, 2, 2, 4], [0, 1, 0, 2], [1, 1, 1, 1])
    np.testing.assert_array_equal(z.ravel(), [2, 0, np.nan])


def test_types_follow_h():
    reals, csr = problem(batch_of_dialogues, 2, 9, count=3)
    expected = fused(*reals, *csr).detach()
    arrays = [real.detach().numpy() for real in reals]
    np.testing.assert_array_equal(fused(*arrays, *csr), expected.numpy(), strict=True)
    strided = reals[0].transpose(0, 2).contiguous().transpose(0, 2)
    small = [torch.tensor(index, dtype=torch.int32) for index in csr]
    assert torch.equal(fused(strided, *arrays[1:], *small), expected)
    narrow = fused(reals[0].bfloat16(), *reals[1:], *csr)
    torch.testing.assert_close(narrow, expected.bfloat16(), atol=0.05, rtol=0.05)


@pytest.mark.parametrize("nodes", [0, 3])
def test_no_edges(nodes):
    h, att = torch.ones(nodes, 2, 9, requires_grad=True), torch.ones(2, 9, requires_grad=True)
    z = hop_attention(h, att, att, [0] * (nodes + 1), [], [])
    z.sum().backward()
    assert z.shape == h.shape
    assert not (z.any() or h.grad.any() or att.grad.any())


def test_attention_weights():
    reals, csr = problem(one_large_graph, 3, 4, nodes=20)
    attention = hop_attention_weights(*reals[:3], *csr, reals[3])
    torch.testing.assert_close(attention, unfused(*reals, *csr)[1])
    assert not attention.requires_grad


def test_another_device_takes_the_pytorch_version():
    reals, csr = problem(one_large_graph, 2, 5, nodes=6)
    z = fused(*(real.to("meta") for real in reals), *csr)
    assert (z.device.type, z.shape, z.requires_grad) == ("meta", reals[0].shape, True)


@pytest.mark.parametrize("wrap", [np.asarray, torch.tensor])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"indices": [1, 2]}, "row 1: it attends to node 2"),
        ({"indices": [-1, 0]}, "row 0: it attends to node -1"),
        ({"indices": [0.0, 1.0]}, "indices holds float"),
        ({"indptr": [0, 3, 2]}, "row 1: indptr falls"),
        ({"indptr": [0, 1, 1]}, "must run from 0 to"),
        ({"indptr": [0, 2]}, "indptr has the shape"),
        ({"weights": [1.0]}, "weights has the shape"),
        ({"att_self": [1.0]}, "att_self has the shape"),
        ({"h": [[1.0], [2.0]]}, "h has the shape"),
    ],
)
def test_bad_input_is_refused(wrap, change, message):
    good = {"h": [[[1.0]], [[2.0]]], "att_self": [[1.0]], "att_neighbor": [[1.0]]}
    good |= {"indptr": [0, 1, 2], "indices": [1, 0], "weights": [1.0, 1.0]}
    with pytest.raises(InputError, match=message):
        hop_attention(**{name: wrap(value) for name, value in (good | change).items()})
