"""Ray, for sweeps and shards: the cluster that the user names, or else a private one on this machine."""

import importlib.util
import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from synthspec.core.errors import SpecError

# Ray has read its environment by the time it is imported, so this process needs the constants set, and the processes
# that Ray starts need the variables. These names are private to Ray, which is why pyproject.toml caps its version.
_CONSTANTS = "ray._private.ray_constants"


@contextmanager
def connected(address: str | None = None, **options: Any) -> Iterator[None]:
    """Join the Ray that is running in this process, or at `address` or `RAY_ADDRESS`; else start one for the block.

    `options` go to `ray.init`. Afterwards the process's environment and its answer to SIGTERM are as they were.
    """
    if importlib.util.find_spec("ray") is None:
        raise SpecError("Ray is not installed. Run: pip install 'synthspec[ray]'")
    import ray

    if ray.is_initialized():
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    options = {"logging_level": logging.ERROR} | options
    with ExitStack() as stack:
        # Under `uv run`, Ray would upload the working folder, with the source in it, and have uv install on each node.
        stack.enter_context(patch(f"{_CONSTANTS}.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False, create=True))
        stack.enter_context(patch.dict(os.environ, RAY_ENABLE_UV_RUN_RUNTIME_ENV="0"))
        if address == "local":
            stack.enter_context(_off_the_network())
            options["include_dashboard"] = False
        stack.callback(ray.shutdown)
        with _sigterm_kept():
            ray.init(address, **options)
        yield


@contextmanager
def _off_the_network() -> Iterator[None]:
    """Keep a private Ray on loopback, and from reporting its use."""
    # With the dashboard and usage statistics both off, Ray still starts an API server, whose one remaining act is
    # to ask cloud metadata addresses where it is running. No option prevents that.
    with (
        patch("ray._private.node.Node.start_api_server"),
        patch(f"{_CONSTANTS}.ENABLE_RAY_CLUSTER", False),
        patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
    ):
        yield


@contextmanager
def _sigterm_kept() -> Iterator[None]:
    """`ray.init` puts in a handler of its own, for good, which exits with another status."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
