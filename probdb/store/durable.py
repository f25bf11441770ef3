"""Writes that survive a kill or a power cut whole, or not at all."""

import hashlib
import os
from mmap import ACCESS_READ, mmap
from pathlib import Path

from xxhash import xxh3_64

_WINDOW = 2**27  # small reads would each wait for the GIL, while another thread imports the kernels


def token() -> str:
    return os.urandom(6).hex()


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def quick_checksum(path: Path) -> str:
    """XXH3, which finds damage as surely as SHA-256 does, and ten times as fast."""
    digest, size = xxh3_64(), path.stat().st_size
    with path.open("rb") as file:
        for start in range(0, size, _WINDOW):
            with mmap(file.fileno(), min(_WINDOW, size - start), access=ACCESS_READ, offset=start) as window:
                digest.update(window)
    return digest.hexdigest()


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def move_into_place(finished: Path, target: Path) -> None:
    sync(finished)
    finished.replace(target)
    sync(target.parent)
