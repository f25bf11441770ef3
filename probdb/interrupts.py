"""Ctrl-C is a KeyboardInterrupt, whichever library happens to be running."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class _Handler:
    """As Python's own handler, but it remembers."""

    was_pressed = False

    def __call__(self, _number: int, _frame: FrameType | None) -> None:
        self.was_pressed = True
        raise KeyboardInterrupt


def ctrl_c_raises() -> bool:
    """Whether Ctrl-C raises KeyboardInterrupt in this thread. If not, the program has its own use for it."""
    handler = signal.getsignal(signal.SIGINT)
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and (handler is signal.default_int_handler or isinstance(handler, _Handler))


@contextmanager
def interruptible() -> Iterator[None]:
    """After Ctrl-C, the block ends in KeyboardInterrupt.

    Native code reports the interrupt as an error of its own: DuckDB as a RuntimeError, Arrow as invalid input
    and an import as an ImportError. A reader may then take that for a fault of its file.
    """
    if not ctrl_c_raises():
        yield
        return
    handler = _Handler()
    earlier = signal.signal(signal.SIGINT, handler)
    try:
        yield
    except Exception:
        if not handler.was_pressed:
            raise
    finally:
        signal.signal(signal.SIGINT, earlier)
    if handler.was_pressed:
        raise KeyboardInterrupt
