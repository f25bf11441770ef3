"""The atlas that names the places of an ALE."""

from pathlib import Path
from typing import Any

from probdb.analyses.ale.inputs.sources import PathLike
from probdb.data_loaders.atlases.anatomy_files import BRODMANN, HARVARD_OXFORD, anatomy_files, is_fetched
from probdb.data_loaders.atlases.atlas import read_atlas
from probdb.data_loaders.wording import some
from probdb.errors import Error, warn
from probdb.render.anatomy import Anatomy, Regions, anatomy_of
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.images import image_name


def anatomy_for(grid: Grid, atlas: Any, labels: PathLike | None, database: Any) -> Anatomy | None:
    """`atlas` is an image, an `Anatomy`, or the name of an atlas of the database.

    By default it is the database's anatomy, or else a fetched one.
    """
    if isinstance(atlas, Anatomy):
        return atlas
    is_name = isinstance(atlas, str) and labels is None and not Path(atlas).expanduser().is_file()
    if is_name and database is None:
        advice = "To give an atlas of a database by its name, name that with --database or --decode."
        raise Error(f"the atlas {atlas!r} is no file", hint=advice)
    if atlas is not None and not is_name:
        return Anatomy(_read(atlas, labels, grid, Path(image_name(atlas) or "atlas").name))
    if database is not None:
        loaded = database.source_names()
        if atlas not in (None, *loaded["atlas"]):
            hint = f"It has {some(loaded['atlas'], 12)}." if loaded["atlas"] else None
            raise Error(f"{atlas!r} is neither a file nor an atlas of the database", hint=hint)
        if atlas or loaded["anatomy"]:
            return anatomy_of(database.space, atlas)
    regions = _fetched(HARVARD_OXFORD, grid)
    return Anatomy(regions, _fetched(BRODMANN, grid)) if regions else None


def _fetched(name: str, grid: Grid) -> Regions | None:
    """Nobody asked for it, so the analysis goes on without one that is damaged or misses the mask."""
    try:
        return _read(*anatomy_files(name), grid, name) if is_fetched(name) else None
    except Error as error:
        warn(f"The fetched atlas {name} names no places: {error}")
        return None


def _read(image: Any, labels: PathLike | None, grid: Grid, name: str) -> Regions:
    atlas = read_atlas(image, labels, grid, name)
    for warning in atlas.warnings:
        warn(warning)
    return Regions.of(name, atlas.region_voxels.filter(atlas.region_voxels["strongest"]), grid)
