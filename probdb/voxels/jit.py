"""Compiled kernels. numba takes longer to import than a map takes, so it is imported only to compile one."""

import sys
import threading
from collections.abc import Callable, Hashable
from functools import cache, cached_property, update_wrapper
from importlib import import_module
from typing import Any, ClassVar, ParamSpec, TypeVar, cast

import numpy as np

from probdb.voxels import machine_code

P = ParamSpec("P")
R = TypeVar("R")

_LAYOUTS = "ACFC"  # by an array's two flags of contiguity
_AS_NUMPY: dict[type, type] = {float: np.float64, bool: np.bool_}
_loading = threading.Lock()


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile with numba on first use, without the GIL, and keep the machine code in the user's cache folder.

    A kernel may use kernels, intrinsics and constants of any file. A change to one of them compiles it again.
    Python gives it all its arguments by position: numbers, arrays, None, and tuples of those.
    """
    return cast(Callable[P, R], _Kernel(function))


def intrinsic(function: Callable[..., Any]) -> Any:
    """As numba's `intrinsic`, with constants as literals."""
    return _Intrinsic(function)


class LazyModule:
    """A module that only the compiler needs."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(import_module(self._name), name)

    def __repr__(self) -> str:
        return self._name


class _Kernel:
    options: ClassVar = {"nogil": True, "error_model": "numpy"}

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: dict[Hashable, Callable[..., Any]] = {}
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        kinds = _kind(arguments)
        if kinds not in self._compiled:
            with _loading:
                if kinds not in self._compiled:
                    self._compiled[kinds] = machine_code.load(self, kinds) or self._compile(kinds, arguments)
        return self._compiled[kinds](*arguments)

    def _compile(self, kinds: Hashable, arguments: tuple[Any, ...]) -> Any:
        import numba

        if numba.config.DISABLE_JIT:
            return self._function
        if self._function.__module__.startswith("probdb."):
            _announce_compilation()
        signature = tuple(map(numba.typeof, arguments))
        compiled = self._dispatcher.compile(signature)
        machine_code.save(self, kinds, self._dispatcher.overloads[signature])
        return compiled

    @cached_property
    def _dispatcher(self) -> Any:
        import numba

        return numba.njit(**self.options)(self._function)

    @property
    def _numba_type_(self) -> Any:
        """What numba asks of a name that another kernel calls."""
        return self._dispatcher._numba_type_


class _Intrinsic:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function

    @cached_property
    def _numba_type_(self) -> Any:
        from numba import extending
        from numba.core.registry import cpu_target

        self._registered = extending.intrinsic(prefer_literal=True)(self.__wrapped__)
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(self._registered)


def _kind(value: Any) -> Hashable:
    """Values of one kind have one type in numba."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, _LAYOUTS[flags.num & 3], flags.writeable
    if isinstance(value, tuple):
        return type(value), *map(_kind, value)
    if type(value) is int:
        return np.int64 if value < 2**63 else np.uint64
    if value is None or isinstance(value, (float, bool, np.number, np.bool_)):
        return _AS_NUMPY.get(type(value), type(value))
    raise TypeError(f"a kernel takes no {type(value).__name__}")


@cache
def _announce_compilation() -> None:
    print("Compiling kernels. This takes a few seconds, once for each kind of question.", file=sys.stderr)
