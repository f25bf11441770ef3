"""An atlas on a database's grid: its regions, their voxels and their networks."""

import os
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.arrays import arrow
from probdb.data_loaders.atlases.atlas_image import Sample, outside_the_mask, sample_atlas
from probdb.data_loaders.atlases.atlas_naming import match_entries
from probdb.data_loaders.atlases.labels import read_labels
from probdb.data_loaders.atlases.labels_table import Labels
from probdb.data_loaders.corpus import distinct_names
from probdb.data_loaders.wording import counted
from probdb.errors import Error
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.images import image_name

_TEXT = pa.string()
# Some voxel of an atlas of percentages is more likely in its region than not. Counts of brains stay lower.
_LEAST_TOP_PERCENTAGE = 50

REGIONS = pa.schema({"atlas": _TEXT, "region": _TEXT, "label": pa.int64()})
REGION_VOXELS = pa.schema(
    {
        "atlas": _TEXT,
        "region": _TEXT,
        **dict.fromkeys(["x", "y", "z", "weight"], pa.float64()),
        "strongest": pa.bool_(),
    }
)
NETWORK_REGIONS = pa.schema(dict.fromkeys(["atlas", "scheme", "network", "region"], _TEXT))


@dataclass(frozen=True)
class Atlas:
    """`region` is unique in the atlas. `label` is its value in a 3D image, or its volume counted from 1.

    `notes` are the lines of the load report, and `warnings` tell of what was assumed.
    """

    name: str
    regions: pa.Table
    region_voxels: pa.Table
    network_regions: pa.Table
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()


def read_atlas(image: Any, labels: str | os.PathLike[str] | Labels | None, grid: Grid, name: str) -> Atlas:
    """Read 3D labels, 4D soft maps or a mask, given as a path or a nibabel image."""
    legend = (
        labels if labels is None or isinstance(labels, Labels) else read_labels(Path(labels).expanduser())
    )
    sample = sample_atlas(image, grid, labelled=legend is not None)
    if not len(sample.voxels):
        raise outside_the_mask(image)
    entries, warnings = match_entries(legend, sample) if legend else ({}, [])
    given = {label: legend.names[entry] for label, entry in entries.items()} if legend else {}
    if legend is None and len(sample.image_labels) == 1:
        given = {sample.image_labels[0]: name}
    regions = _region_names({label: given.get(label) or str(label) for label in sample.image_labels})
    sample, weight_notes = _with_true_weights(sample, legend, image_name(image))
    networks = _networks(legend, entries, regions) if legend else []
    notes = [
        _summary(name, sample),
        *weight_notes,
        *_region_notes(sample, regions, given, legend),
        *_network_notes(networks, len(regions)),
    ]
    return Atlas(
        name=name,
        regions=arrow.from_rows(REGIONS, [(name, region, label) for label, region in regions.items()]),
        region_voxels=_voxel_table(name, sample, regions, grid),
        network_regions=arrow.from_rows(NETWORK_REGIONS, [(name, *row) for row in networks]),
        notes=tuple(notes),
        warnings=(*warnings, *_too_many_entries(sample, legend), *_spelling_warnings(given, networks)),
        files=tuple(Path(file) for file in (image_name(image), legend and legend.file) if file),
    )


def _region_names(names: dict[int, str]) -> dict[int, str]:
    """Each of the regions that share a name gets its label as a suffix."""
    uses = Counter(names.values())
    suffixed = (name if uses[name] == 1 else f"{name} ({label})" for label, name in names.items())
    return dict(zip(names, distinct_names(suffixed), strict=True))


def _with_true_weights(sample: Sample, legend: Labels | None, file: str | None) -> tuple[Sample, list[str]]:
    """Whole numbers in a 4D image may be percentages, marks of masks, counts or labels."""
    weights, declared = sample.weights, bool(legend and legend.percent_weights)
    if weights.min() < 0 or weights.max() <= 1 or not (declared or (weights == np.rint(weights)).all()):
        return sample, []
    if not declared and sample.looks_like_parcellations:
        raise Error(
            "each volume of this image looks like a parcellation of its own, not like the map of one region",
            file=file,
            hint="Save the volume that you want as a 3D image, as with nilearn.image.index_img.",
        )
    if not declared and not (np.diff(weights) != 0)[np.diff(sample.labels) == 0].any():
        note = "Each volume has one value, so it was read as a mask, with a weight of 1."
        return replace(sample, weights=np.ones(len(weights))), [note]
    if weights.max() <= 100 and (declared or weights.max() >= _LEAST_TOP_PERCENTAGE):
        note = "Its weights are percentages, and were divided by 100."
        return replace(sample, weights=weights / 100), [note]
    return sample, ["Its weights are whole numbers but seem to be no percentages, and were kept as they are."]


def _networks(legend: Labels, entries: dict[int, int], regions: dict[int, str]) -> list[tuple[str, str, str]]:
    return [
        (scheme, network, regions[label])
        for scheme, networks in legend.networks.items()
        for label, entry in sorted(entries.items())
        if (network := networks[entry]) is not None
    ]


def _voxel_table(name: str, sample: Sample, regions: dict[int, str], grid: Grid) -> pa.Table:
    return arrow.table(
        REGION_VOXELS,
        {
            "atlas": arrow.repeated(name, len(sample.voxels)),
            "region": arrow.coded(np.searchsorted(list(regions), sample.labels), list(regions.values())),
            **dict(zip("xyz", grid.coordinates()[sample.voxels].T, strict=True)),
            "weight": sample.weights,
            "strongest": arrow.from_numpy(_strongest(sample).view(np.uint8)),
        },
    )


def _strongest(sample: Sample) -> NDArray[np.bool_]:
    """Whether each entry has its voxel's highest positive weight. Of equals, the lowest label wins."""
    highest = np.zeros(sample.voxels.max() + 1)
    np.maximum.at(highest, sample.voxels, sample.weights)
    best = np.flatnonzero(sample.weights == highest[sample.voxels])
    strongest = np.zeros(len(sample.voxels), bool)
    strongest[best[np.unique(sample.voxels[best], return_index=True)[1]]] = True
    return strongest


def _summary(name: str, sample: Sample) -> str:
    regions = counted(len(sample.image_labels), "soft region" if sample.soft else "region")
    voxels = counted(int(np.count_nonzero(np.bincount(sample.voxels))), "voxel")
    weights = f", with weights from {sample.weights.min():.3g} to {sample.weights.max():.3g}"
    return f"Atlas {name}: {regions} on {voxels}{weights if sample.soft else ''}."


def _region_notes(
    sample: Sample, regions: dict[int, str], given: dict[int, str], legend: Labels | None
) -> list[str]:
    notes = []
    if not given:
        notes.append("With no labels file, the regions are named by their numbers.")
    if renamed := [region for label, region in regions.items() if region != (given.get(label) or str(label))]:
        notes.append(f"{len(renamed):,} regions share their names and got a suffix, such as {renamed[0]!r}.")
    if outside := np.setdiff1d(sample.image_labels, sample.labels).tolist():
        first = regions[outside[0]]
        notes.append(f"No voxel in the mask: {counted(len(outside), 'region')}, such as {first!r}.")
    # One entry to spare is the background's.
    if legend and len(legend.names) > len(given) + 1:
        notes.append(
            f"The image uses {len(given):,} of the {len(legend.names):,} entries in the labels file."
        )
    return notes


def _too_many_entries(sample: Sample, legend: Labels | None) -> list[str]:
    """The labels of a finer version of an atlas have an entry for every label, but the wrong one."""
    count = len(sample.image_labels)
    if not legend or count < 2 or sample.image_labels[-1] != count or len(legend.names) < 1.2 * count + 2:
        return []
    return [
        f"The image has the labels 1 to {count:,}, but the labels file has {len(legend.names):,} entries. "
        "If it is for another version of the atlas, the regions have the wrong names."
    ]


def _network_notes(networks: list[tuple[str, str, str]], regions: int) -> list[str]:
    members = Counter(scheme for scheme, _, _ in networks)
    sizes = Counter(scheme for scheme, _ in {(scheme, network) for scheme, network, _ in networks})
    return [
        f"Scheme {scheme}: {counted(sizes[scheme], 'network')}"
        + (f"; {counted(regions - count, 'region')} in none." if count < regions else ".")
        for scheme, count in members.items()
    ]


def _spelling_warnings(given: dict[int, str], networks: list[tuple[str, str, str]]) -> list[str]:
    warnings = []
    if blank := [label for label, name in given.items() if not name]:
        warnings.append(
            f"The labels file has no name for {counted(len(blank), 'region')}, such as {blank[0]}. "
            "Numbers stand in for the names."
        )
    first_spellings: dict[tuple[str, str], str] = {}
    for scheme, network in dict.fromkeys(row[:2] for row in networks):
        bare = re.sub(r"[\s_.-]", "", unicodedata.normalize("NFKC", network).casefold())
        if (first := first_spellings.setdefault((scheme, bare), network)) != network:
            warnings.append(f"In {scheme}, {first!r} and {network!r} look alike, but are two networks.")
    return warnings
