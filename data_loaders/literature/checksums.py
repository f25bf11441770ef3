"""Whether a file is the one that Neurosynth, NeuroQuery or the Cognitive Atlas published under its name."""

import hashlib
from functools import cache
from pathlib import Path

_GIT_BLOB_DIGITS = 40


@cache
def published_checksums() -> dict[str, str]:
    """Each file's SHA-256 at the pinned commit or, for the largest, its git blob id."""
    lines = Path(__file__).with_name("checksums.txt").read_text(encoding="ascii").splitlines()
    return {name: checksum for checksum, name in map(str.split, lines)}


def has_checksum(path: Path, checksum: str) -> bool:
    is_blob_id = len(checksum) == _GIT_BLOB_DIGITS
    digest = hashlib.sha1(b"blob %d\0" % path.stat().st_size) if is_blob_id else hashlib.sha256()
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest() == checksum.lower()
