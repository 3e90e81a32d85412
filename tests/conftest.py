from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public datasets beside the checkout. A test that asks for it is skipped when it is absent."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public datasets are not beside the checkout")
    return SHARED
