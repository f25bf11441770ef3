"""The compiler's process: reads (formula, limit) from standard input and writes a diagram or None."""

import gc
import os
import pickle
import resource
import signal
import sys
import threading
import traceback
from queue import SimpleQueue
from typing import BinaryIO

from probdb.engine.lineage.diagrams import ELEMENTS_PER_SECOND, compile_formula
from probdb.engine.lineage.formula import Formula

_STACK_BYTES = 1 << 29  # PySDD recurses once per variable
_BASE_BYTES = 1 << 30
_BYTES_PER_ELEMENT = 400
_BASE_SECONDS = 10


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the C library prints its complaints
    gc.set_threshold(1_000_000)
    requests: SimpleQueue[tuple[Formula, int]] = SimpleQueue()
    threading.stack_size(_STACK_BYTES)
    threading.Thread(target=_serve, args=(requests, replies), daemon=True).start()
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)  # the parent has gone, even if a compilation is under way


def _serve(requests: SimpleQueue[tuple[Formula, int]], replies: BinaryIO) -> None:
    try:
        while True:
            formula, limit = requests.get()
            _confine(limit)
            pickle.dump(compile_formula(formula, limit), replies)
            replies.flush()
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def _confine(limit: int) -> None:
    """Work is checked between operations. This ends the process if a single operation runs away."""
    signal.setitimer(signal.ITIMER_PROF, min(_BASE_SECONDS + 2 * limit / ELEMENTS_PER_SECOND, 1e8))
    if sys.platform == "linux":
        size = _STACK_BYTES + _BASE_BYTES + _BYTES_PER_ELEMENT * limit
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (min(size, sys.maxsize if hard < 0 else hard), hard))


if __name__ == "__main__":
    main()
