"""Run PySDD in a process of its own, which can crash or be killed without harm, and is used again."""

import atexit
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from probdb.engine.lineage.budget import Budget
from probdb.engine.lineage.formula import Diagram, Formula

_POLL_SECONDS = 0.05
_KEEP_BELOW = 1_000_000  # bytes of a diagram; after more, the process ends so as to give its memory back

_idle: list["subprocess.Popen[bytes]"] = []


def compile_diagram(formula: Formula, budget: Budget) -> Diagram:
    process = _idle_process() or start_worker()
    diagram = None
    with ThreadPoolExecutor(1) as thread:
        try:
            reply = thread.submit(_exchange, process, formula, budget.runner.limits.circuit)
            while not wait([reply], _POLL_SECONDS).done:
                budget.check_time()
            diagram = reply.result()
        finally:
            if diagram and len(diagram.text) < _KEEP_BELOW:
                _idle.append(process)
            else:
                _stop(process)
    if diagram is None:
        raise budget.refusal("circuit", "takes more work than a circuit of {:,} elements")
    return diagram


def _exchange(process: "subprocess.Popen[bytes]", formula: Formula, limit: int) -> Diagram | None:
    assert process.stdin and process.stdout
    try:
        pickle.dump((formula, limit), process.stdin)
        process.stdin.flush()
        diagram: Diagram | None = pickle.load(process.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        return None
    return diagram


def _idle_process() -> "subprocess.Popen[bytes] | None":
    with suppress(IndexError):
        while (process := _idle.pop()).poll() is not None:
            _stop(process)
        return process
    return None


def start_worker() -> "subprocess.Popen[bytes]":
    # Not multiprocessing: it would run an unguarded script again, and a daemonic process may not use it.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "probdb.engine.lineage.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), process:
        process.kill()


@atexit.register
def stop_idle_workers() -> None:
    while _idle:
        _stop(_idle.pop())


os.register_at_fork(after_in_child=_idle.clear)
