"""The forms of a batch, bad input, and independence from threads and neighbours."""

import numpy as np
import pytest

from tests.transport.cases import problems
from textmetrics import InputError, transport
from textmetrics.transport import Ragged

pytestmark = pytest.mark.parametrize("solve", [transport.emd, transport.sinkhorn])


def test_every_form_gives_the_same_bits(solve):
    rng = np.random.default_rng(0)
    costs, a, b = (rng.integers(1, 9, size) * 1.0 for size in [(3, 4, 5), (3, 4), (3, 5)])
    expected = solve(list(costs), list(a), list(b)).cost.tolist()
    unaligned = np.frombuffer(b"\0" + costs.tobytes(), offset=1).reshape(costs.shape)
    flat = Ragged.pack([matrix.ravel() for matrix in costs])
    types = (np.float16, np.float32, np.longdouble, np.uint8, ">f8")
    arrays = [costs, np.asfortranarray(costs), unaligned, *(costs.astype(t) for t in types)]
    for form in [
        *arrays,
        *map(list, arrays),
        costs.tolist(),
        tuple(costs),
        Ragged.pack(costs),
        flat,
    ]:
        assert solve(form, a, b).cost.tolist() == expected
    assert solve(flat, Ragged.pack(a), b.astype(np.float32).tolist()).cost.tolist() == expected
    assert solve(flat, a).cost.tolist() == solve(costs, a).cost.tolist()


def test_an_empty_batch(solve):
    for batch in ([], np.empty((0, 2, 2)), Ragged.pack([])):
        result = solve(batch, plans=True)
        assert len(result.cost) == len(result.plans) == len(result.potentials) == 0


def test_plans_come_on_request_and_inputs_are_left_alone(solve):
    costs, a = np.arange(12.0).reshape(2, 2, 3), np.full((2, 2), 3.0)
    assert solve(costs, a).plans is None
    result = solve(costs, a, plans=True)
    assert [plan.shape for plan in result.plans[::-1]] == [(2, 3)] * 2
    assert [(len(u), len(v)) for u, v in result.potentials] == [(2, 3)] * 2
    assert (a == 3).all()
    assert costs.ravel().tolist() == list(range(12))


def test_a_result_depends_on_its_problem_alone(solve, isa):
    small, large = problems("random", 200), problems("random", 5, largest=200)
    batch = [one + other for one, other in zip(small, large, strict=True)]
    expected = solve(*batch, plans=True, threads=1)
    for threads in (2, 5):
        found = solve(*(items[::-1] for items in batch), plans=True, threads=threads)
        assert found.cost[::-1].tolist() == expected.cost.tolist()
        assert all(map(np.array_equal, found.plans[::-1], expected.plans))
    alone = solve(*(items[7:8] for items in batch))
    assert all(map(np.array_equal, alone.potentials[0], expected.potentials[7]))


GOOD = np.ones((2, 3))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"costs": [GOOD, [[1, 1, 1], [1, np.nan, 1]]]}, r"problem 1: costs has NaN at \[1, 1\]"),
        ({"costs": [GOOD, GOOD * np.inf]}, "problem 1: it is infeasible"),
        ({"costs": [GOOD, [[1, 1], [-np.inf, 1]]]}, "problem 1: .*infinite"),
        ({"a": [[1, 1], [1, -1e-300]]}, "problem 1: weight 1 of a is negative"),
        ({"b": [[1, 1, 1], [np.nan, 1, 1]]}, "problem 1: weight 0 of b is NaN"),
        ({"a": [[1, 1], [np.inf, 1]]}, "problem 1: weight 0 of a is infinite"),
        ({"a": [[1, 1], [0, 0]]}, "problem 1: a has no mass"),
        ({"a": [[1, 1], [1, 1, 1]]}, "problem 1: a has 3 weights for 2 points"),
        ({"b": [[1, 1, 1]]}, "b has 1 items and costs has 2"),
        ({"costs": [GOOD, np.ones((0, 3))]}, "problem 1: .*empty"),
        ({"costs": [GOOD, np.ones((1, 2**18 + 1))]}, "problem 1: .*size limit"),
        ({"costs": [GOOD, np.empty((11_600, 11_600), np.float32)]}, "problem 1: .*size limit"),
        ({"costs": [GOOD, np.ones((2, 2, 2))]}, r"problem 1: costs\[1\] has shape \(2, 2, 2\)"),
        ({"costs": [GOOD, [[1, 2], [3]]]}, "problem 1: .*rows of one length"),
        ({"costs": [GOOD, GOOD * 1j]}, "problem 1: .*complex"),
        ({"costs": [GOOD, None]}, "problem 1: .*real numbers"),
        ({"costs": [GOOD, np.ma.masked_equal(GOOD, 1)]}, "problem 1: .*masked"),
        ({"costs": GOOD}, r"single problem, wrap it in a list: \[costs\]"),
        ({"costs": GOOD.tolist()}, r"single problem, wrap it in a list: \[costs\]"),
        ({"a": np.ones(2)}, r"single problem, wrap it in a list: \[a\]"),
        ({"costs": "text"}, "costs is a str"),
        ({"costs": None}, "costs is a NoneType"),
        ({"costs": Ragged.pack([np.ones(6)])}, "give a or b"),
        ({"costs": Ragged.pack([np.ones(6)]), "a": [np.ones(4)]}, "problem 0: 6 costs do not fit"),
        ({"a": Ragged.pack([GOOD, GOOD])}, "pack weight vectors"),
        ({"threads": 0}, "threads=0"),
    ],
)
def test_bad_input_is_refused(solve, changes, message):
    with pytest.raises(InputError, match=message):
        solve(**{"costs": [GOOD, GOOD], **changes})


def test_the_first_bad_problem_is_named_on_any_thread_count(solve):
    costs = np.ones((3000, 4, 4))
    costs[1234::100] = np.nan
    for threads in (1, 2, 8):
        with pytest.raises(InputError, match="problem 1234:"):
            solve(costs, threads=threads)
