"""The atlases that come with a fetched corpus, to name places."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from probdb.data_loaders.atlases.anatomy_files import BRODMANN, HARVARD_OXFORD, anatomy_files, is_fetched
from probdb.data_loaders.atlases.download_atlases import ATLASES, download_atlas
from probdb.errors import Error
from probdb.voxels.geometry.images import read_image

# Each with the published atlases that it is made of. Where they overlap, the later one holds.
ANATOMIES = {
    HARVARD_OXFORD: ("harvard-oxford-lateral", "harvard-oxford-subcortical"),
    BRODMANN: ("brodmann",),
}
_IN_NILEARNS_CACHE = {
    HARVARD_OXFORD: "fsl/data/atlases/HarvardOxford",
    BRODMANN: "talairach_atlas/ba.nii.gz",
}
_NO_PLACE = re.compile(r"Background|.* (Cerebral White Matter|Cerebral Cortex|Lateral Ventric(le|al))")


def anatomy_credit(name: str) -> str:
    return ATLASES[ANATOMIES[name][0]].credit


def download_anatomy(name: str, *, online: bool) -> tuple[Path, Path]:
    """The image and the labels file. Unless `online`, they can only come from a cache."""
    image_file, labels_file = files = anatomy_files(name)
    if is_fetched(name):
        return files
    if not (online or _nilearn_has(name)):
        raise Error(f"nilearn can't fetch {name} from a mirror")
    image, names = _combined(ANATOMIES[name])
    partial_image, partial_labels = (file.with_name(f"partial-{os.getpid()}-{file.name}") for file in files)
    image_file.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(partial_image)
    lines = ["index\tname", *(f"{number}\t{region}" for number, region in enumerate(names, 1))]
    partial_labels.write_text("\n".join(lines) + "\n", encoding="utf-8")
    partial_image.replace(image_file)
    partial_labels.replace(labels_file)
    return files


def _nilearn_has(name: str) -> bool:
    from nilearn.datasets import get_data_dirs

    return any(Path(folder, _IN_NILEARNS_CACHE[name]).exists() for folder in get_data_dirs())


def _combined(parts: tuple[str, ...]) -> tuple[Any, list[str]]:
    """One image of atlases on one grid, and the names of its labels from 1."""
    from nibabel import Nifti1Image

    atlases = [(read_image(image), labels) for image, labels in (download_atlas(p, None) for p in parts)]
    first = atlases[0][0]
    combined, names = np.zeros(first.shape, np.int16), []
    for image, labels in atlases:
        data = np.asarray(image.dataobj)
        for number, region in zip(labels.numberings[0], labels.names, strict=True):
            if not _NO_PLACE.fullmatch(region):
                names.append(region)
                combined[data == number] = len(names)
    return Nifti1Image(combined, first.affine), names
