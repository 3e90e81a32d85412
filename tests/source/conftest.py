import logging

import pytest

from synthspec.source import read
from synthspec.spec.source import SourceOptions


@pytest.fixture
def load(tmp_path, caplog):
    """Read text, bytes, a path or an object as a source. Nothing is hidden unless `rare` says so."""
    caplog.set_level(logging.INFO, "synthspec")

    def load(content, name="data.csv", rare=0, **options):
        if isinstance(content, str | bytes):
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
            content = tmp_path / name
        return read(content, SourceOptions(**options), rare)

    return load


@pytest.fixture
def named():
    """Rows, or a source's rows, as sets of names."""

    def named(rows):
        rows = getattr(rows, "rows", rows)
        return [{rows.catalog.names[item] for item in row} for row in rows.tolist()]

    return named
