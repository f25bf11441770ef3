"""Make a commit fail at its nth step on the disk. As a script, kill one forked writer at each step."""

import itertools
import os
import shutil
import signal
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa

from probdb.store import Store, TableInfo, catalog, parquet, upkeep

STEPS = [
    (parquet, "write"),
    (os, "fsync"),
    *((Path, name) for name in ("write_bytes", "touch", "replace", "hardlink_to", "unlink")),
]


@contextmanager
def fault_at(step, fault):
    """Call `fault` before the given step, counted from 0. Yield a list that is then no longer empty."""
    counter, happened = itertools.count(), []

    def interrupted(function):
        def call(*arguments, **options):
            if next(counter) == step:
                happened.append(function.__name__)
                fault()
            return function(*arguments, **options)

        return call

    with ExitStack() as patches:
        for owner, name in STEPS:
            patches.enter_context(patch.object(owner, name, interrupted(getattr(owner, name))))
        yield happened


def quick_catalogs():
    """Leave the functions out of catalogs: they are most of a small commit's time, but no step of it."""
    return patch.object(catalog, "create_functions", lambda _: None)


def write_pair(store, number):
    """Two tables that agree unless half a change shows."""
    with store.commit() as change:
        for name in ("A", "B"):
            change.add_table(TableInfo(name, "user", ()), pa.table({"n": [number]}), replace_old=True)


def kill_at_each_step(template, scratch):
    """Leave scratch/0, scratch/1 and so on, each as a writer killed at that step left it."""
    import filelock  # noqa: F401 - imported once for all the children

    import probdb.store.change  # noqa: F401
    from tests.store.samples import grid

    small = grid()
    pa.table({"n": [0]})
    steps, status = itertools.count(), -signal.SIGKILL
    while status == -signal.SIGKILL:
        step = next(steps)
        folder = scratch / str(step)
        if template:
            shutil.copytree(template, folder)
        if os.fork() == 0:
            store = Store(folder, None if template else small)
            with quick_catalogs(), fault_at(step, lambda: os.kill(os.getpid(), signal.SIGKILL)):
                write_pair(store, 2)
                upkeep.vacuum(store)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.wait()[1])
    return status


if __name__ == "__main__":
    sys.exit(kill_at_each_step(Path(sys.argv[2]) if sys.argv[2:] else None, Path(sys.argv[1]).resolve()))
