"""An S3 server and two Ray nodes on this machine, which send nothing to any other."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

from textmetrics.corpus.local_ray import on_loopback

BUCKET = "s3://corpus"


def wait_until(done: Callable[[], object], process: subprocess.Popen, seconds: int = 300) -> None:
    deadline = time.monotonic() + seconds
    while not done():
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"{process.args} ended or is stuck: status {process.returncode}")
        time.sleep(0.5)


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [own.getsockname()[1] for own in held]


@contextmanager
def s3_server() -> Iterator[Any]:
    """SeaweedFS with an empty ``BUCKET``. Meanwhile the environment leads every client to it."""
    import s3fs

    weed = shutil.which("weed", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    if not weed:
        raise RuntimeError("there is no `weed`; `make test-full` installs SeaweedFS")
    parts = ("master", "volume", "filer", "s3")
    options = [f"{part}.{port}" for part in parts for port in ("port", "port.grpc")]
    ports = dict(zip(options, _free_ports(len(options)), strict=True))
    keys = {"accessKey": "loopback", "secretKey": secrets.token_hex(16)}
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("AWS_", "FSSPEC_")) and "_PROXY" not in name.upper()
    } | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, environment, clear=True))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        user = {"name": "loopback", "credentials": [keys], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        command = [
            *(weed, "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-dir=.", "-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=64"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
            *(f"-{option}={port}" for option, port in ports.items()),
        ]
        log = stack.enter_context((folder / "log").open("w"))
        server = stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
        stack.callback(server.kill)
        # fsspec keeps its clients, and each keeps the address that it began with.
        s3fs.S3FileSystem.clear_instance_cache()
        store = s3fs.S3FileSystem(use_listings_cache=False)

        def listens() -> bool:
            with socket.socket() as probe:
                return not probe.connect_ex(("127.0.0.1", ports["s3.port"]))

        def takes_objects() -> bool:
            with suppress(OSError):
                store.makedirs(BUCKET, exist_ok=True)
                store.pipe_file(f"{BUCKET}/.probe", b"probe")
                return True
            return False

        wait_until(lambda: listens() and takes_objects(), server)
        yield store


@contextmanager
def two_nodes() -> Iterator[Any]:
    """A ``ray.cluster_utils.Cluster`` with one CPU on each node. Drivers join at its address."""
    with ExitStack() as stack:
        # A folder of its own keeps other programs from finding this cluster.
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        own = {"RAY_TMPDIR": folder, "RAY_AUTH_TOKEN": secrets.token_hex(16)}
        stack.enter_context(mock.patch.dict(os.environ, own))
        stack.enter_context(on_loopback())
        from ray.cluster_utils import Cluster

        cluster = Cluster(enable_token_auth=True)
        stack.callback(cluster.shutdown)
        for _ in range(2):
            cluster.add_node(num_cpus=1, include_dashboard=False, node_ip_address="127.0.0.1")
        yield cluster
