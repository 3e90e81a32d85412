"""What Ray is told before it starts. `ray.init` is a stand-in here, so nothing is started or contacted."""

import os
import signal
from unittest.mock import Mock

import pytest

from synthspec.core.ray_cluster import connected

ray = pytest.importorskip("ray")


@pytest.fixture
def seen(monkeypatch):
    """What Ray's own code would do at the moment of `ray.init`, in a command that `uv run` started."""
    from ray._private import node, ray_constants, worker
    from ray._private.runtime_env import uv_runtime_env_hook
    from ray.util.client import _apply_uv_hook_for_client

    def init(address=None, **options):
        facts.update(
            sent=[worker._maybe_modify_runtime_env({}, False), _apply_uv_hook_for_client({})],
            api_server=not isinstance(node.Node.start_api_server, Mock),
            leaves_loopback=ray_constants.ENABLE_RAY_CLUSTER,
            environment=dict(os.environ),
            options=options,
        )
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

    facts, handler = {}, signal.getsignal(signal.SIGTERM)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setattr(uv_runtime_env_hook, "_get_uv_run_cmdline", lambda: ["uv", "run", "synthspec"])
    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    yield facts
    signal.signal(signal.SIGTERM, handler)


def test_left_to_itself_ray_would_send_the_working_folder(seen):
    ray.init()
    assert ["working_dir" in sent for sent in seen["sent"]] == [True, True]


@pytest.mark.parametrize("address", [None, "auto"])
def test_no_folder_is_sent_and_the_process_is_left_as_it_was(seen, address):
    def state():
        constants = ray._private.ray_constants
        switches = constants.ENABLE_RAY_CLUSTER, constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV
        return dict(os.environ), signal.getsignal(signal.SIGTERM), switches

    before = state()
    with connected(address):
        assert seen["sent"] == [{}, {}]
    assert state() == before


def test_a_private_ray_stays_off_the_network(seen):
    with connected(include_dashboard=True):
        assert not any([seen["api_server"], seen["leaves_loopback"], seen["options"]["include_dashboard"]])
        for name in ("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
            assert seen["environment"][name] == "0"
