"""Whether a stored file is what the manifest says."""

from pathlib import Path

from probdb.errors import Error
from probdb.store import durable
from probdb.store.manifest import File

RESTORE = "Restore the folder from a backup, or load that data again with --replace."


def damage(root: Path, file: File, *, read: bool = True, quickly: bool = False) -> str | None:
    """What is wrong with the file: with its size, and if it is to be `read`, with a checksum."""
    checksum, expected = durable.checksum, file.sha256
    if quickly and file.quick_checksum:
        checksum, expected = durable.quick_checksum, file.quick_checksum
    path = root / file.path
    try:
        size = path.stat().st_size
        if size != file.bytes:
            return f"{file.path} has {size:,} bytes instead of {file.bytes:,}"
        if read and checksum(path) != expected:
            return f"{file.path} does not match its checksum"
    except FileNotFoundError:
        return f"{file.path} is missing"
    except OSError as error:
        return f"{file.path} can't be read: {error.strerror}"
    return None


def require_whole(root: Path, file: File, verified: set[File]) -> None:
    """DuckDB would read a flipped bit as data. `verified` has the files that need no second checksum."""
    if problem := damage(root, file, read=file not in verified, quickly=True):
        raise Error(f"the database is damaged: {problem}", file=str(root), hint=RESTORE)
    verified.add(file)
