"""One pass for several metrics, the cache, chunks, threads and processes."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import textmetrics as tm
from tests.support.samples import CANDIDATES, REFERENCES
from textmetrics.contract.rows import Rows
from textmetrics.encoders.encoder import Encoder
from textmetrics.metrics.embedding import chunks as chunking
from textmetrics.metrics.embedding.chunks import plan_chunks

SPECS = ["moverscore:preset=v1,idf=references", "bertscore:layers=2", "swms", "enc_ref", "enc_doc"]


@pytest.fixture
def encoded(monkeypatch):
    """Records how many texts each pass through an encoder gets."""
    counts, encode = [], Encoder.encode

    def counting(self, ids, *rest):
        counts.append(len(ids))
        encode(self, ids, *rest)

    monkeypatch.setattr(Encoder, "encode", counting)
    return counts


def values(metric):
    return metric.score(CANDIDATES, references=REFERENCES).values.tolist()


def test_a_suite_encodes_each_distinct_text_once(tiny_model, encoded):
    fields = {"references": REFERENCES * 2, "sources": CANDIDATES[::-1] * 2}
    together = tm.load(SPECS, encoder=tiny_model("bert")).score(CANDIDATES * 2, **fields)
    assert encoded == [16]
    for spec, scores in zip(SPECS, together.values(), strict=True):
        alone = tm.load(spec, encoder=tiny_model("bert")).score(CANDIDATES * 2, **fields)
        assert (alone.values == scores.values).all()
        assert alone.signature == scores.signature


def test_two_metrics_of_one_name_are_refused():
    with pytest.raises(tm.InputError, match="name=other"):
        tm.load(["wmd", "wmd:ngram=2"])


def test_pairwise_encodes_each_text_once(tiny_model, encoded):
    tm.load("moverscore", encoder=tiny_model("bert")).pairwise(CANDIDATES * 2, CANDIDATES)
    assert encoded == [8]


def test_references_stay_cached_within_the_budget(tiny_model, encoded):
    roomy, tight, none = (
        tm.load("bertscore", encoder=tiny_model("bert"), cache_bytes=n) for n in (10**6, 6000, 0)
    )
    found = [values(metric) for metric in (roomy, roomy, tight, tight, none, none)]
    assert all(each == found[0] for each in found)
    assert encoded[:3] == [16, 8, 16] and 8 < encoded[3] < 16 and encoded[4:] == [16, 16]
    assert 0 < tight.reader.cache.used <= 6000


def test_chunks_and_batches_move_no_score(tiny_model, encoded, monkeypatch):
    metric = tm.load("moverscore", encoder=tiny_model("bert"), cache_bytes=0)
    expected = values(metric)
    monkeypatch.setattr(chunking, "_CHUNK_BYTES", 0)
    monkeypatch.setattr(chunking, "_LEAST_CHARACTERS", 400)
    small = tm.load(metric.signature, batch_tokens=7, cache_bytes=0)
    assert small.score(CANDIDATES * 3, references=REFERENCES * 3).values.tolist() == expected * 3
    assert max(encoded[1:]) < 8


@pytest.mark.parametrize("kind", ["bert", "albert"])
def test_threads_calling_at_once(tiny_model, kind):
    metric = tm.load("moverscore", encoder=tiny_model(kind), cache_bytes=6000)
    expected = values(metric)
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(values, [metric] * 24):
            assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("method", "kind"), [("fork", "bert"), ("fork", "albert"), ("spawn", "bert")]
)
def test_workers_started_after_the_parent_has_scored(tiny_model, method, kind):
    metric = tm.load("moverscore", encoder=tiny_model(kind), threads=2)
    expected = values(metric)
    with multiprocessing.get_context(method).Pool(1) as pool:
        task = pool.apply_async(metric.score, [CANDIDATES], {"references": REFERENCES})
        assert task.get(timeout=300).values == pytest.approx(expected, abs=1e-6)


FORK_BEFORE_IMPORT = """
import os, signal, sys, tokenizers, torch
torch.set_num_threads(2)
(torch.ones(600, 600) @ torch.ones(600, 600)).exp()
tokenizers.Tokenizer.from_file(sys.argv[1] + "/tokenizer.json").encode_batch(["a b"] * 50)
if child := os.fork():
    sys.exit(os.waitpid(child, 0)[1] != 0)
signal.alarm(240)
import textmetrics as tm
print(tm.score("bertscore", ["é ü " * 200], references=["é ü " * 200], encoder=sys.argv[1]).corpus)
sys.stdout.flush()
os._exit(0)
"""


@pytest.mark.full
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux records an earlier fork")
def test_a_child_of_a_parent_whose_thread_pools_have_run(tiny_model, monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "true")
    command = [sys.executable, "-c", FORK_BEFORE_IMPORT, tiny_model("albert")]
    assert float(subprocess.check_output(command)) == pytest.approx(1)


def test_sources_that_come_back_count_toward_each_chunk(tiny_vectors):
    sources = [(f"{row % 100} " + "cat " * 5000,) for row in range(1000)]
    rows = Rows(
        ["a"] * 1000, {"references": [(str(row),) for row in range(1000)], "sources": sources}
    )
    reader = tm.load("enc_doc", encoder=tiny_vectors).reader
    reader.width = 768
    chunks = list(plan_chunks(rows, set(rows.fields), [reader]))
    assert sorted(row for chunk in chunks for row in chunk) == list(range(1000))
    assert max(len({sources[row] for row in chunk}) for chunk in chunks) == 1


@pytest.mark.parametrize("multi_reference", ["mean", "max"])
def test_very_many_references_score_as_their_pairs_do(multi_reference):
    metric = tm.load("moverscore:preset=fast", multi_reference=multi_reference)
    references = [f"{REFERENCES[n % 8]} {n}" if n % 50 else "..." for n in range(1500)]
    with pytest.warns(tm.TextmetricsWarning):
        pairs = metric.score([CANDIDATES[0]] * 1500, references=references)
    found = metric.score(CANDIDATES[:2], references=[references, REFERENCES[1]]).values
    expected = getattr(np, multi_reference)(pairs.values[~pairs.flags["empty"]])
    assert found[0] == pytest.approx(expected)
    assert found[1] == metric.score(CANDIDATES[1:2], references=REFERENCES[1:2]).values[0]
