import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from probdb.engine.lineage import compiler, counting
from probdb.errors import LimitError
from probdb.settings import Limits
from tests.engine.lineage.ground import ValuesRunner, h0, h0_probability


@pytest.fixture(autouse=True)
def without_elimination(monkeypatch):
    monkeypatch.setattr(counting, "CELLS_TO_ELIMINATE", 0)


def hopeless():
    program = h0(60, 60)
    program.rules = random.Random(0).sample(program.rules, 1800)
    return program


def assert_still_answers():
    assert h0(5, 5).run("goal")[0,][0] == pytest.approx(h0_probability(5, 5))


@pytest.fixture
def processes(monkeypatch):
    started, start = [], compiler.start_worker
    compiler.stop_idle_workers()
    monkeypatch.setattr(compiler, "start_worker", lambda: started.append(start()) or started[-1])
    return started


@pytest.mark.parametrize(
    ("limits", "variable"),
    [(Limits(lineage=1000), "PROBDB_MAX_LINEAGE"), (Limits(circuit=2000), "PROBDB_MAX_CIRCUIT")],
)
def test_a_refusal_names_the_rule_the_reason_and_the_limit(limits, variable):
    with pytest.raises(LimitError) as refusal:
        hopeless().run("goal", ValuesRunner(limits))
    assert refusal.value.line == 3
    assert "it is a test" in refusal.value.message
    assert variable in refusal.value.hint
    assert_still_answers()


def test_the_deadline_ends_the_compiler(processes):
    with pytest.raises(LimitError, match="PROBDB_MAX_SECONDS"):
        hopeless().run("goal", ValuesRunner(deadline=time.monotonic() + 0.5))
    assert all(process.poll() is not None for process in processes)
    assert_still_answers()


def once_compiling(processes, action):
    def wait_and_act():
        while not processes:
            time.sleep(0.01)
        time.sleep(0.1)
        action()

    threading.Thread(target=wait_and_act, daemon=True).start()


def test_ctrl_c_ends_the_compiler(processes):
    once_compiling(processes, lambda: signal.raise_signal(signal.SIGINT))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            hopeless().run("goal")
    finally:
        signal.signal(signal.SIGINT, handler)
    assert processes[0].poll() is not None
    assert_still_answers()


def test_a_compiler_that_dies_is_a_refusal(processes):
    once_compiling(processes, lambda: processes[0].kill())
    with pytest.raises(LimitError, match="PROBDB_MAX_CIRCUIT"):
        hopeless().run("goal")
    assert_still_answers()


def test_one_process_is_reused_and_small_lineages_need_none(processes):
    h0(3, 3).run("goal")
    assert not processes
    assert_still_answers()
    assert_still_answers()
    assert len(processes) == 1


def test_an_idle_compiler_that_has_died_is_replaced(processes):
    assert_still_answers()
    processes[0].kill()
    processes[0].wait()
    assert_still_answers()


def test_threads_get_their_own_answers():
    sizes = [4, 5, 6, 4, 5, 6]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda size: h0(size, 5).run("goal")[0,][0], sizes))
    assert found == pytest.approx([h0_probability(size, 5) for size in sizes])


def test_a_daemonic_forked_process_may_count():
    assert_still_answers()
    child = multiprocessing.get_context("fork").Process(target=assert_still_answers, daemon=True)
    child.start()
    child.join()
    assert child.exitcode == 0
    assert_still_answers()


def test_a_script_without_a_main_guard_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from tests.engine.lineage.ground import h0\nfrom probdb.engine.lineage import counting\n"
        "counting.CELLS_TO_ELIMINATE = 0\nprint(h0(5, 5).run('goal')[0,][0])\n"
    )
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[3])}
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment)
    assert (float(done.stdout), done.stderr) == (pytest.approx(h0_probability(5, 5)), "")
