"""Keeping a kernel's machine code in the user's cache folder, and running it from there without numba.

numba's own cache writes inside the installed package, misses changes to what a kernel calls in other files,
and imports the whole compiler and SciPy just to load. Here LLVM links the stored code with three of numba's
C modules. That needs some of numba's private names. If one of them changes, each process compiles its own.
"""

import builtins
import ctypes
import hashlib
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from probdb import user_cache

# Compiled code unpickles the class of an array that it returns, and numba's function for that imports numba.
_UNPICKLE = """
@probdb_loads = external global i8
declare i8* @PyBytes_FromStringAndSize(i8*, i64)
declare i8* @PyObject_CallOneArg(i8*, i8*)
declare void @Py_DecRef(i8*)
define i8* @numba_unpickle(i8* %data, i32 %size, i8* %hash) {
  %length = sext i32 %size to i64
  %bytes = call i8* @PyBytes_FromStringAndSize(i8* %data, i64 %length)
  %value = call i8* @PyObject_CallOneArg(i8* @probdb_loads, i8* %bytes)
  call void @Py_DecRef(i8* %bytes)
  ret i8* %value
}
"""
_loads = cache(pickle.loads)


def save(kernel: Any, kinds: object, compiled: Any) -> None:
    """Keep what numba has `compiled` for arguments of these kinds."""
    with suppress(Exception):
        import llvmlite.binding as llvm

        library, environment = compiled.library, compiled.environment
        if library.has_dynamic_globals:  # these are addresses in this process
            return
        values = (*library._final_module.functions, *library._final_module.global_variables)
        needs = [each.name for each in values if each.is_declaration and not each.name.startswith("llvm.")]
        objects = library._get_compiled_object(), _target().emit_object(llvm.parse_assembly(_UNPICKLE))
        entry = compiled.fndesc.llvm_cpython_wrapper_name
        content = objects, needs, entry, environment.env_name, environment.consts
        user_cache.write(kernel.__name__, _depends_on(kernel, kinds), pickle.dumps(content))


def load(kernel: Any, kinds: object) -> Any:
    """The kernel as a function of arguments of these kinds, or None if the cache lacks it."""
    with suppress(Exception):
        if content := user_cache.read(kernel.__name__, _depends_on(kernel, kinds)):
            return _linked(kernel.__name__, *pickle.loads(content))
    return None


def _linked(
    name: str, objects: list[bytes], needs: list[str], entry: str, variable: str, constants: list[object]
) -> Any:
    """A function for Python to call. `variable` is where the code looks for its `constants`."""
    import llvmlite.binding as llvm

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
    for symbol in _symbols().keys() & {*needs, "probdb_loads"}:
        llvm.add_symbol(symbol, _symbols()[symbol])
    if not all(map(llvm.address_of_symbol, needs)):  # LLVM would end the process
        return None
    for code in objects:
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    functions = _c_module("numba._dynfunc")
    environment = functions.Environment({})
    environment.consts.extend(constants)
    ctypes.c_void_p.from_address(engine.get_global_value_address(variable)).value = id(environment)
    address = engine.get_function_address(entry)
    return functions.make_function(sys.modules[__name__], name, "", address, environment, (engine,))


def _target() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)


@cache
def _symbols() -> dict[str, int]:
    """The addresses that numba itself gives to LLVM under these names."""
    memory = _c_module("numba.core.runtime._nrt_python")
    memory.memsys_use_cpython_allocator()
    helpers = _c_module("numba._helperlib").c_helpers | _c_module("numba._dynfunc").c_helpers
    return {
        **{name if name[0] == "_" else f"NRT_{name}": at for name, at in memory.c_helpers.items()},
        **{f"numba_{name}": at for name, at in helpers.items()},
        **{f"PyExc_{name}": id(value) for name, value in vars(builtins).items()},
        "probdb_loads": id(_loads),
    }


@cache
def _c_module(name: str) -> Any:
    """Without the package round it. If that is imported later, it gets the same module."""
    if "numba" in sys.modules:
        return import_module(name)
    spec = PathFinder.find_spec(name, [str(_numba_folder().joinpath(*name.split(".")[1:-1]))])
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    sys.modules.pop(name, None)
    return module


@cache
def _numba_folder() -> Path:
    spec = find_spec("numba")
    assert spec and spec.origin
    return Path(spec.origin).parent


@cache
def _compiler() -> object:
    import llvmlite
    import llvmlite.binding as llvm

    versions = (_numba_folder() / "_version.py").read_bytes(), llvmlite.__version__, np.__version__
    options = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    processor = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return versions, options, processor, _UNPICKLE


def _depends_on(kernel: Any, kinds: object) -> object:
    return _compiler(), kernel.options, _describe((kinds, kernel), set())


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
            return _describe(value.__wrapped__, seen)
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
