"""What probdb compiles once and keeps in the user's cache folder: its kernels and its parser.

A file is named by a hash of all that its content depends on, and appears whole or not at all. So any number
of processes, installations and releases share the folder without locks. Nothing here ever fails: where the
folder is missing, read-only or damaged, the caller compiles again.
"""

import hashlib
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from probdb import settings

_UNUSED_SECONDS = 90 * 24 * 3600  # then the release that wrote the file is probably gone
_SUFFIX = ".compiled"
_CHECKSUM_BYTES = 32


def read(name: str, depends_on: object) -> bytes | None:
    """What `write` stored under this name, and an equal `repr` of `depends_on`."""
    path = _path(name, depends_on)
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def write(name: str, depends_on: object, content: bytes) -> None:
    path = _path(name, depends_on)
    partial = path.with_name(f"partial-{os.urandom(6).hex()}{_SUFFIX}")
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # these files are code
        try:
            partial.write_bytes(hashlib.sha256(content).digest() + content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        for other in path.parent.glob(f"*{_SUFFIX}"):
            if other.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                other.unlink()


def _path(name: str, depends_on: object) -> Path:
    key = hashlib.sha256(repr((sys.implementation.cache_tag, depends_on)).encode()).hexdigest()[:32]
    return settings.cache_folder() / "compiled" / f"{name}-{key}{_SUFFIX}"
