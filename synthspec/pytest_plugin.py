"""The `synthspec` fixture for pytest. Every pytest run loads this module, so it imports next to nothing."""

# Older releases of pytest lack the classes that the annotations name.
from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from synthspec.cli.fixtures.cache import Fixture
    from synthspec.spec import Overrides, SpecLike


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("synthspec_cache", "Where generated fixtures are kept; the default is inside pytest's own cache.")


class Fixtures:
    """Call it with a spec to get that spec's data."""

    def __init__(self, root: Path, cache: Path) -> None:
        self._root = root
        self._cache = cache

    def __call__(self, spec: SpecLike, overrides: Overrides = (), *, must_pass: bool = True, **keys: Any) -> Fixture:
        """`spec` is a mapping, or a path from pytest's root folder. `keys` are further overrides, such as `rows=100`.

        Data that misses a promise of its spec fails the test, unless `must_pass` is false.
        """
        from synthspec.cli.fixtures.cache import cached_run

        __tracebackhide__ = True
        located = spec if isinstance(spec, Mapping) else self._root / spec
        fixture = cached_run(located, [*_listed(overrides), *keys.items()], self._cache)
        if must_pass and not fixture.report["passed"]:
            missed = [one for one in fixture.report["promises"] if one["binding"] and not one["met"]]
            findings = "".join(f"\n  {one['key']}: {one['finding']}" for one in missed)
            pytest.fail(f"the generated data misses its spec:{findings}\nSee {fixture.folder / 'report.html'}")
        return fixture


def _listed(overrides: Overrides) -> list[Any]:
    if isinstance(overrides, Mapping):
        return list(overrides.items())
    return [overrides] if isinstance(overrides, str) else list(overrides)


@pytest.fixture(scope="session", name="synthspec")
def synthspec_fixture(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> Fixtures:
    """`synthspec("specs/shop.yaml", rows=100)` gives that spec's `.table`, `.path` and `.report`, from a cache."""
    if chosen := pytestconfig.getini("synthspec_cache"):
        cache = pytestconfig.rootpath / chosen
    elif hasattr(getattr(pytestconfig, "cache", None), "mkdir"):
        cache = pytestconfig.cache.mkdir("synthspec")
    else:
        cache = tmp_path_factory.mktemp("synthspec")
    return Fixtures(pytestconfig.rootpath, cache)
