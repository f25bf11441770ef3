"""Which terms and topics have a map that is like an image."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

import probdb
from probdb.analyses.everyday.subjects import number
from probdb.analyses.images.feature_maps import Block, FeatureMaps
from probdb.analyses.images.sampling import Weights, exact_weights, lattice, narrowed, sampled_weights
from probdb.answering.answer import sources_of
from probdb.arrays.arrow import from_numpy, from_values, to_numpy
from probdb.arrays.threads import in_threads
from probdb.arrays.types import Floats
from probdb.data_loaders.value_images import sample_values
from probdb.engine.session import Session
from probdb.errors import Error
from probdb.results.result import Result
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.images import image_name

if TYPE_CHECKING:
    from probdb.render.drawing.figure import Picture

MOST_EXACT = 100  # more terms or topics of one source are mapped at a sample of the voxels
_SAMPLES = 57_000
_MOST_PANELS = 8
_CONSTANT = 1e-12  # the share of a value by which interpolation may change it


class Decoding(Result):
    """A row for each term and topic, with its correlation `r`; for a 4D image, `r_0`, `r_1` and so on."""

    def plot(self, kind: str | None = None, value: str | None = None, **options: Any) -> Picture:
        """Bars of the highest correlations. The first volumes of a 4D image each have a panel."""
        columns = [name for name in self.columns if name.partition("_")[0] == "r"]
        if kind not in (None, "bars") or value not in (None, *columns) or {"x", "y"} & set(options):
            return super().plot(kind, value, **options)
        table, shown = self.to_arrow(), [value] if value else columns[:_MOST_PANELS]
        names = table["name"].to_pylist()
        if len(set(names)) < len(names):
            names = [
                f"{name} ({source})" for name, source in zip(names, table["source"].to_pylist(), strict=True)
            ]
        panels = [
            pa.table(
                {
                    "volume": from_values([name] * len(table), pa.string()),
                    "name": from_values(names, pa.string()),
                    "r": table[name],
                }
            )
            for name in shown
        ]
        rows = pa.concat_tables(panels).select(["volume", "name", "r"][len(shown) == 1 :])
        is_alike = to_numpy(rows["r"]) > 0  # bars go by magnitude, and an unlike map is no finding
        rows = rows.take(from_numpy(np.flatnonzero(is_alike))) if is_alike.any() else rows
        return Result(rows, self.space, self.provenance).plot(
            "bars", **{"label": "Correlation, r", **options}
        )


def decode_image(
    session: Session, sources: Mapping[str, Sequence[str]], image: Any, min_studies: float = 0
) -> Decoding:
    """`sources` are the topic models and vocabularies, by their kind."""
    least, file = number("min_studies", min_studies, above=-1), image_name(image)
    snapshot = session.snapshot
    images = _values(image, snapshot.grid)
    rows: list[tuple[str, str, str]] = []
    studies, correlations = [np.zeros(0)], [np.zeros((0, len(images)))]
    for kind, names in sources.items():
        for source in names:
            for block in _correlations(images, FeatureMaps(snapshot, kind, source)):
                rows += [(name, kind, source) for name in block.names]
                studies.append(block.studies)
                correlations.append(block.maps)
    sizes, r = np.concatenate(studies), np.concatenate(correlations)
    order = np.argsort(-np.nan_to_num(r, nan=-2).max(axis=1), kind="stable")
    order = order[sizes[order] >= least]
    columns = {
        name: from_values([rows[row][place] for row in order], pa.string())
        for place, name in enumerate(("name", "kind", "source"))
    }
    columns["studies"] = from_numpy(sizes[order])
    columns |= {f"r_{n}" if r.shape[1] > 1 else "r": from_numpy(r[order, n]) for n in range(r.shape[1])}
    provenance = {
        "question": f"The terms and topics whose maps are like {Path(file).name if file else 'the image'}",
        "image": file and Path(file).name,
        "measure": "Pearson's r with the z_score of probdb map, over the mask",
        "sources": sources_of(session),
        "probdb": probdb.__version__,
    }
    return Decoding(pa.table(columns), snapshot, provenance, ordered=True)


def _values(image: Any, grid: Grid) -> Floats:
    """As [volume, voxel of the mask], with 0 outside the image's box."""
    voxels, inside = sample_values(image, grid)
    values = np.zeros((len(inside), len(grid.coordinates())))
    values[:, voxels] = inside
    for volume, own in enumerate(inside):
        own = own[~np.isnan(own)]
        if not len(own) or np.ptp(own) <= _CONSTANT * np.abs(own).max():
            what = f"volume {volume} of the image" if len(values) > 1 else "the image"
            raise Error(
                f"{what} is constant: it is {next(iter(own), np.nan):g} throughout the database's mask",
                file=image_name(image),
                hint="A correlation needs a map that varies, in MNI space. A region goes after --mask.",
            )
    return values


def _correlations(images: Floats, maps: FeatureMaps) -> Iterator[Block]:
    """The blocks, with each one's correlations in place of its maps."""
    with threadpool_limits(1):  # the blocks already run side by side
        blocks, weights = _needed(images, maps)
        yield from in_threads(lambda block: replace(block, maps=weights.correlations(block.maps)), blocks)


def _needed(images: Floats, maps: FeatureMaps) -> tuple[Iterable[Block], Weights]:
    """The maps at the voxels that are needed, and the images' weights on those voxels."""
    grid = maps.snapshot.grid
    if np.isnan(images).mean(axis=1).max() < 0.5:  # or else too few samples would be left
        blocks = maps.stored()
        if blocks or len(maps.features) > MOST_EXACT:
            kept, stride = lattice(grid, _SAMPLES)
            weights = sampled_weights(images, grid, kept, stride)
            return blocks or maps.store(narrowed(grid, kept)), weights
    used = np.asarray(~np.isnan(images).all(axis=0))
    if used.mean() > 0.5:  # The whole mask's spheres are stored.
        return maps.computed(grid), exact_weights(images)
    return maps.computed(narrowed(grid, used)), exact_weights(images[:, used])
