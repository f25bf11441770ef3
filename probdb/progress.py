"""A progress bar on standard error, shown only on a terminal, or calls to whoever listens in its place."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float, float | None], None]

_showing = threading.Lock()
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    """In place of this thread's bars, call `listener(description, done, total)` as the work goes on."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar by an amount. Inside another bar, none is shown."""
    if listener := _listener.get():
        done = 0.0

        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            listener(description, done, total)

        advance(0)
        with reporting_to(lambda *_: None):
            yield advance
        return
    if not sys.stderr.isatty() or _showing.locked():
        yield lambda _amount: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with _showing, Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)
