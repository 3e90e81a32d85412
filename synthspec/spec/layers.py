"""The layers that a spec is made of: its presets, its parents and itself, each later one beating the earlier."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from synthspec.errors import SpecError, nearest
from synthspec.spec import SpecLike, Tree, document
from synthspec.spec.keys import Shape, presets, shape_at, unknown_key
from synthspec.spec.overrides import DATA_GOES_IN_SOURCE, UNSET, is_hydra

MAX_FILES = 50


@dataclass(frozen=True)
class Preset:
    """conf/<group>/<name>.yaml"""

    group: str
    name: str

    def __post_init__(self) -> None:
        known = presets(self.group)
        if self.name not in known:
            listing = f"Its presets are {', '.join(known)}." if known else f"It takes keys, as in {self._example()}."
            raise SpecError(f"`{self.group}` has no preset {self.name!r}.{nearest(self.name, known)} {listing}")

    def _example(self) -> str:
        key = next(iter(shape_at((self.group,)).fields), "key")
        return f"`{self.group}: {{{key}: {self.name}}}`"


@dataclass(frozen=True)
class Located:
    """A path as it was written, and the folder that it is relative to."""

    text: str
    folder: Path


@dataclass
class Changes:
    """What one file, one variant or the command line says."""

    presets: list[Preset] = field(default_factory=list)
    values: list[tuple[tuple[str, ...], Any]] = field(default_factory=list)
    variants: "dict[str, Changes]" = field(default_factory=dict)
    variant: Any = UNSET
    hydra: Tree = field(default_factory=dict)
    """Dotted keys, `hydra.` included."""

    @staticmethod
    def of(entries: Iterable[tuple[str, Any]], folder: Path) -> "Changes":
        changes = Changes()
        for key, value in entries:
            keys = tuple(key.split("."))
            if is_hydra(key):
                changes.hydra |= _flatten(key, value)
            elif key == "variant":
                changes.variant = None if value is UNSET else value
            elif key == "variants":
                changes.variants |= _variants(value or {}, folder)
            elif key == "defaults":
                raise SpecError("`defaults` belongs at the top of a spec file. Elsewhere, write constraints=ifm_g.")
            elif isinstance(value, str) and len(keys) == 1 and shape_at(keys).fields:
                changes.presets.append(Preset(key, value))
            else:
                changes.values.append((keys, _tidy(value, keys, shape_at(keys), folder)))
        return changes


@dataclass
class Stack:
    """A spec's layers, lowest first, and the files that they came from."""

    layers: list[Preset | Changes] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    hydra: Tree = field(default_factory=dict)
    hydra_folders: dict[str, Path] = field(default_factory=dict)
    """Where each `hydra` key was written, since a grid may hold paths."""

    @staticmethod
    def of(spec: SpecLike) -> "Stack":
        stack = Stack()
        if isinstance(spec, Mapping):
            stack._add(document.Copier().copy(spec), Path.cwd(), ())
        elif isinstance(spec, str | PathLike):
            stack._add_file(Path(spec).expanduser().resolve(), ())
        else:
            raise SpecError(f"a spec is a path or a mapping, not a {type(spec).__name__}. {DATA_GOES_IN_SOURCE}")
        return stack

    def _add_file(self, path: Path, children: tuple[Path, ...]) -> None:
        if path in children:
            raise SpecError(f"`defaults` goes in a circle: {' -> '.join(file.name for file in (*children, path))}")
        self.files.append(path)
        if len(self.files) > MAX_FILES:
            raise SpecError(f"a spec may inherit from at most {MAX_FILES} files")
        if path.suffix.lower() in (".csv", ".tsv", ".dat", ".parquet", ".xlsx", ".gz", ".jsonl", ".arff"):
            raise SpecError(f"{path} is a data file. `synthspec init {path.name}` writes a spec for it.")
        tree = document.read(path)
        if not isinstance(tree, dict | None):
            raise SpecError(f"{path} is not a spec, which is made of `key: value` lines, such as `rows: 100`")
        self._add(tree or {}, path.parent, (*children, path))

    def _add(self, tree: Tree, folder: Path, children: tuple[Path, ...]) -> None:
        entries = tree.pop("defaults", None) or []
        entries = entries if isinstance(entries, list) else [entries]
        own = Changes.of(tree.items(), folder)
        for entry in entries if "_self_" in entries else [*entries, "_self_"]:
            if entry == "_self_":
                self.layers += [*own.presets, own]
                self.hydra |= own.hydra
                self.hydra_folders |= dict.fromkeys(own.hydra, folder)
            elif isinstance(entry, dict):
                self._choose(entry)
            else:
                self._add_file(_parent(str(entry), folder), children)

    def _choose(self, choices: Tree) -> None:
        for written, name in choices.items():
            group = written.removeprefix("override ").strip().lstrip("/")
            if is_hydra(group):
                self.hydra[group] = name
            elif name is not None:
                self.layers.append(Preset(group, str(name)))


def _parent(name: str, folder: Path) -> Path:
    for path in (folder / f"{name}.yaml", folder / f"{name}.yml", folder / name):
        if path.is_file():
            return path.resolve()
    hint = nearest(name, [path.stem for path in folder.glob("*.y*ml")])
    raise SpecError(f"`defaults` names {name!r}, but {folder} has no such spec.{hint}")


def _variants(variants: Any, folder: Path) -> dict[str, Changes]:
    if not isinstance(variants, dict) or not all(isinstance(one, dict | None) for one in variants.values()):
        raise SpecError("`variants` gives each name its overrides, as in `variants: {small: {rows: 100}}`")
    read = {name: Changes.of((entries or {}).items(), folder) for name, entries in variants.items()}
    for name, changes in read.items():
        if changes.hydra or changes.variants or changes.variant is not UNSET:
            raise SpecError(f"the variant {name!r} may not set `hydra`, `variant` or `variants`")
    return read


def _flatten(key: str, value: Any) -> Tree:
    if not isinstance(value, dict):
        return {key: value}
    return {flat: leaf for name, entry in value.items() for flat, leaf in _flatten(f"{key}.{name}", entry).items()}


def _tidy(value: Any, keys: tuple[str, ...], shape: Shape, folder: Path) -> Any:
    """Check the keys of sections, note where paths were written, and accept the short forms that people type."""
    if value is UNSET or isinstance(value, list | Located):
        return value
    if isinstance(value, dict):
        if not shape.merges:
            return value
        tidied = {}
        for key, entry in value.items():
            if (inner := shape.inside(key)) is None:
                raise SpecError(unknown_key((*keys, key), shape))
            tidied[key] = _tidy(entry, (*keys, key), inner, folder)
        return tidied
    if value is None:
        # A heading with nothing under it says nothing.
        empty: Any = [] if shape.is_list else {}
        return empty if shape.is_nested and not shape.is_nullable else None
    if shape.is_path:
        return Located(str(value), folder)
    # One entry can stand for a list, but not for a `catalog`: there, 100 or items.txt is no item's name.
    return [value] if shape.is_list and not (shape.is_text or shape.is_mapping) else value
