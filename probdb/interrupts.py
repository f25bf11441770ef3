"""Ctrl-C is a KeyboardInterrupt, whichever library happens to be running."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_AGAIN = 0.05  # an interrupt that comes between two statements is lost
_BETWEEN_LOOKS = 0.1


class _Handler:
    """As Python's own handler, but it remembers."""

    was_pressed = False

    def __call__(self, _number: int, _frame: FrameType | None) -> None:
        self.was_pressed = True
        raise KeyboardInterrupt


def _ctrl_c_raises() -> bool:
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
    if not _ctrl_c_raises():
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


@contextmanager
def watched(interrupt: Callable[[], None], is_over: Callable[[], bool] = lambda: False) -> Iterator[None]:
    """Call `interrupt` once `is_over`, or on Ctrl-C. DuckDB itself looks for signals only between its tasks.

    KeyboardInterrupt waits for the end. Raised at any point, it could skip that end and leave the watcher on.
    """
    import selectors

    heard, told = os.pipe()
    os.set_blocking(told, False)
    listens = _ctrl_c_raises()
    pressed: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number)) if listens else None
    earlier = signal.set_wakeup_fd(told) if listens else -1

    def watch() -> None:
        with selectors.DefaultSelector() as selector, os.fdopen(heard, "rb", buffering=0) as signals:
            selector.register(signals, selectors.EVENT_READ)
            is_due = bool(pressed)
            while True:
                if selector.select(_AGAIN if is_due else _BETWEEN_LOOKS):
                    if not (number := signals.read(1)):
                        return
                    if earlier != -1:
                        os.write(earlier, number)
                    is_due |= number[0] == signal.SIGINT
                if is_due := is_due or is_over():
                    interrupt()

    watcher = threading.Thread(target=watch, daemon=True)
    try:
        watcher.start()
        yield
    finally:
        if listens:
            signal.set_wakeup_fd(earlier)
        os.close(told)
        if watcher.is_alive():
            watcher.join()
        if listens:
            signal.signal(signal.SIGINT, handler)
        if pressed:
            raise KeyboardInterrupt from None
