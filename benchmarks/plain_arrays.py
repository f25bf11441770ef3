"""A database's Parquet tables as NumPy and SciPy arrays, for computations that owe nothing to the engine."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy import sparse

from probdb.store import Store

Array = NDArray[Any]

_MATRIX_PARTS = ("data", "indices", "indptr")
_READERS = {
    name: reader
    for reader, names in {
        "exact": "exact exact_study exact_table",
        "peaks": "peaks peak_study peak_cells",
        "topics": "topics loadings",
        "terms": "terms term_weights",
        "sizes": "sizes",
        "atlas": "regions region_weights region_of",
    }.items()
    for name in names.split()
}


@dataclass(frozen=True)
class Cells:
    """An answer as dense arrays. Each axis has one or more key columns; a cell is a row where `present`."""

    axes: Sequence[Sequence[Array]]
    values: Sequence[Array]
    present: Array | None = None  # by default, where the first value is above 0

    def rows(self) -> pd.DataFrame:
        places = np.nonzero(self.values[0] > 0 if self.present is None else self.present)
        keys = [
            pd.Categorical.from_codes(at, key) if key.dtype.kind in "OU" else key[at]
            for axis, at in zip(self.axes, places, strict=True)
            for key in axis
        ]
        columns = [*keys, *(values[places] for values in self.values)]
        return pd.DataFrame({f"c{place}": column for place, column in enumerate(columns)}, copy=False)

    def check(self, found: pd.DataFrame) -> None:
        """An AssertionError unless these are the answer's rows, to 1e-9."""
        present = self.values[0] > 0 if self.present is None else self.present
        columns, places = iter(column for _, column in found.items()), []
        for axis in self.axes:
            keys = pd.MultiIndex.from_arrays([next(columns) for _ in axis])
            places.append(pd.MultiIndex.from_arrays(axis).get_indexer(keys))
            assert (places[-1] >= 0).all(), "a row has an unknown key"
        seen = np.zeros(present.shape, bool)
        seen[tuple(places)] = True
        assert len(found) == present.sum() > 0, f"{len(found)} rows, not {present.sum()}"
        assert (seen == present).all(), "the rows have other keys"
        for column, values in zip(columns, self.values, strict=True):
            # A difference of two probabilities is exact only to their own size.
            slack = 1e-12 * (values.min() < 0)
            np.testing.assert_allclose(column, values[tuple(places)], rtol=1e-9, atol=slack)


class Arrays:
    """Studies, voxels, topics, terms and regions are numbered. The database has one source of each.

    A table is read when it is first needed.
    """

    def __init__(self, folder: Path) -> None:
        self._snapshot = Store.open(folder).snapshot()
        self._saved = [folder.with_name(f"{folder.name}-{part}.npy") for part in _MATRIX_PARTS]
        studies = self._table("studies", "study", "year")
        self.studies = pd.Index(studies.study.astype(str))
        self.years = studies.year.to_numpy(float, na_value=np.nan)
        self.voxels = self._table("voxels", *"xyz").to_numpy()
        self.xyz = list(self.voxels.T)
        self.step, self.corner = self._snapshot.grid.step[0], self.voxels.min(axis=0)
        self.voxel_cells = self._cells(self.voxels)
        self.voxel_at = np.full(self.voxel_cells.max(axis=0) + 1, -1)
        self.voxel_at[tuple(self.voxel_cells.T)] = np.arange(len(self.voxels))

    def __getattr__(self, name: str) -> Any:
        if name not in _READERS:
            raise AttributeError(name)
        getattr(self, f"_read_{_READERS[name]}")()
        return vars(self)[name]

    def _read_exact(self) -> None:
        peaks = self._table("peaks", "study", "analysis", *"xyz")
        self.exact, self.exact_study = peaks[list("xyz")].to_numpy(), self._numbers(peaks.study)
        self.exact_table = peaks.groupby(["study", "analysis"], observed=True).ngroup().to_numpy()

    def _read_peaks(self) -> None:
        reported = self._table("reported_peaks", "study", *"xyz")
        numbers = self._numbers(reported.study)
        order = np.argsort(numbers, kind="stable")
        self.peak_study, self.peaks = numbers[order], reported[list("xyz")].to_numpy()[order]
        self.peak_cells = self._cells(self.peaks)

    def _read_topics(self) -> None:
        self.topics, loadings = self._by_study("topic_loadings", "topic", "prob")
        self.loadings = loadings.toarray()

    def _read_terms(self) -> None:
        self.terms, self.term_weights = self._by_study("term_weights", "term", "weight")

    def _read_sizes(self) -> None:
        table = self._table("sample_sizes", "study", "subjects")
        self.sizes = table.subjects.to_numpy()[np.argsort(self._numbers(table.study))]

    def _read_atlas(self) -> None:
        atlas = self._table("region_voxels", "region", *"xyz", "weight", "strongest")
        codes, self.regions = atlas.region.cat.codes.to_numpy(), atlas.region.cat.categories
        voxel = self.voxel_numbers(atlas[list("xyz")].to_numpy())
        shape = len(self.voxels), len(self.regions)
        self.region_weights = sparse.csr_array((atlas.weight.to_numpy(float), (voxel, codes)), shape)
        self.region_of = np.full(len(self.voxels) + 1, -1)  # the last is for a place outside the mask
        strongest = atlas.strongest.to_numpy(bool)
        self.region_of[voxel[strongest]] = codes[strongest]

    @cached_property
    def network_regions(self) -> pd.DataFrame:
        return self._table("network_regions", "scheme", "network", "region").astype(str)

    @cached_property
    def reported(self) -> sparse.csr_array:
        """Studies by voxels: 1 within 10 mm of a peak."""
        if not self._saved[0].exists():
            return self.near(10, range(len(self.studies)))
        parts = tuple(np.load(path, mmap_mode="r") for path in self._saved)
        return sparse.csr_array(parts, (len(self.studies), len(self.voxels)))

    def save_reported(self) -> None:
        """Leave the matrix, if it has been built, for other processes to map into their memory."""
        if "reported" in vars(self) and not self._saved[0].exists():
            for path, part in zip(self._saved, _MATRIX_PARTS, strict=True):
                np.save(path, getattr(self.reported, part))

    def remove_saved(self) -> None:
        for path in self._saved:
            path.unlink(missing_ok=True)

    def near(self, radius: float, studies: Iterable[int]) -> sparse.csr_array:
        frame = Frame(self, radius)
        numbers, last = frame.voxel_numbers(), np.empty(frame.size, np.int32)
        rows = []
        for cells in frame.balls(studies):
            flat = cells.ravel()
            last[flat] = order = np.arange(len(flat))
            voxels = numbers[flat[last[flat] == order]]
            rows.append(np.sort(voxels[voxels >= 0]))
        starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        return sparse.csr_array(
            (np.ones(starts[-1]), np.concatenate(rows), starts), (len(rows), len(self.voxels))
        )

    def voxel_numbers(self, points: Array) -> Array:
        """−1 outside the mask."""
        cells = self._cells(points)
        inside = ((cells >= 0) & (cells < self.voxel_at.shape)).all(axis=1)
        return np.where(inside, self.voxel_at[tuple((cells * inside[:, None]).T)], -1)

    def _cells(self, points: Array) -> Array:
        return np.rint((points - self.corner) / self.step).astype(np.int64)

    def _numbers(self, studies: pd.Series) -> Array:
        return self.studies.get_indexer(studies.cat.categories)[studies.cat.codes]

    def _by_study(self, name: str, key: str, value: str) -> tuple[pd.Index, sparse.csr_array]:
        table = self._table(name, key, "study", value)
        names, places = table[key].cat.categories, (table[key].cat.codes, self._numbers(table.study))
        shape = len(names), len(self.studies)
        return names, sparse.csr_array((table[value].to_numpy(float), places), shape)

    def _table(self, name: str, *columns: str) -> pd.DataFrame:
        """Text comes as categories."""
        files = [pq.ParquetFile(path, read_dictionary=columns) for path in self._snapshot.paths(name)]
        return pa.concat_tables(file.read(columns) for file in files).to_pandas()


class Frame:
    """The mask's box, flat and so widely padded that a ball is its centre plus fixed offsets."""

    def __init__(self, data: Arrays, radius: float) -> None:
        reach = int(np.ceil(radius / data.step))
        self.shape = np.array(data.voxel_at.shape) + 4 * reach
        self.size, strides = (
            int(self.shape.prod()),
            np.array([self.shape[1] * self.shape[2], self.shape[2], 1]),
        )
        steps = np.indices([2 * reach + 1] * 3).reshape(3, -1).T - reach
        distances = np.sqrt(np.square(steps * data.step).sum(axis=1))
        self.offsets, self.distances = steps[distances < radius] @ strides, distances[distances < radius]
        self.mask = (data.voxel_cells + 2 * reach) @ strides
        self._reach, self._strides, self._step = reach, strides, data.step
        self._origin, self._shifts = (
            data.corner - 2 * reach * data.step,
            steps[distances < radius].T * data.step,
        )
        cells = data.peak_cells + 2 * reach
        reaching = self._reaching(cells)
        self.centres, self.centre_study = cells[reaching] @ strides, data.peak_study[reaching]
        self._starts = np.searchsorted(self.centre_study, np.arange(len(data.studies) + 1))

    def balls(self, studies: Iterable[int]) -> Iterator[Array]:
        """For each study, its cells by peak and offset."""
        for study in studies:
            yield self.centres[self._starts[study] : self._starts[study + 1], None] + self.offsets

    def cells_within(self, points: Array, radius: float) -> Array:
        """The cells near points off the lattice. The radius must be a step short of the frame's."""
        nearest = np.rint((points - self._origin) / self._step)
        reaching = self._reaching(nearest)
        gaps = (nearest * self._step + self._origin - points)[reaching]
        squares = sum(np.square(gaps[:, axis, None] + self._shifts[axis]) for axis in range(3))
        cells = (nearest[reaching].astype(np.int64) @ self._strides)[:, None] + self.offsets
        return cells[squares < radius**2]

    def _reaching(self, cells: Array) -> Array:
        return ((cells >= self._reach) & (cells < self.shape - self._reach)).all(axis=1)

    def voxel_numbers(self) -> Array:
        numbers = np.full(self.size, -1, np.int32)
        numbers[self.mask] = np.arange(len(self.mask))
        return numbers
