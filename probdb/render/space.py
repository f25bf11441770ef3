"""What a result needs of its database to become an image."""

from __future__ import annotations

import json
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from probdb.sql.quoting import literal
from probdb.store.anatomy import anatomies

if TYPE_CHECKING:
    import pyarrow as pa

    from probdb.store import Snapshot
    from probdb.voxels.geometry.grid import Grid


@dataclass(frozen=True)
class Space:
    """Neither is called until an image is made. `sql` reads only `regions`, `region_voxels` and `sources`."""

    grid: Callable[[], Grid]
    sql: Callable[[str], pa.Table]

    @staticmethod
    def of(snapshot: Snapshot) -> Space:
        """It outlives the connection that gave the result, and sees no later commit."""
        snapshot = copy(snapshot)  # with a hold of its own on the files

        @lru_cache(maxsize=8)
        def sql(text: str) -> pa.Table:
            from probdb.render.rows import scratch

            with scratch(private=True) as connection:
                snapshot.attach(connection, ["regions", "region_voxels", "sources"])
                return connection.sql(text).to_arrow_table()

        return Space(lambda: snapshot.grid, sql)

    def regions(self) -> dict[str, set[str]]:
        """The regions of each atlas."""
        rows = self.sql("SELECT atlas, list(region) AS regions FROM regions GROUP BY atlas ORDER BY atlas")
        return {row["atlas"]: set(row["regions"]) for row in rows.to_pylist()}

    def anatomies(self) -> tuple[str, ...]:
        """The atlases that are marked as an anatomy. The first names places."""
        rows = self.sql("SELECT name, options FROM sources WHERE kind = 'atlas'").to_pylist()
        return anatomies((row["name"], json.loads(row["options"])) for row in rows)

    def region_voxels(self, atlas: str) -> pa.Table:
        """(region, x, y, z), with each voxel in its strongest region."""
        return self.sql(
            f"SELECT region, x, y, z FROM region_voxels WHERE strongest AND atlas = {literal(atlas)}"
        )
