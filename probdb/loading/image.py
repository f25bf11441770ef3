"""A user's image, as a relation of its values on the database's grid."""

from pathlib import Path
from typing import Any

from probdb.data_loaders.value_images import image_table
from probdb.errors import Error
from probdb.loading.report import Report, stem
from probdb.loading.table import load_table
from probdb.store import Store
from probdb.store.names import check_name
from probdb.voxels.geometry.images import image_name


def load_image(store: Store, image: Any, name: str | None = None, replace: bool = False) -> Report:
    file = Path(path) if (path := image_name(image)) else None
    if name is None:
        if file is None:
            raise Error("an image from memory needs a name")
        name = stem(file)
    snapshot = store.snapshot()
    check_name(name, snapshot.names)
    return load_table(store, image_table(image, snapshot.grid), name, replace=replace, made_from=file)
