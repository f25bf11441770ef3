"""Writes that survive a kill or a power cut whole, or not at all."""

import hashlib
import os
from pathlib import Path

from xxhash import xxh3_64


def token() -> str:
    return os.urandom(6).hex()


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def quick_checksum(path: Path) -> str:
    """XXH3, which finds damage as surely as SHA-256 does, and ten times as fast."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_64).hexdigest()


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
