"""Hop attention on the device."""

import numpy as np
import pytest
import torch

from tests.cuda.on_device.calls import attention_with_gradients
from tests.graph.test_attention import fused, one_large_graph, problem
from textmetrics import InputError


def test_hop_attention_repeats_bit_for_bit(kernels, pytestconfig):
    reals, (indptr, indices) = problem(one_large_graph, 3, 40, torch.float32, nodes=150)
    indices[::2] = 7  # A long column, whose edges arrive in any order.
    results = []
    for order in ("forward", "backward", "shuffled"):
        if pytestconfig.emulator:
            pytestconfig.emulator.configure(order)
        csr = [kernels.upload(part, np.int32) for part in (indptr, indices)]
        results.append(attention_with_gradients(kernels.device, reals, csr))
    assert all(all(map(torch.equal, results[0], other)) for other in results)
    expected = attention_with_gradients("cpu", reals, (indptr, indices))
    torch.testing.assert_close(results[0], expected, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    ("indptr", "indices", "message"),
    [
        ([0, 1, 2], [1, 2**40], "attends to node"),
        ([0, 2**40, 2], [1, 0], "indptr falls"),
        ([-(2**40), 1, 2], [1, 0], "must run from 0"),
        ([0], [0, 0], "must run from 0"),
    ],
)
def test_a_wild_index_on_the_device_is_not_followed(indptr, indices, message, kernels):
    reals = [np.ones(shape) for shape in [(len(indptr) - 1, 1, 3), (1, 3), (1, 3), 2]]
    with pytest.raises(InputError, match=message):
        fused(*map(kernels.upload, [*reals, indptr, indices]))
