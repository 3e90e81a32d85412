"""Work that numba does for code in general and that our kernels do not need.

These shortcuts use numba's internals. They shorten the first run's compilation, and the start of every later run.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import types
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class QuickCache(FunctionCache):
    """Loads machine code without first importing all that numba can compile, and SciPy with it."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _KernelCode(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Skipped, as the passes over the finished module repeat these."""
        module.data_layout = self._codegen._data_layout


class _HelperCode(_KernelCode):
    """Only ever linked into kernels, and optimised and turned into machine code there."""

    # With no machine code, there is no place to store the function's Python environment.
    codegen: Any = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(Compiler):
    code = _KernelCode

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.code(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class HelperCompiler(KernelCompiler):
    code = _HelperCode


def ignore_literals(dispatcher: Any) -> None:
    """Compile one version for `f(2)` and `f(n)`, where numba would compile one for each constant."""
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda given, keywords: template(tuple(map(types.unliteral, given)), keywords)
