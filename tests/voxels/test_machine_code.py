import subprocess
import sys

import pytest

pytestmark = pytest.mark.long

HELPERS = """
from probdb.voxels.jit import kernel
OFFSET = {offset}
@kernel
def helper(x): return {factor} * x + OFFSET
"""
SCRIPT = """
import sys
from helpers import helper
from probdb.voxels.jit import kernel
@kernel
def caller(x): return helper(x)
@kernel
def unrelated(x): return -x
print(unrelated(1), 'numba' in sys.modules, caller(10), 'numba' in sys.modules)
"""
ARRAYS = """
import sys
import numpy as np
from probdb.voxels.jit import kernel
from probdb.voxels.simd import trailing_zeros
@kernel
def scaled(pair):
    if not len(pair[0]):
        raise ValueError("empty")
    return pair[0] * pair[1], trailing_zeros(len(pair[0]))
square = np.arange(4).reshape(2, 2)
for pair in (square, 2), (square.T, np.int64(2)), (square[::-1], 2), (square, 0.5):
    values, zeros = scaled(pair)
    print(*values.ravel(), zeros)
try:
    scaled((square[:0], 2))
except ValueError as error:
    print(error)
print('numba' in sys.modules)
import numba
print(*numba.njit(lambda: np.ones(1))(), scaled((square, 3))[0].sum())
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Each of the two results, and whether the compiler had been imported by then."""
    monkeypatch.setenv("PROBDB_CACHE", str(tmp_path / "cache"))

    def run(factor=2, offset=0, script=SCRIPT):
        (tmp_path / "helpers.py").write_text(HELPERS.format(factor=factor, offset=offset))
        command = [sys.executable, "-B", "-c", script]
        return " ".join(subprocess.check_output(command, cwd=tmp_path, text=True).split())

    return run


def test_a_kernel_compiles_again_only_when_what_it_uses_changes(run, tmp_path):
    assert run() == "-1 True 20 True"
    assert run(factor=3) == "-1 False 30 True"
    assert run(offset=1) == "-1 False 21 True"
    assert run() == "-1 False 20 False"
    assert {path.name for path in tmp_path.iterdir()} == {"cache", "helpers.py"}


def test_compiling_is_announced_once(tmp_path, monkeypatch):
    monkeypatch.setenv("PROBDB_CACHE", str(tmp_path))
    script = "from probdb.voxels.jit import kernel\ndef twice(x): return 2 * x\n"
    script += "twice.__module__ = 'probdb.voxels.jit'\ntwice = kernel(twice)\ntwice(1), twice(1.5)"
    cold, warm = (subprocess.run([sys.executable, "-c", script], capture_output=True) for _ in range(2))
    assert cold.stderr.count(b"Compiling") == 1 and not warm.stderr


def test_stored_code_takes_and_gives_arrays_and_raises_errors_without_numba_and_beside_it(run):
    printed = "0 2 4 6 1 0 4 2 6 1 4 6 0 2 1 0.0 0.5 1.0 1.5 1 empty {} 1.0 18"
    assert [run(script=ARRAYS) for _ in range(2)] == [printed.format(True), printed.format(False)]


def test_a_numba_with_other_private_names_still_runs_kernels(run):
    changed = "import numba\ndel numba.core.codegen.CodeLibrary.has_dynamic_globals\n"
    assert run(script=changed + SCRIPT) == run() == "-1 True 20 True"
