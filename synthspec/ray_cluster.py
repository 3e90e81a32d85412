"""Ray, for sweeps and shards: the cluster that the user names, or else a private one on this machine."""

import importlib.util
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from synthspec.errors import SpecError


@contextmanager
def connected(address: str | None = None, **options: Any) -> Iterator[None]:
    """Join the Ray that is running in this process, or at `address` or `RAY_ADDRESS`; else start one for the block.

    `options` go to `ray.init`.
    """
    if importlib.util.find_spec("ray") is None:
        raise SpecError("Ray is not installed. Run: pip install 'synthspec[ray]'")
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    if address == "local":
        # Ray reads both when it is imported, and so do the processes that it starts. The second keeps it on loopback.
        os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    import ray

    if ray.is_initialized():
        yield
        return
    options = {"logging_level": logging.ERROR} | options
    try:
        if address == "local":
            _start_private(options)
        else:
            ray.init(address, **options)
        yield
    finally:
        ray.shutdown()


def _start_private(options: dict[str, Any]) -> None:
    from unittest.mock import patch

    import ray

    # With the dashboard and usage statistics both off, Ray still starts an API server, whose one remaining act is
    # to ask cloud metadata addresses where it is running. No option prevents that. The constant is patched in case
    # Ray was imported before the environment was set.
    with (
        patch("ray._private.node.Node.start_api_server"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
    ):
        settings: dict[str, Any] = options | {"include_dashboard": False}
        ray.init("local", **settings)
