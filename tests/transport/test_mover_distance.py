import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.transport.cases import clouds
from textmetrics import InputError, transport
from textmetrics.transport import Ragged
from textmetrics.transport.problems import DISTANCES, Problems

each_distance = pytest.mark.parametrize("distance", DISTANCES)
each_type = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def distances(x, y, distance):
    return Problems.of_vectors([x], [y], None, None, distance).distances(1)[0]


def reference(x, y, distance):
    x, y = x.astype(np.float64), y.astype(np.float64)
    if distance != "cosine":
        return cdist(x, y, distance)
    x, y = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (x, y))
    return cdist(x, y, "sqeuclidean") / 2


@each_distance
@each_type
@pytest.mark.parametrize("shape", [(1, 1, 2), (5, 7, 3), (7, 6, 37), (8, 61, 2304), (3, 210, 256)])
def test_costs_match_scipy(shape, dtype, distance, isa):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(count, shape[2])).astype(dtype) for count in shape[:2])
    rtol = 1e-5 if dtype == np.float32 else 1e-12
    np.testing.assert_allclose(distances(x, y, distance), reference(x, y, distance), rtol=rtol)


@each_distance
@each_type
def test_near_vectors_keep_their_digits_and_equal_ones_cost_nothing(dtype, distance, isa):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1, 300)).astype(dtype)
    steps = np.array([0, 1e-6, 1e-4, 1e-2, 0.1, 0.3, 0.4, 1])[:, None]
    y = (x + steps * rng.normal(size=(8, 300))).astype(dtype)
    found = distances(x, y, distance)
    assert found[0, 0] == 0
    np.testing.assert_allclose(found, reference(x, y, distance), rtol=1e-5)
    vectors, weights = clouds(20, 70, dtype)
    same = transport.mover_distance(vectors, vectors, weights, weights, distance=distance)
    assert not same.cost.any()


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [(np.float32, 1e-30), (np.float32, 1e30), (np.float64, 1e-200), (np.float64, 1e200)],
)
def test_vectors_whose_squares_leave_the_range(dtype, scale, isa):
    x, y = np.random.default_rng(0).normal(size=(2, 4, 19))
    scaled = (x * scale).astype(dtype), (y * scale).astype(dtype)
    np.testing.assert_allclose(distances(*scaled, "euclidean") / scale, cdist(x, y), rtol=1e-5)
    np.testing.assert_allclose(distances(*scaled, "cosine"), cdist(x, y, "cosine"), rtol=1e-5)


def test_a_zero_vector_is_at_a_right_angle_to_all_but_itself():
    points = np.array([[0.0, 0.0], [3.0, 4.0]])
    assert distances(points, points, "cosine").tolist() == [[0, 1], [1, 0]]


@each_distance
def test_it_is_the_solver_on_those_costs(distance):
    (x, a), (y, b) = clouds(20, 5), clouds(20, 5, np.float32, seed=1)
    costs = [reference(p, q, distance) for p, q in zip(x, y, strict=True)]
    exact = transport.mover_distance(x, y, a, b, distance=distance)
    np.testing.assert_allclose(exact.cost, transport.emd(costs, a, b).cost, rtol=1e-12)
    options = {"reg": 0.3, "tol": 1e-10, "max_iter": 5000}
    soft = transport.mover_distance(x, y, a, b, distance=distance, solver="sinkhorn", **options)
    np.testing.assert_allclose(soft.cost, transport.sinkhorn(costs, a, b, **options).cost, 1e-7)


def test_pairs_index_sets_and_their_weights():
    x, a = clouds(6, 40, np.float32)
    pairs = np.random.default_rng(0).integers(0, 6, (30, 2))
    packed, masses = Ragged.pack(x), Ragged.pack(a)
    found = transport.mover_distance(packed, packed, masses, masses, pairs=pairs, potentials=False)
    listed = ([items[i] for i in pairs[:, side]] for items in (x, a) for side in (0, 1))
    assert found.cost.tolist() == transport.mover_distance(*listed).cost.tolist()
    assert found.potentials is None
    assert transport.mover_distance(x, x, pairs=[]).cost.shape == (0,)


def test_the_divergence_subtracts_half_of_each_self_term():
    x, a = clouds(5, 3)
    pairs = np.argwhere(np.ones((5, 5)))
    options = {"solver": "sinkhorn", "reg": 0.5, "tol": 1e-10, "pairs": pairs}
    plain = transport.mover_distance(x, x, a, a, **options)
    debiased = transport.mover_distance(x, x, a, a, debias=True, **options)
    for field in ("cost", "objective"):
        table, found = (getattr(result, field).reshape(5, 5) for result in (plain, debiased))
        np.testing.assert_allclose(found, table - np.add.outer(*[np.diag(table) / 2] * 2))
        assert not np.diag(found).any()
    assert debiased.objective.min() == 0


ONE = [np.ones((2, 3))]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": [np.ones((2, 4))]}, "problem 0: x has 3 dimensions and y has 4"),
        ({"x": [np.ones((2, 0))], "y": [np.ones((2, 0))]}, "at least 1"),
        ({"y": ONE * 2}, "y has 2 items and x has 1"),
        ({"y": [np.ones((0, 3))]}, "problem 0: .*empty"),
        ({"x": ONE[0]}, r"wrap it in a list: \[x\]"),
        ({"pairs": [[0, 0], [0, 1]]}, r"problem 1: the pair \(0, 1\) is out of range"),
        ({"pairs": [[-1, 0]]}, "out of range"),
        ({"pairs": [[0.0, 0.0]]}, "give integers"),
        ({"pairs": [0, 0]}, r"shape \[pairs, 2\]"),
        ({"pairs": [[0, 0], [0]]}, r"shape \[pairs, 2\]"),
        ({"pairs": [[0, 0]], "b": [[0, 0]]}, r"problem 0 \(x\[0\], y\[0\]\): b has no mass"),
        ({"distance": "l1"}, "choose euclidean, sqeuclidean, cosine"),
        ({"solver": "greedy"}, "choose exact or sinkhorn"),
        ({"reg": 0.1, "debias": True}, "reg, debias would have no effect"),
        ({"x": [np.full((2, 3), 1e200)], "distance": "sqeuclidean"}, "scale the input down"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        transport.mover_distance(**{"x": ONE, "y": ONE, **changes})


@each_distance
@each_type
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("place", [0, 40])
def test_vectors_with_mass_must_be_finite(place, bad, dtype, distance):
    good = np.ones((2, 41), dtype)
    spoiled = good.copy()
    spoiled[1, place] = bad
    for x, y in ((spoiled, spoiled), (good, spoiled), (spoiled, 0 * good)):
        with pytest.raises(InputError, match=rf"problem 0: [xy] has .* at \[1, {place}\]"):
            transport.mover_distance([x], [y], distance=distance)
