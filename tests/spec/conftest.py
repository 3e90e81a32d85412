import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a spec under a scratch folder, which is not the working folder."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")

    def write_spec(text, name="spec.yaml", source=True):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(("source: {path: baskets.csv}\n" if source else "") + text, "utf-8")
        return path

    return write_spec
