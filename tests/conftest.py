import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

# As the command line does. Else each worker's idle threads and collections slow the others.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
gc.set_threshold(50_000)


def skip_outside_ci(reason):
    """Skip for want of something that CI must have."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session", autouse=True)
def downloads(tmp_path_factory):
    """What the user has fetched, such as an anatomy, must not change a test."""
    os.environ["PROBDB_DOWNLOADS"] = str(tmp_path_factory.mktemp("downloads"))


@pytest.fixture(scope="session")
def require():
    """require(condition, reason) skips the test where the condition is false, and fails it in CI."""
    return lambda condition, reason: condition or skip_outside_ci(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and acceptance checks."""
    folder = Path(os.environ.get("PROBDB_SHARED", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        skip_outside_ci(f"needs the real data in {folder}; PROBDB_SHARED names another folder")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run the command line in a process of its own, and check its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "probdb", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    """The synthetic demo database. Copy it before changing it."""
    from probdb.loading.demo import build_demo

    folder = tmp_path_factory.mktemp("demo") / "lit"
    build_demo(folder)
    return folder
