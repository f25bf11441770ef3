"""Compiled kernels, and the threads that run them."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core import event

from probdb import settings
from probdb.voxels.machine_code import keep_on_disk

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile with numba on first use, without the GIL, and keep the machine code in the user's cache folder.

    A kernel may use kernels, intrinsics and constants of any file. A change to one of them compiles it again.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    keep_on_disk(compiled)
    return cast(Callable[P, R], compiled)


def chunks(count: int, size: int) -> list[range]:
    """`range(count)` in pieces of at most `size`."""
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield `work(item)` in the items' order, computed on `settings.threads()` threads.

    Only a few results wait at a time. Ctrl-C takes effect once the running items end, so keep each short.
    """
    threads = settings.threads()
    if threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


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
