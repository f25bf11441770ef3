import importlib
import pkgutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

import probdb.voxels
from probdb.voxels.machine_code import keep_on_disk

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
print(caller(10), unrelated(1), *(len(each.stats.cache_misses) for each in (caller, unrelated)))
print('numba.np.arraymath' in sys.modules)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The two results, whether each kernel was compiled, and whether the compiler was imported."""
    monkeypatch.setenv("PROBDB_CACHE", str(tmp_path / "cache"))

    def run(factor=2, offset=0):
        (tmp_path / "helpers.py").write_text(HELPERS.format(factor=factor, offset=offset))
        command = [sys.executable, "-B", "-c", SCRIPT]
        return " ".join(subprocess.check_output(command, cwd=tmp_path, text=True).split())

    return run


def test_a_kernel_compiles_again_only_when_what_it_uses_changes(run, tmp_path):
    assert run() == "20 -1 1 1 True"
    assert run(factor=3) == "30 -1 1 0 True"
    assert run(offset=1) == "21 -1 1 0 True"
    assert run() == "20 -1 0 0 False"
    assert {path.name for path in tmp_path.iterdir()} == {"cache", "helpers.py"}


def test_compiling_is_announced_once(tmp_path, monkeypatch):
    monkeypatch.setenv("PROBDB_CACHE", str(tmp_path))
    script = "from probdb.voxels.jit import kernel\ndef twice(x): return 2 * x\n"
    script += "twice.__module__ = 'probdb.voxels.jit'\ntwice = kernel(twice)\ntwice(1), twice(1.5)"
    cold, warm = (subprocess.run([sys.executable, "-c", script], capture_output=True) for _ in range(2))
    assert cold.stderr.count(b"Compiling") == 1 and not warm.stderr


def test_a_numba_with_other_private_names_still_runs_kernels():
    keep_on_disk(SimpleNamespace(py_func=lambda: 0))
    kernel = SimpleNamespace(py_func=lambda: 0, _cache=(cache := SimpleNamespace()))
    keep_on_disk(kernel)
    assert cache.load_overload("a", "new", "kind", of="call") is None
    assert cache.save_overload("signature", object()) is None


def test_no_kernel_is_a_closure_which_every_process_would_compile():
    modules = pkgutil.walk_packages(probdb.voxels.__path__, "probdb.voxels.")
    values = [value for module in modules for value in vars(importlib.import_module(module.name)).values()]
    kernels = [value.py_func for value in values if hasattr(value, "py_func")]
    assert kernels and not [kernel for kernel in kernels if kernel.__closure__]
