"""Keeping a kernel's machine code in the user's cache folder.

numba's own cache writes inside the installed package, misses changes to what a kernel calls in other files,
and imports the whole compiler and SciPy just to load. Taking its place needs some of numba's private names,
all of which are in this file. If one of them changes, queries still work: each process compiles its own.
"""

import hashlib
import os
import pickle
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np

from probdb import user_cache


def keep_on_disk(kernel: Any) -> None:
    """Have numba ask the cache before it compiles this kernel, and tell it afterwards."""
    with suppress(AttributeError):
        if not kernel.py_func.__closure__:  # the closures of one function would share their symbols
            kernel._cache.load_overload = partial(_load, kernel)
            kernel._cache.save_overload = partial(_save, kernel)


def _load(kernel: Any, *request: Any, **_options: Any) -> Any:
    with suppress(Exception):
        from numba.core.compiler import CompileResult
        from numba.core.runtime import rtsys

        signature, context = request
        if content := user_cache.read(kernel.__name__, _depends_on(kernel, signature, context)):
            rtsys.initialize(context)
            return CompileResult._rebuild(context, *pickle.loads(content))
    return None


def _save(kernel: Any, *request: Any, **_options: Any) -> None:
    with suppress(Exception):
        from numba.core.serialize import dumps

        signature, compiled = request
        if not compiled.library.has_dynamic_globals:  # these are addresses in this process
            depends_on = _depends_on(kernel, signature, compiled.target_context)
            user_cache.write(kernel.__name__, depends_on, dumps(compiled._reduce()))


def _depends_on(kernel: Any, signature: Any, context: Any) -> object:
    versions = numba.__version__, llvmlite.__version__, np.__version__
    options = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    processor = context.codegen().magic_tuple()
    return versions, options, processor, _describe((signature, kernel), set())


def _describe(value: Any, seen: set[int]) -> object:
    """All of a value that compiled code can depend on, in a form that is the same in every process.

    A function is described by its bytecode and by the constants and functions that it names, in any file.
    Source files would not do: an upgrade may have replaced them since this process imported them.
    """
    match value:
        case tuple() | list():
            return getattr(value, "_fields", None), [_describe(each, seen) for each in value]
        case set() | frozenset():
            return sorted(map(repr, value))
        case np.ndarray():
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        case numba.types.Type():
            members = getattr(value, "types", ())
            return str(value), getattr(value, "fields", None), _describe(members, seen)
        case CodeType():
            constants = _describe(value.co_consts, seen)
            return value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, constants
        case ModuleType():
            return value.__name__
        case type():
            return value.__module__, value.__qualname__, getattr(value, "_fields", None)
        case FunctionType():
            return value.__module__, value.__qualname__, _describe(list(_parts(value, seen)), seen)
        case _ if hasattr(value, "__wrapped__"):  # a kernel or an intrinsic
            options = getattr(value, "targetoptions", {})
            return _describe((sorted(options.items()), value.__wrapped__), seen)
    return repr(value)


def _parts(function: FunctionType, seen: set[int]) -> Iterator[object]:
    """A function's code, and the values that the code names."""
    if id(function) in seen or function.__module__.partition(".")[0] in ("numba", "numpy", "llvmlite"):
        return
    seen.add(id(function))
    yield function.__code__, function.__defaults__
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    names = list(dict.fromkeys(_names(function.__code__)))
    for value in (function.__globals__[name] for name in names if name in function.__globals__):
        yield value
        if isinstance(value, ModuleType) and value.__name__.startswith("probdb."):
            yield [vars(value)[name] for name in names if name in vars(value)]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
