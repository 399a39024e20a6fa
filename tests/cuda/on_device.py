"""What only the CUDA back end has. It needs plugin.py, and runs in emulation or on a GPU."""

import contextlib
import ctypes
import json
import os
import pkgutil
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import textmetrics as tm
from benchmarks.gpu import races, workloads
from tests import small
from tests.graph.test_attention import fused, one_large_graph, problem
from tests.metrics.test_contract import VARIANTS, fields, figures
from tests.samples import CANDIDATES, LONG, REFERENCES
from tests.transport.cases import COSTS, assert_optimal, clouds, problems
from textmetrics import InputError, TextmetricsWarning, transport
from textmetrics.core import cuda
from textmetrics.core.devices import to_host
from textmetrics.metrics import registry
from textmetrics.metrics.sentence_vectors import POOLINGS, pool
from textmetrics.ngrams import cuda as ngrams_cuda
from textmetrics.ngrams.aggregate import aggregate, ngram_spans
from textmetrics.ngrams.matching import greedy_match
from textmetrics.training import recipes, train
from textmetrics.transport import Ragged
from textmetrics.transport.cuda import CLASS_THREADS
from textmetrics.transport.result import converted

each_solver = pytest.mark.parametrize("solve", [transport.emd, transport.sinkhorn])


def sent(kernels, *batches):
    return [[kernels.upload(item) for item in batch] for batch in batches]


def packed(kernels, items):
    batch = Ragged.pack(items)
    return Ragged(kernels.upload(batch.values), batch.offsets)


def of_each_class():
    rng = np.random.default_rng(0)
    shapes = [(20, 15), (40, 35), (60, 70), (100, 90), (140, 150), (170, 200), (60, 900)]
    assert len(shapes) == len(CLASS_THREADS)
    weights = ([rng.random(shape[side]) for shape in shapes] for side in (0, 1))
    return [rng.random(shape) for shape in shapes], *([w / w.sum() for w in s] for s in weights)


@pytest.fixture(scope="session")
def tiny_model(tiny_model):
    """A GPU machine may have no network, and none of the tokenizers in its cache."""

    def save(kind):
        try:
            return tiny_model(kind)
        except OSError:
            if not os.environ.get("HF_HUB_OFFLINE"):
                raise
            pytest.skip("the tokenizer is not in the cache")

    return save


@pytest.fixture
def launches(monkeypatch):
    """The name of each launch."""
    names, launch = [], cuda.Kernels.launch

    def recording(kernels, name, **fields):
        names.append(name)
        launch(kernels, name, **fields)

    monkeypatch.setattr(cuda.Kernels, "launch", recording)
    return names


@pytest.fixture
def unopened(monkeypatch):
    """As in a new process."""
    monkeypatch.setattr(cuda, "_devices", {})
    monkeypatch.setattr(cuda, "_warned", set())


# Transport


@pytest.mark.parametrize("kind", COSTS)
def test_the_kernels_themselves_solve_hard_problems(kind, kernels, declined):
    batch = problems(kind, 40, seed=2)
    result = transport.emd(*sent(kernels, *batch), plans=True)
    assert result.cost.device == result.plans[0].device == kernels.device
    assert_optimal(converted(result, to_host), *batch)
    if kind in ("random", "ties", "line"):
        assert transport.sinkhorn(*sent(kernels, *batch), reg=1e-3).converged.all()
    assert declined == []


@each_solver
def test_each_size_class_is_one_launch(solve, kernels, launches, declined):
    batch = of_each_class()
    solve(*sent(kernels, *(items[:1] for items in batch)))
    launches.clear()
    found = solve(*sent(kernels, *(items + items[:2] for items in batch)))
    assert launches == [solve.__name__] * len(CLASS_THREADS)
    np.testing.assert_allclose(to_host(found.cost)[:-2], solve(*batch).cost, atol=1e-6)
    assert declined == []


@each_solver
def test_no_bit_depends_on_thread_order_or_shared_memory(solve, kernels, emulator):
    from tests.cuda.emulator import H100, SMALLEST

    batch, results = sent(kernels, *of_each_class()), []
    for setting in (("forward", H100), ("backward", SMALLEST), ("shuffled", H100)):
        emulator.configure(*setting)
        found = solve(*batch, plans=True)
        results.append([found.cost, found.potentials.u.values, found.plans.cells.values])
    for other in results[1:]:
        assert all(map(torch.equal, results[0], other))


def test_the_largest_exact_problem_fits_the_smallest_gpu(kernels, pytestconfig, declined):
    if pytestconfig.emulator:
        from tests.cuda.emulator import SMALLEST

        pytestconfig.emulator.configure("shuffled", SMALLEST)
    rng, most = np.random.default_rng(0), kernels.extension.MAX_EXACT_POINTS
    shapes = [(most - 6, 6), (3, 4), (6, most - 5), (5, most - 5)]
    costs = [rng.random(shape) for shape in shapes]
    a, b = ([np.full(shape[side], 1 / shape[side]) for shape in shapes] for side in (0, 1))
    result = transport.emd(*sent(kernels, costs, a, b), plans=True)
    assert_optimal(converted(result, to_host), costs, a, b)
    assert declined == [(6, most - 5)]


def test_sinkhorn_takes_what_does_not_fit_shared_memory(kernels, declined):
    costs = [np.random.default_rng(0).random(shape) for shape in [(3, 5000), (4000, 2)]]
    for reg, left in ((0.1, 0), (0.005, 2)):
        found = transport.sinkhorn(*sent(kernels, costs), reg=reg, tol=1e-9)
        expected = transport.sinkhorn(costs, reg=reg, tol=1e-9)
        np.testing.assert_allclose(to_host(found.objective), expected.objective, atol=1e-7)
        # A sharp problem starts from the exact solver, for which these are too large.
        assert len(declined) == left


def test_an_endless_iteration_is_left_to_the_cpu(kernels, declined):
    costs = [np.random.default_rng(0).random((12, 13))]
    with pytest.warns(TextmetricsWarning, match="did not converge"):
        found = transport.sinkhorn(*sent(kernels, costs), tol=0, max_iter=100_001)
    assert (declined, found.iterations.tolist()) == ([(12, 13)], [100_001])


@each_solver
def test_every_form_of_tensor_gives_the_same_bits(solve, kernels):
    rng = np.random.default_rng(0)
    host = [rng.integers(1, 9, size) * 1.0 for size in [(3, 4, 5), (3, 4), (3, 5)]]
    costs, a, b = map(kernels.upload, host)
    expected = solve(costs, a, b).cost.tolist()
    np.testing.assert_allclose(expected, solve(*host).cost, atol=1e-5)
    flat = Ragged(costs.reshape(-1), np.arange(4) * 20)
    strided = costs.transpose(1, 2).contiguous().transpose(1, 2)
    mixed = [costs[0].float(), host[0][1], costs[2].int()]
    for form in (list(costs), flat, strided, mixed, costs.bfloat16(), costs.long(), host[0]):
        assert solve(form, a, b.float()).cost.tolist() == expected
    assert solve(flat, list(a), host[2]).cost.tolist() == expected
    assert solve(costs.half()).cost.dtype == torch.float32
    assert solve(costs[:0]).cost.device == kernels.device


@pytest.mark.parametrize("solver", ["exact", "sinkhorn"])
def test_a_large_batch_goes_in_runs(solver, kernels, monkeypatch):
    x, a = clouds(12, 40, np.float32)
    options = {"pairs": np.argwhere(np.ones((6, 12))), "plans": True, "solver": solver}
    x, a = packed(kernels, x), packed(kernels, a)
    whole = transport.mover_distance(x, x, a, a, **options)
    monkeypatch.setattr(ngrams_cuda, "CELLS_AT_ONCE", 500)
    parts = transport.mover_distance(x, x, a, a, **options)
    assert torch.equal(parts.cost, whole.cost)
    assert torch.equal(parts.plans.cells.values, whole.plans.cells.values)
    assert torch.equal(parts.potentials.v.values, whole.potentials.v.values)


@pytest.mark.parametrize("options", [{}, {"solver": "sinkhorn", "debias": True, "tol": 1e-12}])
def test_gradients_arrive_on_the_device(options, device):
    def gradients(device):
        x, a = (torch.rand(size, generator=torch.manual_seed(0)).double() for size in [(9, 4), 9])
        leaves = [leaf.to(device).requires_grad_() for leaf in (x, a)]
        sets, masses = (Ragged(leaf, np.array([0, 3, 5, 9])) for leaf in leaves)
        pairs = torch.tensor([[0, 1], [2, 0]], device=device)
        result = transport.mover_distance(sets, sets, masses, masses, pairs=pairs, **options)
        return result.cost, *torch.autograd.grad(result.cost.sum(), leaves)

    found = gradients(device)
    assert {str(part.device) for part in found} == {device}
    torch.testing.assert_close([part.cpu() for part in found], gradients("cpu"))


def test_nearest_neighbours(kernels):
    (x, a), (y, b) = clouds(4, 3), clouds(30, 3, seed=1)
    found = transport.nearest(*(packed(kernels, items) for items in (x, y, a, b)), k=3)
    assert found.indices.device == found.cost.device == kernels.device
    assert found.indices.tolist() == transport.nearest(x, y, a, b, k=3).indices.tolist()


def test_bad_tensors_are_refused_as_on_the_cpu(kernels):
    x = np.ones((40, 3, 5), np.float32)
    x[37, 2, 4] = np.nan
    with pytest.raises(InputError, match=r"problem 37: x has NaN at \[2, 4\]"):
        transport.mover_distance(*[kernels.upload(x)] * 2)
    with pytest.raises(InputError, match=r"costs has shape \(3, 5\)"):
        transport.emd(kernels.upload(x[0]))
    with pytest.raises(InputError, match="complex"):
        transport.emd(kernels.upload(x * 1j))
    with pytest.raises(InputError, match="move them to one device"):
        transport.emd(kernels.upload(x), torch.ones(40, 3))


def test_threads_and_streams_of_the_callers(kernels, pytestconfig):
    batch = problems("random", 30)
    expected = transport.emd(*sent(kernels, *batch)).cost.tolist()

    def solve(_):
        stream = None if pytestconfig.emulator else torch.cuda.Stream(kernels.device)
        with torch.cuda.stream(stream) if stream else contextlib.nullcontext():
            return transport.emd(*sent(kernels, *batch)).cost.tolist()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(solve, range(4))) == [expected] * 4


# Hop attention


def attention_with_gradients(device, reals, csr):
    leaves = [real.detach().to(device).requires_grad_() for real in reals]
    z = fused(*leaves, *csr)
    return [part.cpu() for part in (z, *torch.autograd.grad(z.square().sum(), leaves))]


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


# Metrics


def score(metric, candidates=(*CANDIDATES, "", LONG), others=(*REFERENCES, "a cat", LONG[:300])):
    return metric.score(candidates, **fields(metric, candidates, others))


@pytest.mark.filterwarnings("ignore::textmetrics.TextmetricsWarning")
@pytest.mark.parametrize(
    "spec",
    [
        *registry._BUILT_IN,
        *VARIANTS[:3],
        "moverscore:preset=v1,ngram=2,solver=sinkhorn,debias=true",
        "moverscore:preset=v2,layers=0,max_tokens=16,overflow=window",
        "bertscore:static=true",
    ],
)
def test_every_metric_scores_as_on_the_cpu(spec, device, small_options):
    options = small_options(spec.partition(":")[0])
    on_cpu, metric = (tm.load(spec, **options, device=name) for name in ("cpu", device))
    expected = score(on_cpu)
    # The second call finds the references in the cache.
    for found in (score(metric), score(metric)):
        assert found.signature == expected.signature
        assert (found.flags["empty"] == expected.flags["empty"]).all()
        assert figures(found).dtype == np.float64
        np.testing.assert_allclose(figures(found), figures(expected), rtol=1e-4, atol=1e-4)
    if not metric.set_level:
        assert score(metric, [""], [""]).flags["empty"].all()


@pytest.mark.parametrize("kind", ["distilbert", "roberta", "deberta-v2"])
def test_other_encoders_suites_pairs_and_explanations(kind, device, tiny_model):
    def results(device):
        suite = tm.load(
            ["moverscore:idf=uniform", "bertscore"], encoder=tiny_model(kind), device=device
        )
        found = [
            scores.values for scores in suite.score(CANDIDATES, references=REFERENCES).values()
        ]
        for metric in suite.values():
            found.append(metric.pairwise(CANDIDATES[:3], REFERENCES[:2]))
            found.append(metric.explain(CANDIDATES[1], reference=REFERENCES[1]).costs)
        return found

    for found, expected in zip(results(device), results("cpu"), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("spec", "kernel"),
    [
        ("moverscore:preset=v1", "emd"),
        ("moverscore:preset=fast,solver=sinkhorn", "sinkhorn"),
        ("swms", "emd"),
        ("bertscore", "ngram_match"),
        ("enc_ref", "ngram_match"),
    ],
)
def test_token_vectors_stay_on_the_device(spec, kernel, device, tiny_model, emulator, launches):
    from tests.cuda.emulator import downloads

    metric = tm.load(spec, encoder=tiny_model("bert"), device=device)
    score(metric, CANDIDATES[:1], REFERENCES[:1])  # The self-checks.
    downloads.clear()
    launches.clear()
    score(metric, CANDIDATES, REFERENCES)
    assert {"ngram_aggregate", "ngram_costs", kernel} <= set(launches)
    # Only masses and results, with one or two numbers for each token or pair.
    tokens = len(metric.reader.tokenizer.tokenize([*CANDIDATES, *REFERENCES], 512)[0].values)
    assert 0 < sum(map(np.prod, downloads)) < 2 * tokens


@pytest.mark.parametrize("pooling", POOLINGS)
def test_pooling(pooling, kernels):
    vectors = np.random.default_rng(0).standard_normal((9, 5), np.float32)
    for rows in ([[], [3, 1, 8], [], [2], []], [[]]):
        rows = Ragged.pack(rows, np.int64)
        found = to_host(pool(kernels.upload(vectors), rows, pooling))
        np.testing.assert_allclose(found, pool(vectors, rows, pooling), atol=1e-6)


def test_a_metric_without_device_work_says_so_once(device):
    with pytest.warns(TextmetricsWarning, match="bleu has no work for device") as caught:
        score(tm.load("bleu", device=device), CANDIDATES, REFERENCES)
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_benchmarks_run_and_agree_with_their_peers(device, tmp_path):
    shape = {"hidden_size": 32, "num_hidden_layers": 5, "num_attention_heads": 2}
    batch, encoder = workloads.transport_problems(12), workloads.save_encoder(tmp_path, shape)
    rows = [
        *races.exact(batch, device),
        *races.entropic(batch, device),
        *races.attention(3, device, steps=1),
        *races.moverscore(8, encoder, "float32", device),
    ]
    targets = [row.target.partition(":")[0] for row in rows if row.target]
    assert targets == ["100×", "10×", "5×", "under 10%"]


# Self-checks and the fallback


def use(name, kernels):
    x = packed(kernels, [np.eye(3, dtype=np.float32)])
    ones, rows = Ragged.pack([np.ones(3)]), Ragged.pack([np.arange(3)])
    if name == "ngram_aggregate":
        return aggregate(x.values, rows, ones.values, ngram_spans(x.offsets, 1), "sum")
    if name == "ngram_match":
        return greedy_match(x, x, ones, ones, np.zeros((1, 2), np.int64), 1)
    if name.startswith("hop_attention"):
        return attention_with_gradients(kernels.device, *problem(one_large_graph, 1, 2, nodes=4))
    return transport.mover_distance(x, x, solver="sinkhorn" if name == "sinkhorn" else "exact")


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("ngram_aggregate", "out"),
        ("ngram_costs", "out"),
        ("ngram_match", "out"),
        ("emd", "cost"),
        ("emd", "status"),
        ("sinkhorn", "plans"),
        ("hop_attention_forward", "z"),
        ("hop_attention_backward", "grad_weights"),
    ],
)
def test_a_wrong_kernel_fails_its_self_check(name, field, kernels, unopened, monkeypatch):
    launch = cuda.Kernels.launch

    def faulty(kernels, launched, **fields):
        launch(kernels, launched, **fields)
        if launched == name:
            fields[field].view(-1)[-1:].add_(1)

    with monkeypatch.context() as patch:
        patch.setattr(cuda.Kernels, "launch", faulty)
        for _ in range(2):
            with pytest.raises(cuda.SelfCheckError, match=name.removesuffix("ward")[:13]):
                use(name, kernels)


def test_a_self_check_runs_once(kernels, unopened, launches):
    use("emd", kernels)
    assert len(launches) > 2
    launches.clear()
    use("emd", kernels)
    assert launches == ["ngram_costs", "emd"]


def test_a_refused_launch_raises(kernels):
    empty = dict.fromkeys(["pairs", "x", "y", "out", "count", "tiles", "single"])
    with pytest.raises(RuntimeError, match="dot products take float32"):
        kernels.launch("ngram_costs", **empty, distance=3)
    with pytest.raises(RuntimeError, match="x is not a contiguous tensor on"):
        kernels.launch("ngram_costs", **empty | {"x": torch.ones(3)}, distance=0)
    with pytest.raises(TypeError, match="distance is missing"):
        kernels.launch("ngram_costs", **empty)


def test_without_the_extension_there_is_one_warning(
    kernels, unopened, monkeypatch, tiny_model, cli
):
    monkeypatch.setitem(sys.modules, "textmetrics._cuda", None)
    monkeypatch.delattr(tm, "_cuda", raising=False)
    batch, attention = problems("random", 6), problem(one_large_graph, 2, 5, nodes=9)
    options = {"encoder": tiny_model("bert"), "idf": "uniform"}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TextmetricsWarning)
        cost = transport.emd(*sent(kernels, *batch)).cost
        z = attention_with_gradients(kernels.device, *attention)
        scores = score(tm.load("moverscore", **options, device=str(kernels.device)), ["a"], ["b"])
        tm.load("moverscore:preset=fast", **options, device=str(kernels.device))
    [message] = [str(w.message) for w in caught if w.category is TextmetricsWarning]
    assert "they were not built" in message
    assert cost.device == kernels.device
    assert cost.tolist() == transport.emd(*batch).cost.tolist()
    torch.testing.assert_close(z, attention_with_gradients("cpu", *attention))
    expected = score(tm.load("moverscore", **options), ["a"], ["b"])
    np.testing.assert_allclose(scores.values, expected.values, atol=1e-5)
    assert "falls back to PyTorch and the CPU" in cuda_kernels(cli, monkeypatch)


def cuda_kernels(cli, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "a GPU")
    return json.loads(cli("info", "--json").out)["cuda_kernels"]


def test_info_names_the_path(cli, monkeypatch):
    assert cuda_kernels(cli, monkeypatch).endswith(":0 runs them")


def test_a_device_that_the_runtime_refuses_falls_back(emulator, unopened):
    with pytest.warns(TextmetricsWarning, match="invalid device ordinal.*driver"):
        assert cuda.kernels_for(f"{cuda.DEVICE_TYPE}:5") is None


# The shim itself


def launch_faulty(emulator, kind=-1, blocks=1, shared=16, stream=0x1000):
    function, out = emulator.shim.shim_launch_faulty, ctypes.c_int()
    function.restype = ctypes.c_char_p
    return function(kind, blocks, shared, stream, ctypes.byref(out)) or out.value


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"kind": 0}, b"thread 32 has left"),
        ({"kind": 1}, b"thread 16 has left"),
        ({"kind": 2}, b"no such lane"),
        ({"kind": 3}, b"divergence"),
        ({"blocks": 0}, b"grid is empty"),
        ({"shared": 50_000}, b"more shared memory"),
        ({"stream": 0}, b"stream"),
    ],
)
def test_the_shim_refuses_what_a_gpu_would_not_run(fault, message, emulator):
    assert message in launch_faulty(emulator, **fault)
    assert launch_faulty(emulator) == 0


def test_a_missing_barrier_shows_in_another_order(emulator):
    emulator.configure("forward")
    assert launch_faulty(emulator, kind=4) == 7
    emulator.configure("backward")
    assert launch_faulty(emulator, kind=4) == -1


@pytest.mark.parametrize("kind", [module.name for module in pkgutil.iter_modules(recipes.__path__)])
def test_every_metric_trains_there(kind, device, tiny_model, tmp_path, monkeypatch):
    if kind == "ruber" and device.startswith("emulated"):
        pytest.skip("PyTorch's fused GRU cell has no version for the host")
    monkeypatch.setitem(train.__kwdefaults__, "device", device)
    options = small.find(kind)(tiny_model, tmp_path)
    scores = score(tm.load(kind, **options))
    assert (np.isfinite(scores.values) | scores.flags["empty"]).all()
