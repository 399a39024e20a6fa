import numpy as np
import pytest

from textmetrics import InputError
from textmetrics._native import encoder as native

SHAPES = [(1, 1, 1), (7, 33, 5), (13, 64, 32), (520, 130, 49), (6, 3072, 17)]


def operands(rows, inputs, outputs):
    rng = np.random.default_rng(rows)
    return (
        rng.standard_normal(s, np.float32) for s in [(rows, inputs), (outputs, inputs), outputs]
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-5), (True, 0.08)])
def test_linear_matches_numpy_whatever_the_batch_and_threads(isa, shape, int8, tolerance):
    x, weight, bias = operands(*shape)
    linear = native.Linear(weight, bias, int8)
    found = linear.apply(x, 1)
    expected = x.astype(float) @ weight.T + bias
    np.testing.assert_allclose(found, expected, atol=tolerance * shape[1] ** 0.5)
    assert (linear.apply(x, 3) == found).all()
    assert (linear.apply(x[-1:], 1) == found[-1:]).all()


@pytest.mark.parametrize("live", [1, 2, 3, 4, 8, 17, 64])
def test_int8_sums_neither_saturate_nor_overflow(isa, live):
    # A vector against itself and its negative meets the bound that keeps sums in 16 bits.
    signs = np.random.default_rng(live).choice([-1, 1], (30, 64))
    x = np.vstack([np.ones(64), -np.ones(64), signs]).astype(np.float32)
    x[:, live:] = 0
    found = native.Linear(x, np.zeros(len(x)), True).apply(x, 1)
    np.testing.assert_allclose(found, x @ x.T, atol=0.04 * live)


def test_int8_confines_an_outlier_to_its_group(isa):
    x, weight, bias = operands(20, 768, 40)
    x[:, 5], weight[:, :64] = 1000, 0
    found = native.Linear(weight, bias, True).apply(x, 1)
    np.testing.assert_allclose(found, x @ weight.T + bias, atol=1.5)


def test_int8_hands_on_nan_and_takes_zeros(isa):
    x, weight, bias = operands(3, 70, 9)
    x[0, 66], x[1] = np.nan, 0
    found = native.Linear(weight, bias, True).apply(x, 1)
    assert np.isnan(found[0]).all()
    assert (found[1] == bias).all()
    assert np.isfinite(found[2]).all()


def test_shapes_that_do_not_fit_are_refused():
    square = native.Linear(np.eye(4), np.zeros(4), False)
    triple = native.Linear(np.ones((12, 4)), np.zeros(12), False)
    norm = native.Norm(np.ones(4), np.zeros(4), 1e-5)
    with pytest.raises(InputError, match="do not fit"):
        native.Layer(2, square, square, norm, square, square, norm)
    layer = native.Layer(2, triple, square, norm, square, square, norm)
    for offsets in ([0, 9], [0, 9, 3], [1, 3]):
        with pytest.raises(InputError, match="offsets"):
            layer.forward(np.zeros((3, 4), np.float32), np.array(offsets), 1)
