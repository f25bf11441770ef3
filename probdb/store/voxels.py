"""How a grid's mask is stored: as bits for probdb, and as the `voxels` table for SQL."""

from __future__ import annotations

import math
import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from probdb.store import parquet
from probdb.store.damage import require_whole
from probdb.store.manifest import Manifest
from probdb.voxels.geometry.grid import Grid

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray


def mask_bits(grid: Grid) -> bytes:
    import numpy as np

    return np.packbits(grid.mask, axis=None).tobytes()


def stored_grid(root: Path, manifest: Manifest) -> Grid:
    def read_mask() -> NDArray[np.bool_]:
        import numpy as np

        assert manifest.mask
        require_whole(root, manifest.mask, set())
        bits = np.fromfile(root / manifest.mask.path, np.uint8)
        return np.unpackbits(bits, count=math.prod(manifest.shape)).astype(bool).reshape(manifest.shape)

    return Grid(manifest.matrix, manifest.shape, read_mask)


def voxel_table(grid: Grid) -> pa.Table:
    import pyarrow as pa

    from probdb.arrays.arrow import from_numpy

    centres = grid.coordinates()
    columns = [from_numpy(column) for column in (*centres.T, *grid.indices(centres).T)]
    return pa.Table.from_arrays(columns, list("xyzijk"))


@cache
def default_voxels_file() -> Path:
    """The voxels of every empty database in memory, written when the first of them is asked for them."""
    import atexit
    import tempfile

    descriptor, name = tempfile.mkstemp(prefix="probdb-voxels-", suffix=".parquet")
    os.close(descriptor)
    path, owner = Path(name), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # and not a forked child
            path.unlink(missing_ok=True)

    with parquet.connect() as connection:
        parquet.write(connection, parquet.as_query(connection, voxel_table(Grid.default())), path)
    return path
