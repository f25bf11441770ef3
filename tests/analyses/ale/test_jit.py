import os
import subprocess
import sys
import time

import pytest

from probdb.voxels.jit import chunks, in_threads


def test_results_come_in_order(monkeypatch):
    monkeypatch.setenv("PROBDB_THREADS", "3")
    assert list(in_threads(sum, chunks(95, 10))) == [sum(range(n, min(n + 10, 95))) for n in range(0, 95, 10)]


def test_an_interruption_starts_no_more_work(monkeypatch):
    monkeypatch.setenv("PROBDB_THREADS", "2")
    started = []

    def work(item):
        started.append(item)
        time.sleep(0.001)
        if item == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(in_threads(work, range(1000)))
    assert len(started) < 10


def test_a_kernel_that_cannot_be_cached_beside_its_source_compiles_once(tmp_path):
    (tmp_path / "__pycache__").write_text("a file, so that nothing can be stored here")
    (tmp_path / "script.py").write_text(
        "from probdb.voxels.jit import kernel\ndef twice(x): return 2 * x\n"
        "twice.__module__ = 'probdb.voxels.jit'\nprint(kernel(twice)(21))\n"
        "import sys; print('numba.np.arraymath' in sys.modules)"
    )
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path)}
    command = [sys.executable, tmp_path / "script.py"]
    cold, warm = (subprocess.run(command, env=environment, capture_output=True, text=True) for _ in range(2))
    assert (cold.stdout, warm.stdout) == ("42\nTrue\n", "42\nFalse\n")  # loading needs no compiler
    assert cold.stderr.count("Compiling") == 1 and not warm.stderr
