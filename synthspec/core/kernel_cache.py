"""Compiled kernels on disk: a file for each, named for all that went into its machine code, under a checksum.

numba's own cache watches only the kernel's file, trusts what it reads, and needs a folder that it can write to. This
one stands in its place. Whatever goes wrong here, with a file or with a later numba, costs only a compilation.
"""

import hashlib
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import EnumType
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.extending import is_jitted
from platformdirs import user_cache_path

from synthspec.core.files import checksum, replacing
from synthspec.core.messages import note

MAX_IDLE_DAYS = 30
_SEAL_BYTES = 32


class KernelCache(NullCache):
    """What numba asks before it compiles `function`, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            path = self._entry(signature, context)
            stored = path.read_bytes()
            seal, content = stored[:_SEAL_BYTES], stored[_SEAL_BYTES:]
            if seal == _seal(path, content):
                with suppress(OSError):
                    os.utime(path)
                return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            # Such code holds addresses that mean nothing to another process.
            if compiled.library.has_dynamic_globals:
                return
            _remove_idle_entries()
            path, content = self._entry(signature, compiled.target_context), dumps(compiled._reduce())
            with replacing(path) as file:
                file.write(_seal(path, content) + content)
        except Exception:
            note(f"Kernels cannot be kept in {_folder()}, so each run compiles again. NUMBA_CACHE_DIR names another.")

    def _entry(self, signature: Any, context: Any) -> Path:
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        settings = sorted(one for one in os.environ.items() if one[0].startswith("NUMBA_") and "CACHE" not in one[0])
        options_and_primitives = checksum(Path(__file__).with_name("jit.py"))
        processor = context.codegen().magic_tuple()
        parts = list(_compiled_in((self._function, *signature), set()))
        key = repr([versions, settings, options_and_primitives, processor, parts])
        return _folder() / f"{self._function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.nbc"


def _folder() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    return Path(chosen, "synthspec-kernels") if chosen else user_cache_path("synthspec")


def _seal(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _remove_idle_entries() -> None:
    for path in _folder().rglob("*.nb[ci]"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > MAX_IDLE_DAYS * 86_400:
                path.unlink()


def _compiled_in(value: Any, seen: set[Any]) -> Iterator[str]:
    """Describe a value as numba freezes it into machine code: a function with all that it names, in any module."""
    if is_jitted(value):
        value = value.py_func
    if isinstance(value, FunctionType):
        yield f"{value.__module__}.{value.__qualname__}"
        parts = [] if value in seen else [value.__code__, value.__defaults__, *_named_by(value)]
        seen.add(value)
    elif isinstance(value, CodeType):
        yield repr((value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable))
        parts = list(value.co_consts)
    elif isinstance(value, type):
        yield repr((value, getattr(value, "_fields", None), list(value) if isinstance(value, EnumType) else None))
        parts = list(getattr(value, "_field_defaults", {}).items())
    elif isinstance(value, numba.types.Type):
        yield str(value)
        parts = [getattr(value, "instance_class", None), getattr(value, "types", None)]
    elif isinstance(value, tuple):
        yield str(len(value))
        parts = [type(value), *value]
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape, value.tobytes()))
        parts = []
    else:
        # Modules and the functions of libraries print with a path or an address, which would differ between runs.
        yield getattr(value, "__name__", None) or repr(value)
        parts = []
    for part in parts:
        yield from _compiled_in(part, seen)


def _named_by(function: FunctionType) -> list[Any]:
    """The values that a function takes from around it: from its closure, its module, and modules that it names."""
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    names = sorted({name for code in codes for name in code.co_names})
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    values += [function.__globals__[name] for name in names if name in function.__globals__]
    # The versions of numpy and Python stand for their content.
    modules = {np, *filter(None, map(sys.modules.get, sys.stdlib_module_names))}
    for value in values:
        if isinstance(value, ModuleType) and value not in modules:
            modules.add(value)
            values += [vars(value)[name] for name in names if name in vars(value)]
    return values
