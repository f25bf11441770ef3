"""Compiled kernels."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core import event

from probdb.voxels.machine_code import keep_on_disk

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile with numba on first use, without the GIL, and keep the machine code in the user's cache folder.

    A kernel may use kernels, intrinsics and constants of any file. A change to one of them compiles it again.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    keep_on_disk(compiled)
    return cast(Callable[P, R], compiled)


@cache
def _announce_compilation() -> None:
    print("Compiling kernels. This takes a few seconds, once for each kind of question.", file=sys.stderr)


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: Any) -> None:
        if (compilation.data["dispatcher"].py_func.__module__ or "").startswith("probdb."):
            _announce_compilation()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompilationNotice())
