"""Arrays in a file of the database's cache, which is mapped into memory to be read."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import pyarrow as pa
from xxhash import xxh3_64_digest

from probdb.arrays.arrow import from_values
from probdb.arrays.threads import in_threads
from probdb.store.cache import Cache

_PIECE_BYTES, _CHECKSUM_BYTES = 2**24, 8


def write_arrays(cache: Cache, name: str, arrays: Sequence[pa.Array]) -> None:
    """An Arrow stream of one row, with a list for each array, and then the stream's checksum."""
    lists = [pa.LargeListArray.from_arrays(from_values([0, len(each)], pa.int64()), each) for each in arrays]
    batch = pa.record_batch(lists, names=[str(place) for place in range(len(lists))])

    def fill(path: Path) -> None:
        with pa.OSFile(str(path), "wb") as file:
            with pa.ipc.new_stream(file, batch.schema) as writer:
                writer.write_batch(batch)
            with path.open("rb") as written:
                file.write(_checksum(iter(partial(written.read, _PIECE_BYTES), b"")))

    cache.write(name, fill)


def read_ahead(cache: Cache, name: str) -> None:
    """Do the work of the first `read_arrays` now."""
    if name not in cache.read_ahead:
        cache.read_ahead[name] = read_arrays(cache, name)


def read_arrays(cache: Cache, name: str) -> list[pa.Array] | None:
    """None if the file is missing or damaged, since the kernels trust every index."""
    arrays: list[pa.Array] | None = cache.read_ahead.get(name)
    if arrays:
        cache.read_ahead[name] = None
        return arrays
    if path := cache.find(name):
        with suppress(OSError), pa.memory_map(str(path)) as file:
            content = file.read_buffer()
            stream = content[:-_CHECKSUM_BYTES]
            pieces = (stream[start : start + _PIECE_BYTES] for start in range(0, len(stream), _PIECE_BYTES))
            if _checksum(pieces) == content[-_CHECKSUM_BYTES:].to_pybytes():
                return [column.values for column in pa.ipc.open_stream(stream).read_next_batch().columns]
    return None


def _checksum(pieces: Iterable[bytes]) -> bytes:
    return xxh3_64_digest(b"".join(in_threads(xxh3_64_digest, pieces)))
