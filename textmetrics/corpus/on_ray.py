"""A run's work on Ray Data.

One task on the driver's machine reads the input, a pool of actors scores it, and the driver writes
the results in order. A row of the dataset is one whole chunk, so chunks, output and resuming are
those of a local run, and only the driver's machine needs to see the files.
"""

from __future__ import annotations

import logging
import os
import pickle
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import pyarrow as pa

from textmetrics.core.errors import InputError, TextmetricsWarning, warn
from textmetrics.core.process import limit_threads
from textmetrics.corpus.chunks import Chunks
from textmetrics.corpus.local_ray import import_ray, start_local_ray
from textmetrics.corpus.run import LocalEngine, without_flag_warnings
from textmetrics.corpus.scoring import Chunk, Scored, score_chunk
from textmetrics.metrics.metric import Metric
from textmetrics.metrics.registry import load
from textmetrics.metrics.spec import parse_spec
from textmetrics.metrics.suite import Suite

log = logging.getLogger(__name__)

_BUFFER_BYTES_PER_ACTOR = 128 << 20


@dataclass
class _Parcel:
    """A chunk or a result in transit, with what the user should hear about it.

    Bad input travels as the value, so that it is raised in its turn and in plain words.
    """

    value: Any = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def listening(self) -> Iterator[None]:
        handler, logger = logging.Handler(), logging.getLogger("textmetrics")
        handler.emit = lambda record: self.notes.append(record.getMessage())  # type: ignore[method-assign]
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        with warnings.catch_warnings(record=True) as caught, without_flag_warnings():
            try:
                yield
            except InputError as error:
                self.value = error
            finally:
                logger.removeHandler(handler)
        self.warnings += [str(w.message) for w in caught if w.category is TextmetricsWarning]

    def packed(self) -> pa.Table:
        return pa.table({"parcel": pa.array([pickle.dumps(self)], pa.large_binary())})

    @staticmethod
    def unpacked(table: pa.Table) -> _Parcel:
        [cell] = table["parcel"]
        return pickle.loads(cell.as_buffer())

    def delivered(self) -> Any:
        for message in self.notes:
            log.info(message)
        for message in self.warnings:
            warn(message)
        if isinstance(self.value, InputError):
            raise self.value
        return self.value


def _read(chunks: Chunks, done: int) -> Iterator[pa.Table]:
    """Gives the same tables each time, so Ray can run it again if its worker is lost."""
    remaining = chunks.after(done)
    while True:
        with (parcel := _Parcel()).listening():
            parcel.value = next(remaining, None)
        if parcel.value is None:
            return
        yield parcel.packed()
        if isinstance(parcel.value, InputError):
            return


def _dataset(ray: Any, chunks: Chunks, done: int) -> Any:
    class Input(ray.data.Datasource):
        def estimate_inmemory_data_size(self) -> None:
            return None

        def get_read_tasks(self, *_: Any, **__: Any) -> list[Any]:
            unknown = dict.fromkeys(["num_rows", "size_bytes", "input_files", "exec_stats"])
            metadata = ray.data.block.BlockMetadata(**unknown)
            return [ray.data.ReadTask(partial(_read, chunks, done), metadata)]

    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    return ray.data.read_datasource(Input(), override_num_blocks=1, num_cpus=0, label_selector=here)


class _Actor:
    """Keeps the metrics loaded, and does ``work`` on each chunk."""

    def __init__(self, settings: list[Any], threads: int, work: Callable[..., Any]) -> None:
        limit_threads(threads)
        self._work = work
        with (loading := _Parcel()).listening():
            loading.value = Suite(self._load(*setting) for setting in settings)
        self._suite = loading.value

    @staticmethod
    def _load(cls: type[Metric], options: dict[str, Any], signature: str) -> Metric:
        metric = cls(**options)
        if metric.signature != signature:
            raise InputError(
                f"a Ray worker loaded {metric.signature} instead of {signature}; "
                "give every machine the same release, models and files"
            )
        return metric

    def __call__(self, table: pa.Table) -> pa.Table:
        parcel = _Parcel.unpacked(table)
        with parcel.listening():
            if isinstance(self._suite, InputError):
                raise self._suite
            if isinstance(parcel.value, Chunk):
                parcel.value = self._work(self._suite, parcel.value)
        return parcel.packed()


class RayEngine(LocalEngine):
    """Use it in a ``with`` block, which joins or starts Ray and leaves it again.

    ``options`` go to every metric. Their ``threads`` (default 1) and ``device`` are each actor's;
    the driver loads the metrics on its CPU, to learn their signatures.
    """

    needs_rereading = True

    def __init__(
        self, address: str, specs: Sequence[str], options: Mapping[str, Any], actors: int | None
    ) -> None:
        self._address = address or os.environ.get("RAY_ADDRESS") or "local"
        if "://" in self._address:
            raise InputError(
                f"{self._address} is not the address of a cluster's head; run this command on a "
                "machine of the cluster, with --ray auto or --ray HOST:PORT"
            )
        if any(parse_spec(spec)[1].keys() & {"device", "threads"} for spec in specs):
            raise InputError("with --ray, give --device and --threads outside the spec")
        self._actors = actors
        self._device = options.get("device")
        self._on_gpu = str(self._device).startswith("cuda")
        if self._on_gpu and self._device != "cuda":
            raise InputError("Ray gives each actor a GPU of its own; pass --device cuda")
        self.suite = load(list(specs), **{**options, **({"device": "cpu"} if self._on_gpu else {})})
        self._threads = int(options.get("threads", 1))

    def __enter__(self) -> Self:
        self._ray = import_ray()
        self._joined = not self._ray.is_initialized()
        if self._joined and self._address == "local":
            start_local_ray()
        elif self._joined:
            try:
                self._ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False)
            except ConnectionError as error:
                raise InputError(f"cannot reach Ray at {self._address}: {error}") from None
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        return self

    def __exit__(self, *_: object) -> None:
        if self._joined:
            self._ray.shutdown()

    def _pool_size(self) -> int:
        have = self._ray.cluster_resources()
        fit = int(have.get("CPU", 0) // self._threads)
        fit = min(fit, int(have.get("GPU", 0))) if self._on_gpu else fit
        # A cluster may grow to the size that was asked for; this machine cannot.
        if self._actors and self._address != "local":
            return self._actors
        if not fit:
            raise InputError(
                f"Ray has no room for an actor with {self._threads} CPU(s)"
                f"{' and a GPU' * self._on_gpu}; lower --threads, or add machines"
            )
        if self._actors and self._actors > fit:
            raise InputError(f"this machine has room for {fit} actor(s); lower --actors")
        return self._actors or fit

    def _map(
        self, work: Callable[..., Any], metrics: Sequence[Metric], chunks: Chunks, done: int
    ) -> Generator[Any, None, None]:
        ray, size = self._ray, self._pool_size()
        place = {"threads": self._threads} | ({"device": "cuda"} if self._on_gpu else {})
        settings = [(type(m), m._given | place, m.signature) for m in metrics]
        dataset = _dataset(ray, chunks, done)
        context = dataset.context
        context.enable_progress_bars = context.print_on_execution_start = False
        # Pass each chunk on alone, in order, and read only a little ahead of the actors.
        context.target_max_block_size = 1
        context.execution_options.preserve_order = True
        context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
            object_store_memory=size * _BUFFER_BYTES_PER_ACTOR
        )
        dataset = dataset.map_batches(
            _Actor,
            fn_constructor_args=(settings, self._threads, work),
            batch_size=1,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(size=size),
            num_cpus=self._threads,
            num_gpus=int(self._on_gpu),
            max_restarts=-1,
            max_task_retries=5,
        )
        batches = dataset.iter_batches(batch_size=1, batch_format="pyarrow", prefetch_batches=0)
        try:
            for table in batches:
                yield _Parcel.unpacked(table).delivered()
        except ray.exceptions.RayError as error:
            raise OSError(f"Ray could not finish the run: {error}") from None

    def score(self, suite: Suite, chunks: Chunks, done: int) -> Generator[Scored, None, None]:
        work = partial(score_chunk, skip_errors=chunks.skip_errors)
        return self._map(work, list(suite.values()), chunks, done)
