"""Running pieces of work on several threads, with their results in a fixed order."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from probdb import settings
from probdb.errors import LimitError

T = TypeVar("T")
R = TypeVar("R")


def chunks(count: int, size: int) -> list[range]:
    """`range(count)` in pieces of at most `size`."""
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def in_threads(
    work: Callable[[T], R], items: Iterable[T], deadline: float = math.inf, threads: int | None = None
) -> Iterator[R]:
    """Yield `work(item)` in the items' order, computed on `settings.threads()` threads by default.

    Only a few results wait at a time. Ctrl-C and the deadline, which is on `time.monotonic()`, take effect
    once the running items end, so keep each item short.
    """

    def in_time(item: T) -> R:
        if time.monotonic() > deadline:
            raise LimitError(
                "the query ran past its time limit",
                hint=f"Narrow the query, or raise {settings.Limits.variable('seconds')}.",
            )
        return work(item)

    threads = threads or settings.threads()
    if threads == 1:
        yield from map(in_time, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(in_time, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
