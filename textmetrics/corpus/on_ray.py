"""A run's work on Ray.

For one output, on Ray Data, one task on the driver's machine reads the input, a pool of actors
scores it, and the driver writes the results in order. A row of the dataset is one whole chunk, so
chunks, output and resuming are those of a local run, and only the driver's machine needs to see the
files. For an output folder, the actors are handed whole shards, and read and write them.
"""

from __future__ import annotations

import logging
import os
import pickle
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import pyarrow as pa

from textmetrics.contract.suite import Suite
from textmetrics.core.caching import cached_property
from textmetrics.core.devices import runs_elsewhere
from textmetrics.core.errors import InputError, TextmetricsWarning, warn
from textmetrics.core.process import limit_threads
from textmetrics.core.spec import parse_spec
from textmetrics.corpus.chunks import Chunks
from textmetrics.corpus.engine import Engine, S, T
from textmetrics.corpus.local_ray import import_ray, start_local_ray
from textmetrics.corpus.ray_pool import RETRIES, in_pool
from textmetrics.corpus.run import without_flag_warnings
from textmetrics.corpus.scoring import Chunk, Scored, score_chunk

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
    """Does ``work`` on each chunk or shard. The work keeps whatever it has loaded."""

    def __init__(self, work: Callable[[Any], Any], threads: int) -> None:
        limit_threads(threads)
        self._work = work

    def __call__(self, table: pa.Table) -> pa.Table:
        parcel = _Parcel.unpacked(table)
        if isinstance(parcel.value, Chunk):
            with parcel.listening():
                parcel.value = self._work(parcel.value)
        return parcel.packed()

    def ready(self) -> None:
        pass

    def do(self, shard: Any) -> _Parcel:
        with (parcel := _Parcel()).listening():
            parcel.value = self._work(shard)
        return parcel


class _Score:
    """Travels as the metrics' settings, and loads them with an actor's own threads and device."""

    def __init__(self, suite: Suite, place: dict[str, Any], skip_errors: bool) -> None:
        self._settings = [(type(m), m.given | place, m.signature) for m in suite.values()]
        self._skip_errors, self._details = skip_errors, suite.details

    @cached_property
    def _suite(self) -> Suite:
        metrics = []
        for cls, options, signature in self._settings:
            metrics.append(cls(**options))
            if metrics[-1].signature != signature:
                raise InputError(
                    f"a Ray worker loaded {metrics[-1].signature} instead of {signature}; "
                    "give every machine the same release, models and files"
                )
        return Suite(metrics, self._details)

    def __call__(self, chunk: Chunk) -> Scored:
        return score_chunk(self._suite, chunk, self._skip_errors)


class RayEngine(Engine):
    """Joins or starts Ray, and leaves it again. ``threads`` and ``device`` are each actor's."""

    needs_rereading = True

    def __init__(self, address: str, actors: int | None, threads: int, device: str | None) -> None:
        self._address = address or os.environ.get("RAY_ADDRESS") or "local"
        if "://" in self._address:
            raise InputError(
                f"{self._address} is not the address of a cluster's head; run this command on a "
                "machine of the cluster, with --ray auto or --ray HOST:PORT"
            )
        if device not in (None, "cpu", "cuda"):
            raise InputError("Ray gives each actor a GPU of its own; pass --device cuda, or cpu")
        self._actors, self._threads, self.on_gpu = actors, threads, device == "cuda"

    def load(self, specs: Sequence[str], options: Mapping[str, Any]) -> Suite:
        """On the driver's CPU, to check the settings and to learn the signatures."""
        if any(parse_spec(spec)[1].keys() & {"device", "threads"} for spec in specs):
            raise InputError("with --ray, give --device and --threads outside the spec")
        before = runs_elsewhere.set(self.on_gpu)
        try:
            return super().load(specs, {**options, "device": "cpu"} if self.on_gpu else options)
        finally:
            runs_elsewhere.reset(before)

    def __enter__(self) -> Self:
        # Ray's native code reports harmless events as errors, straight to standard error.
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
        self._ray = import_ray()
        self._joined = not self._ray.is_initialized()
        if self._joined and self._address == "local":
            start_local_ray()
        elif self._joined:
            try:
                self._ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False)
            except ConnectionError as error:
                raise InputError(f"cannot reach Ray at {self._address}: {error}") from None
        return self

    def __exit__(self, *_: object) -> None:
        if self._joined:
            self._ray.shutdown()

    def _pool_size(self, gpus: int) -> int:
        # A cluster may grow to the size that was asked for; this machine cannot.
        if self._actors and self._address != "local":
            return self._actors
        have = self._ray.cluster_resources()
        fit = int(have.get("CPU", 0) // self._threads)
        fit = min(fit, int(have.get("GPU", 0))) if gpus else fit
        if fit < (self._actors or 1):
            raise InputError(
                f"Ray has room for {fit} actor(s) with {self._threads} CPU(s) and {gpus} GPU each; "
                "lower --actors or --threads, or add machines"
            )
        return self._actors or fit

    def map(
        self, work: Callable[[Chunk], T], chunks: Chunks, done: int = 0
    ) -> Generator[T, None, None]:
        gpus = int(self.on_gpu and isinstance(work, _Score))
        ray, size = import_ray("ray.data"), self._pool_size(gpus)
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        dataset = _dataset(ray, chunks, done)
        context = dataset.context
        context.enable_progress_bars = context.print_on_execution_start = False
        # Pass each chunk on alone, in order, and read only a little ahead of the actors.
        context.target_max_block_size = 1
        context.execution_options.preserve_order = True
        context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
            object_store_memory=size * _BUFFER_BYTES_PER_ACTOR
        )
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        dataset = dataset.map_batches(
            _Actor,
            fn_constructor_args=(work, self._threads),
            batch_size=1,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(size=size),
            num_cpus=self._threads,
            num_gpus=gpus,
            # Ray's default would retry a chunk that kills its worker for ever.
            max_task_retries=RETRIES,
        )
        batches = dataset.iter_batches(batch_size=1, batch_format="pyarrow", prefetch_batches=0)
        try:
            for table in batches:
                yield _Parcel.unpacked(table).delivered()
        except ray.exceptions.RayError as error:
            raise OSError(f"Ray could not finish the run: {error}") from None

    def each(
        self, work: Callable[[S], T], shards: Sequence[S], *, scores: bool = False
    ) -> Generator[tuple[int, T], None, None]:
        ray, gpus = self._ray, int(self.on_gpu and scores)
        actor = ray.remote(num_cpus=self._threads, num_gpus=gpus)(_Actor)
        start = partial(actor.remote, ray.put(work), self._threads)
        with closing(in_pool(ray, start, self._pool_size(gpus), shards)) as parcels:
            for place, parcel in parcels:
                yield place, parcel.delivered()

    def scorer(self, suite: Suite, skip_errors: bool) -> Callable[[Chunk], Scored]:
        place = {"threads": self._threads} | ({"device": "cuda"} if self.on_gpu else {})
        return _Score(suite, place, skip_errors)
