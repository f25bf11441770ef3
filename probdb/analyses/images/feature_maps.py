"""The z maps of a source's terms or topics. Those at a sample of the voxels are kept in the cache."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.analyses.images.studies import features_of, strata_for, studies_of, table_of
from probdb.arrays.arrow import from_numpy, from_values, to_numpy
from probdb.arrays.types import Floats, Ints
from probdb.progress import progress
from probdb.store import Snapshot
from probdb.store.manifest import UNSCORED
from probdb.voxels.geometry.grid import Grid

_FORMAT = 1


@dataclass(frozen=True)
class Block:
    """Some terms or topics, each with its number of studies and its map."""

    names: list[str]
    studies: Floats
    maps: NDArray[Any]


@dataclass(frozen=True)
class FeatureMaps:
    snapshot: Snapshot
    kind: str
    source: str

    @cached_property
    def features(self) -> dict[str, tuple[Ints, Floats]]:
        return features_of(self.snapshot, self.kind, self.source)

    def computed(self, grid: Grid) -> Iterator[Block]:
        from probdb.analyses.images.association_maps import z_maps
        from probdb.store.study_matrix import study_matrix

        names, conditions, done = list(self.features), list(self.features.values()), 0
        with progress(f"Mapping the {self.kind}s of {self.source}", len(names)) as advance:
            studies = studies_of(self.snapshot)
            matrix = study_matrix(self.snapshot, studies.names, grid=grid)
            for maps in z_maps(matrix, strata_for(self.snapshot, studies, self.source), conditions):
                own = slice(done, done := done + len(maps))
                yield Block(names[own], np.array([weights.sum() for _, weights in conditions[own]]), maps)
                advance(len(maps))

    def stored(self) -> list[Block] | None:
        """What `store` has kept, mapped into memory. None if there is no such file, or if it is damaged."""
        if path := self.snapshot.cache.find(self._file):
            with suppress(OSError, KeyError, ValueError, pa.ArrowException), pa.memory_map(str(path)) as file:
                reader = pa.ipc.open_file(file)
                batches = map(reader.get_batch_with_custom_metadata, range(reader.num_record_batches))
                return [_checked(*batch) for batch in batches] or None
        return None

    def store(self, grid: Grid) -> list[Block]:
        """Each map is scaled to 256 levels, which a correlation hardly notices."""
        blocks = [Block(block.names, block.studies, _as_bytes(block.maps)) for block in self.computed(grid)]
        if path := self.snapshot.cache.write(self._file, lambda path: _write(blocks, path)):
            for earlier in set(path.parent.glob(f"{self._file.rpartition('-')[0]}-*.arrow")) - {path}:
                earlier.unlink(missing_ok=True)
        return blocks

    @property
    def _file(self) -> str:
        """The source's name, and then all that its maps depend on beside the cache's own key."""
        names = [table_of(self.kind), "studies", "peaks", *[UNSCORED] * bool(self.snapshot.sources.partial)]
        tables = [self.snapshot.tables[name] for name in names]
        content = [_FORMAT, *(file.sha256 for table in tables for file in table.files)]
        digests = (hashlib.sha256(repr(part).encode()).hexdigest()[:12] for part in (self.source, content))
        return f"{self.kind}-maps-{'-'.join(digests)}.arrow"


def _as_bytes(maps: NDArray[Any]) -> NDArray[np.uint8]:
    low, high = maps.min(axis=1, keepdims=True), maps.max(axis=1, keepdims=True)
    return np.asarray((maps - low) * (255 / np.maximum(high - low, 1e-9)) + 0.5).astype(np.uint8)


def _checksum(block: Block) -> str:
    return str(zlib.crc32(block.maps.data, zlib.crc32(repr([block.names, block.studies.tolist()]).encode())))


def _write(blocks: Iterable[Block], path: Path) -> None:
    schema = pa.schema({"name": pa.string(), "studies": pa.float64(), "map": pa.large_list(pa.uint8())})
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, schema) as writer:
        for block in blocks:
            starts = np.arange(len(block.maps) + 1) * block.maps.shape[1]
            maps = pa.LargeListArray.from_arrays(from_numpy(starts), from_numpy(block.maps.ravel()))
            batch = pa.record_batch(
                [from_values(block.names, pa.string()), from_numpy(block.studies), maps], schema
            )
            writer.write_batch(batch, {"checksum": _checksum(block)})


def _checked(batch: pa.RecordBatch, metadata: Any) -> Block:
    batch.validate(full=True)
    maps = to_numpy(batch["map"].values).reshape(len(batch), -1)
    block = Block(batch["name"].to_pylist(), to_numpy(batch["studies"]), maps)
    if (metadata or {}).get(b"checksum") != _checksum(block).encode():
        raise ValueError("the block is damaged")
    return block
