"""Rows that name voxels or regions, as volumes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb import settings
from probdb.arrays.arrow import from_numpy, to_numpy
from probdb.errors import Error, LimitError, warn
from probdb.render import columns
from probdb.render.roles import Role, Roles
from probdb.render.rows import by_position, scratch
from probdb.render.space import Space
from probdb.voxels.geometry.grid import Grid

_OFF_CENTRE_MM = 1e-3


@dataclass(frozen=True, eq=False)
class Maps:
    """Voxel `indices[n]` of volume `volumes[n]` has `values[n]`. `labels` has a row of keys per volume."""

    grid: Grid
    value: str | None
    measure: str
    labels: pa.Table
    volumes: NDArray[np.int64]
    indices: NDArray[np.int64]
    values: NDArray[np.float64]

    @property
    def count(self) -> int:
        return max(1, int(self.labels.num_rows))

    def volume(self, number: int, background: float) -> NDArray[np.float64]:
        volume, own = np.full(self.grid.shape, background, float), self.volumes == number
        volume[tuple(self.indices[own].T)] = self.values[own]
        return volume

    def array(self) -> NDArray[np.float64]:
        """3D, or 4D if there are keys. A voxel without a row is 0, or NaN where 0 would be a finding."""
        if 8 * self.count * np.prod(self.grid.shape) > settings.memory() // 2:
            raise LimitError(
                f"an image of {self.count:,} volumes needs more memory than it may use",
                hint="Ask for fewer maps, save a table, or raise PROBDB_MEMORY.",
            )
        background = np.nan if self.measure in ("p_value", "q_value", "p_fwe", "cluster_p_fwe") else 0.0
        array = np.full((*self.grid.shape, self.count), background, order="F")
        array[(*self.indices.T, self.volumes)] = self.values
        return array if self.labels.num_columns else array[..., 0]


def region_column(table: pa.Table, space: Space, preferred: str | None = None) -> tuple[str, str] | None:
    """The column whose values are all regions of one atlas, and that atlas."""
    texts = [field.name for field in table.schema if columns.is_text(field.type)]
    atlases = space.regions() if texts and table.num_rows else {}
    found = []
    for name in texts if atlases else ():
        values = set(table[name].unique().to_pylist())
        found += [(len(values), name, atlas) for atlas, regions in atlases.items() if values <= regions]
    if not found:
        return None
    # In a table of seed regions by regions, the seeds are the fewer.
    column = max(found, key=lambda match: match[0])[1]
    fitting = [atlas for _, name, atlas in found if name == column]
    if len(fitting) > 1 and preferred not in fitting:
        anatomies = space.anatomies()  # which never make a region ambiguous
        fitting = [one for one in fitting if one not in anatomies] or [min(fitting, key=anatomies.index)]
    if len(fitting) > 1 and preferred not in fitting:
        raise Error(
            f"the regions in column {column} are in several atlases: {', '.join(fitting)}",
            hint="Name one in the program, as in .use(atlas = '...').",
        )
    return column, preferred if preferred and preferred in fitting else fitting[0]


def maps_of(table: pa.Table, space: Space, value: str | None, atlas: str | None) -> Maps:
    """Without a value column, the maps are masks."""
    axes, grid = Roles(table).coordinates(), space.grid()
    region = None if axes else region_column(table, space, atlas)
    if not axes and not region:
        raise Error(
            "an image needs columns x, y and z, or a column of an atlas's regions; the result has "
            + (", ".join(table.column_names) if table.num_rows else "no rows"),
            hint="Save it as a table, such as .csv.",
        )
    keys = key_columns(table, (region[0],) if region else axes, value)
    labels, volumes = numbered(table, keys)
    for name in Roles(table).having(Role.LABEL) if keys else ():  # a label of whole volumes goes with them
        if name not in keys and len(described := numbered(table, [*labels.column_names, name])[0]) == len(
            labels
        ):
            labels = described
    values = floats(table, value) if value else np.ones(table.num_rows)
    if region:
        rows, xyz = _voxels_of_regions(table[region[0]], space.region_voxels(region[1]))
        volumes, values = volumes[rows], values[rows]
    else:
        xyz = points(table, axes)
        _require_centres(xyz, grid)
    indices = grid.indices(xyz)
    inside = np.asarray(((indices >= 0) & (indices < grid.shape)).all(axis=1))
    if not inside.all():
        warn(f"{(~inside).sum():,} of {len(inside):,} rows lie outside the image, and are left out of it")
        volumes, indices, values = volumes[inside], indices[inside], values[inside]
    return Maps(grid, value, Roles(table)[value].measure if value else "", labels, volumes, indices, values)


def key_columns(
    table: pa.Table, place: Sequence[str], value: str | None, *, strict: bool = True
) -> list[str]:
    """The columns beside `place` that name a row: the keys of text, and as many others as that takes.

    A label names a bar, and is all that a mask has to show. It does not split a map of values.
    """
    roles, numbers = Roles(table), columns.numbers(table)
    others = [name for name in roles.having(Role.KEY, Role.LABEL, Role.VALUE) if name not in (*place, value)]
    others += [] if place else roles.coordinates()
    naming = (Role.KEY,) if place and value else (Role.KEY, Role.LABEL)
    keys = [name for name in others if name not in numbers and roles[name].role in naming]
    spare = [name for name in others if name not in keys]
    spare.sort(key=lambda name: (roles[name].role == Role.VALUE, not pa.types.is_integer(table[name].type)))
    if len(place) == 3 and are_ascending(table, place):
        return keys
    with scratch() as connection:

        def is_key(chosen: Sequence[str]) -> bool:
            if not chosen:
                return bool(table.num_rows < 2)
            query = (
                f"SELECT count(*) FROM (SELECT DISTINCT * {by_position(connection, table.select(chosen))})"
            )
            return bool(connection.sql(query).fetchall()[0][0] == table.num_rows)

        while not is_key([*place, *keys]):
            if not spare and not strict:
                break
            if not spare:
                raise Error(
                    f"several rows have the same {', '.join([*place, *keys])}, so they can't be "
                    "told apart in an image",
                    hint="Aggregate them, or add a column that tells them apart.",
                )
            keys.append(spare.pop(0))
    return [name for name in roles if name in keys]


def numbered(table: pa.Table, keys: Sequence[str]) -> tuple[pa.Table, NDArray[np.int64]]:
    """The distinct keys in order, and each row's number among them."""
    if not keys or not table.num_rows:
        return table.select(keys) if keys else pa.table({}), np.zeros(table.num_rows, np.int64)
    names = ", ".join(f"c{index}" for index in range(len(keys)))
    rows = table.select(keys).append_column("row", from_numpy(np.arange(table.num_rows)))
    with scratch() as connection:
        source = by_position(connection, rows)
        query = f"SELECT {names}, list(c{len(keys)}) {source} GROUP BY ALL ORDER BY {names}"
        groups = connection.sql(query).to_arrow_table()
    members, numbers = groups.column(len(keys)).combine_chunks(), np.empty(table.num_rows, np.int64)
    numbers[to_numpy(members.values)] = np.repeat(np.arange(len(members)), np.diff(to_numpy(members.offsets)))
    return groups.remove_column(len(keys)).rename_columns(keys), numbers


def floats(table: pa.Table, name: str) -> NDArray[np.float64]:
    """A column of numbers, with NaN for a null."""
    column = table[name]
    if column.type != pa.float64():
        column = column.cast(pa.float64(), safe=False)
    return np.asarray(column.to_numpy() if column.null_count or not len(column) else to_numpy(column))


def points(table: pa.Table, axes: Sequence[str] = "xyz") -> NDArray[np.float64]:
    """As n×3, stored by column, on which NumPy's arithmetic is several times quicker."""
    return np.array([floats(table, axis) for axis in axes]).T


def _voxels_of_regions(regions: pa.ChunkedArray, voxels: pa.Table) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each row's number, once for every voxel of its region, and those voxels."""
    rows = pa.Table.from_arrays([regions, from_numpy(np.arange(len(regions)))], ["region", "row"])
    with scratch() as connection:
        joined = connection.sql(
            f"""SELECT r.c1, v.c1 AS x, v.c2 AS y, v.c3 AS z
                FROM ({by_position(connection, rows)}) r
                JOIN ({by_position(connection, voxels)}) v USING (c0)"""
        ).to_arrow_table()
    return floats(joined, "c1").astype(int), points(joined)


def off_centre(xyz: NDArray[np.float64], grid: Grid) -> NDArray[np.int64]:
    """The numbers of the points that are no voxel centres."""
    is_centre = np.ones(len(xyz), bool)
    with np.errstate(invalid="ignore"):
        for mm, origin, step in zip(xyz.T, grid.origin, grid.step, strict=True):
            steps = (mm - origin) / step
            steps -= np.rint(steps)
            is_centre &= np.abs(steps, out=steps) <= _OFF_CENTRE_MM / step
    return np.flatnonzero(~is_centre)


def are_ascending(table: pa.Table, axes: Sequence[str]) -> bool:
    """Whether the points ascend by x, y and z, as a kernel gives them. If so, none is there twice."""
    rises = np.zeros(len(table[1:]), bool)
    for mm in (floats(table, axis) for axis in reversed(axes)):
        rises = (mm[1:] > mm[:-1]) | ((mm[1:] == mm[:-1]) & rises)
    return bool(rises.all())


def _require_centres(xyz: NDArray[np.float64], grid: Grid) -> None:
    if len(off := off_centre(xyz, grid)):
        with np.errstate(invalid="ignore"):
            nearest = grid.snap(xyz[off[0]])
        given, centre = (", ".join(f"{mm:g}" for mm in point) for point in (xyz[off[0]], nearest))
        raise Error(
            f"({given}) is no voxel centre; the nearest is ({centre}). {len(off):,} of {len(xyz):,} rows "
            "are off the grid, so the result can't be an image",
            hint="Use PeakReported or Voxel, whose coordinates are voxel centres, in place of Peak.",
        )
