"""A progress bar on standard error, shown only on a terminal."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_showing = threading.Lock()


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar by an amount. Inside another bar, none is shown."""
    if not sys.stderr.isatty() or _showing.locked():
        yield lambda _amount: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with _showing, Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)
