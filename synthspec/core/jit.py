"""The `kernel` decorator, and the bit and random-number primitives that kernels share."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.extending import intrinsic
from numpy.typing import NDArray

from synthspec.core.kernel_cache import KernelCache
from synthspec.core.messages import note

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")
RandomState = NDArray[np.uint64]
# Narrower numbers are widened before a call, or numba would compile the helper once for each width.
Wide = int | np.int64


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    # Code that allocates nothing needs no reference counting, and without it is faster both to compile and to call.
    options |= {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(function, **options)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls and that allocates nothing. It is cached on disk and releases the GIL."""
    dispatcher = _dispatcher(function, nogil=True)
    if dispatcher is function:
        return _interpreted(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing."""
    dispatcher = _dispatcher(function, no_cpython_wrapper=True)
    if dispatcher is not function:
        # One version serves `f(2)` and `f(n)`, where numba would compile one for each constant.
        template = dispatcher.get_call_template
        dispatcher.get_call_template = lambda given, named: template(tuple(map(numba.types.unliteral, given)), named)
    return cast(Function, dispatcher)


def _interpreted(function: Function) -> Function:
    """A kernel under NUMBA_DISABLE_JIT=1, with numba's arithmetic: in 64 bits, and wrapping without a warning."""

    def widened(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple.__new__(type(value), map(widened, value))
        return value.view(_WideningArray) if isinstance(value, np.ndarray) else value

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*widened(arguments), **{name: widened(value) for name, value in keywords.items()})

    return cast(Function, call)


class _WideningArray(np.ndarray):
    """Gives out its narrow whole numbers as 64-bit ones. numpy would calculate in their own width, and overflow."""

    def __getitem__(self, place: Any) -> Any:
        value = super().__getitem__(place)
        return np.int64(value) if isinstance(value, np.integer) and value.itemsize < 8 else value


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(function: Callable[..., Result], *arguments: Sequence[Any]) -> list[Result]:
    """`map` on every core. The caller splits the work, in a way that must not depend on the number of cores."""
    if len(arguments[0]) < 2:
        return list(map(function, *arguments))
    pool = ThreadPoolExecutor(cores())
    try:
        return list(pool.map(function, *arguments))
    finally:
        pool.shutdown(cancel_futures=True)


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("synthspec"):
            self.said = True
            note("Compiling the fast kernels; this happens once and takes some seconds.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def _primitive(in_python: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """An LLVM instruction for kernels, which call it without the definition's first argument.

    `in_python` does the same under NUMBA_DISABLE_JIT=1.
    """
    config: Any = numba.config
    return lambda definition: in_python if config.DISABLE_JIT else intrinsic(definition)


@_primitive(lambda word: (int(word) % 2**64).bit_count())
def popcount(_context: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit word."""
    return numba.int64(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@_primitive(lambda word: (int(word) & -int(word)).bit_length() - 1)
def lowest_bit(_context: Any, word: Any) -> Any:
    """The position of the lowest set bit in a non-zero 64-bit word."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, False))

    return numba.int64(word), emit


def random_state(rng: np.random.Generator) -> RandomState:
    """A SplitMix64 state for `uniform` and `below`."""
    return rng.integers(0, 2**64, 1, np.uint64)


@helper
def uniform(state: RandomState) -> float:
    """A number in [0, 1)."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    word = state[0]
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((word ^ (word >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@helper
def below(state: RandomState, limit: Wide) -> int:
    """A whole number in [0, limit)."""
    return int(uniform(state) * limit)


@_primitive(lambda array, place: None)
def prefetch(_context: Any, array: Any, place: Any) -> Any:
    """Ask the processor to fetch the element at this flat, 64-bit place. It never faults, wherever that is."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, word(0), word(3), word(1)])

    return numba.void(array, numba.int64), emit
