"""Storing an atlas."""

from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from probdb.data_loaders.atlases.atlas import Atlas, read_atlas
from probdb.errors import Error
from probdb.loading.report import Report, finish, source_rows, stem
from probdb.progress import progress
from probdb.publishing.upkeep import keep_live
from probdb.sql.quoting import literal
from probdb.store import Store
from probdb.store.change import PARTS, Change
from probdb.store.names import check_printable
from probdb.voxels.geometry.images import image_name


def load_atlas(
    store: Store,
    image: Any,
    labels: Any = None,
    name: str | None = None,
    replace: bool = False,
    anatomy: bool = False,
) -> Report:
    """`image` is a path or a nibabel image, and `labels` a path or `Labels`. An `anatomy` names places."""
    if name is None:
        file = image_name(image)
        if file is None:
            raise Error("an atlas from an image in memory needs a name")
        name = stem(Path(file))
    check_printable(name)
    # Read as the writer, since until then another process may yet create the database on another grid.
    with progress("Loading the atlas", None), store.commit() as change:
        if name in change.before.sources.atlases and not replace:
            raise Error(
                f"the atlas {name!r} is already loaded", hint="Add --replace, or choose another --name."
            )
        atlas = read_atlas(image, labels, change.grid, name)
        counts = add_atlas(change, atlas, anatomy)
        keep_live(change)
    return finish(atlas.notes, counts, atlas.warnings)


def add_atlas(change: Change, atlas: Atlas, anatomy: bool = False) -> dict[str, int]:
    """Put an atlas in the place of any of its name."""
    change.remove("atlas", atlas.name)
    change.put("regions", atlas.regions, (atlas.name,))
    change.put("region_voxels", atlas.region_voxels, (atlas.name,), order=("region", "x", "y", "z"))
    for scheme in pc.unique(atlas.network_regions["scheme"]).to_pylist():
        rows = f"{change.query(atlas.network_regions)} WHERE scheme = {literal(scheme)}"
        change.put("network_regions", rows, (atlas.name, scheme))
    counts = {name: getattr(atlas, name).num_rows for name in PARTS["atlas"]}
    change.record(source_rows("atlas", atlas.name, atlas.files, {"anatomy": True} if anatomy else {}, counts))
    return counts
