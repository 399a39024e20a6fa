"""A Ray of our own on this machine, which talks to nothing but loopback."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from unittest import mock

from textmetrics.core.errors import InputError


def import_ray(part: str = "ray") -> Any:
    """``ray.data`` is imported only where it is used, since that takes a second."""
    try:
        import_module(part)
        return import_module("ray")
    except ImportError:
        raise InputError("Ray is not installed; in a clone, run: pip install '.[ray]'") from None


@contextmanager
def on_loopback() -> Iterator[Any]:
    """Ray, for starting nodes. Two private names are why pyproject.toml bounds its version."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Despite its name, this is what makes Ray use loopback rather than look for a route outside.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    ray = import_ray()
    # Ray reads that variable as it is imported, which may have happened already.
    ray._private.ray_constants.ENABLE_RAY_CLUSTER = False  # noqa: SLF001
    # With the dashboard and usage statistics both off, Ray still starts its API server, which
    # then asks the clouds' metadata addresses where it is. No setting prevents that.
    with mock.patch.object(ray._private.node.Node, "start_api_server"):  # noqa: SLF001
        yield ray


def start_local_ray(**resources: Any) -> None:
    """As ``ray.init("local", **resources)``, but private and silent."""
    with on_loopback() as ray:
        ray.init(
            "local",
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
            **resources,
        )
