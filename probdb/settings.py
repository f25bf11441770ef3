"""Threads, memory, the cache folder and the limits on a query, each set by an environment variable."""

import os
import re
from dataclasses import dataclass, fields
from pathlib import Path

from probdb.errors import Error

_NO_LIMIT = 10**15  # as good as any larger number, and SQL and doubles hold it
_MOST_SPILL = 10 * 1000**3
_UNITS = {"K": 1, "M": 2, "G": 3, "T": 4}


def threads() -> int:
    """`PROBDB_THREADS`, or the cores that this process may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return _whole_number("PROBDB_THREADS", cores)


def memory() -> int:
    """`PROBDB_MEMORY` (such as 8GB) in bytes, or 80% of the machine's memory."""
    given = _size("PROBDB_MEMORY")
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") * 4 // 5 if given is None else given


def spill(folder: Path) -> int:
    """`PROBDB_MAX_SPILL` in bytes, or a quarter of the space that is free for `folder`, up to 10 GB."""
    given = _size("PROBDB_MAX_SPILL")
    if given is not None:
        return given
    disk = os.statvfs(next(path for path in (folder, *folder.parents) if path.exists()))
    return min(disk.f_bavail * disk.f_frsize // 4, _MOST_SPILL)


def cache_folder() -> Path:
    """`PROBDB_CACHE`, or probdb's part of the user's cache folder."""
    import platformdirs

    return Path(os.environ.get("PROBDB_CACHE") or platformdirs.user_cache_dir("probdb")).expanduser()


def downloads_folder() -> Path:
    import platformdirs

    usual = Path(platformdirs.user_cache_dir("probdb"), "downloads")
    return Path(os.environ.get("PROBDB_DOWNLOADS") or usual).expanduser()


@dataclass(frozen=True)
class Limits:
    """What one query may use. `PROBDB_MAX_<NAME>` changes a default."""

    program_bytes: int = 10_000_000
    nesting: int = 100
    iterations: int = 20_000
    recursive_rows: int = 10_000_000
    lineage: int = 20_000_000
    circuit: int = 5_000_000
    seconds: int = 3600

    @classmethod
    def from_environment(cls) -> "Limits":
        defaults = cls()
        names = [field.name for field in fields(cls)]
        return cls(**{name: _whole_number(cls.variable(name), getattr(defaults, name)) for name in names})

    @staticmethod
    def variable(name: str) -> str:
        return f"PROBDB_MAX_{name.upper()}"


def _whole_number(variable: str, default: int) -> int:
    text = os.environ.get(variable, str(default)).strip()
    if not text.isdecimal() or int(text) < 1:
        raise Error(f"{variable} is {text!r}, but must be a whole number of at least 1")
    return min(int(text), _NO_LIMIT)


def _size(variable: str) -> int | None:
    text = os.environ.get(variable)
    if text is None:
        return None
    size = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([KMGT])(I?)B?\s*", text.upper())
    if not size:
        raise Error(f"{variable} is {text!r}, which is no size", hint="Write it like 8GB or 500MB.")
    return min(int(float(size[1]) * (1024 if size[3] else 1000) ** _UNITS[size[2]]), _NO_LIMIT)
