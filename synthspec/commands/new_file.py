"""Writing a spec without ever replacing a file."""

from pathlib import Path

from synthspec.errors import SpecError


def refuse_existing(path: Path) -> None:
    # An empty file holds nothing to lose, and is what the shell leaves for `> spec.yaml`.
    if path.is_symlink() or (path.exists() and (path.is_dir() or path.stat().st_size)):
        raise SpecError(f"{path} exists already, and is left as it is. Remove it, or name another file with -o.")


def write_new(path: Path, text: str) -> None:
    refuse_existing(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("w" if path.exists() else "x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except FileExistsError:
        raise
    except BaseException:
        # Half a spec may still parse, and would then run with rules missing.
        if path.is_file():
            path.unlink()
        raise
