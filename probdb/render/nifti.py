"""Maps as NIfTI images."""

import gzip
import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from nibabel import Nifti1Image
from nibabel.nifti1 import Nifti1Extension

from probdb.arrays.arrow import from_numpy
from probdb.render.files import Writer, beside, suffix_of
from probdb.render.maps import Maps
from probdb.render.rows import write_delimited


def image_of(maps: Maps, provenance: Mapping[str, Any]) -> Nifti1Image:
    """A comment extension holds the provenance as JSON, with the value column and the volumes' labels."""
    image = maps.grid.image(maps.array())
    record = {**provenance, "value": maps.value, "volumes": maps.labels.to_pylist()}
    image.header.extensions.append(Nifti1Extension("comment", json.dumps(record, default=str).encode()))
    image.header["descrip"] = f"probdb: {maps.value or 'mask'}".encode("ascii", "replace")[:79]
    if maps.measure == "z_score":
        image.header.set_intent("z score")
    return image


def nifti_bytes(image: Nifti1Image, *, compressed: bool = True) -> bytes:
    data = image.to_bytes()
    return gzip.compress(data, compresslevel=1, mtime=0) if compressed else data


def volume_table(maps: Maps) -> pa.Table:
    """The keys of each volume of a 4D image, which counts from 0."""
    return maps.labels.add_column(0, "volume", from_numpy(np.arange(maps.labels.num_rows)))


def image_files(maps: Maps, provenance: Mapping[str, Any], path: Path) -> dict[Path, Writer]:
    data = nifti_bytes(image_of(maps, provenance), compressed=suffix_of(path) == ".nii.gz")
    files: dict[Path, Writer] = {path: lambda draft: draft.write_bytes(data)}
    if maps.labels.num_columns:
        files[beside(path, "_volumes.tsv")] = partial(write_delimited, volume_table(maps), delimiter="\t")
    return files
