import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import probdb
from probdb import user_cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PROBDB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "compiled"


def test_releases_share_the_folder_and_unused_files_leave_it(folder):
    for release in (1, 2):
        user_cache.write("parser", release, b"%d" % release)
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    assert user_cache.read("parser", 2) == b"2"
    user_cache.write("parser", 3, b"3")
    assert [user_cache.read("parser", release) for release in (1, 2, 3)] == [None, b"2", b"3"]


def test_a_damaged_file_or_a_folder_that_cannot_be_made_is_a_miss(folder):
    user_cache.write("parser", 1, b"tables")
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert user_cache.read("parser", 1) is None
    shutil.rmtree(folder)
    folder.touch()
    user_cache.write("parser", 1, b"tables")
    assert user_cache.read("parser", 1) is None


def test_a_reader_never_sees_half_a_file(folder):
    def write_and_read(number):
        user_cache.write("kernel", 1, bytes([number]) * 100_000)
        return len(set(user_cache.read("kernel", 1)))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, range(40))) == {1}


def test_a_command_keeps_its_parser_there_and_nothing_in_the_package(folder, cli, tmp_path):
    (tmp_path / "one.dl").write_text("ans(x) :- x == 1 + 1")
    assert len({cli("run", ":memory:", tmp_path / "one.dl").stdout for _ in range(2)}) == 1
    (parser,) = folder.iterdir()
    kept = Path(probdb.__file__).parent.rglob("__pycache__/*")
    since = (tmp_path / "one.dl").stat().st_mtime
    assert parser.name.startswith("parser-")
    assert not [path for path in kept if ".pyc" not in path.name and path.stat().st_mtime > since]
