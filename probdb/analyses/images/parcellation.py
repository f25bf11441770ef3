"""Divides a region by what its voxels are reported together with (coactivation-based parcellation)."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy.spatial import KDTree
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, silhouette_score
from threadpoolctl import threadpool_limits

import probdb
from probdb.analyses.connection import decodable_together
from probdb.analyses.everyday import subjects
from probdb.analyses.images.association_maps import Singles, z_maps
from probdb.analyses.images.parts import Parcellation
from probdb.analyses.images.sampling import lattice, narrowed
from probdb.analyses.images.studies import studies_of
from probdb.answering.answer import sources_of
from probdb.arrays.arrow import from_numpy
from probdb.arrays.types import Flags, Floats, Ints
from probdb.engine.session import Session
from probdb.errors import Error, LimitError, ProbdbWarning, warn
from probdb.progress import progress
from probdb.question import whole_number
from probdb.render.maps import points
from probdb.results.result import Result
from probdb.store.cache import STORED_RADIUS
from probdb.store.study_matrix import study_matrix
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.mask import mask_of
from probdb.voxels.matrix import VoxelMatrix

if TYPE_CHECKING:
    from probdb.analyses.connection import Connection

MOST_VOXELS, MOST_PARTS, SPLITS = 20_000, 20, 5
_TARGETS, _FEWEST_TARGETS = 7_000, 200
_COMPONENTS, _STARTS, _SILHOUETTE_VOXELS = 30, 10, 3_000
_FEW_STUDIES = 20


def parcellate(
    db: Connection, session: Session, place: dict[str, Any], parts: int | Iterable[int], seed: int
) -> Parcellation:
    """`place` has the `region` with its `atlas`, or the `mask`."""
    counts, snapshot = _part_counts(parts), session.snapshot
    whole_number("the seed", seed, 0)
    name, voxels = _region(db, place, max(counts))
    xyz, studies = snapshot.grid.coordinates()[voxels], studies_of(snapshot)
    targets = _targets(snapshot.grid, xyz)
    reported = study_matrix(snapshot, studies.names).dense(voxels=voxels, dtype=np.uint8).view(bool)
    typical = _check_studies(reported, name)
    at_targets, random = study_matrix(snapshot, studies.names, grid=targets), np.random.default_rng(seed)
    # With threads of their own, k-means and BLAS are slower on such small arrays, and round differently.
    with threadpool_limits(1), progress("Parcellating", 2 * SPLITS + 1 + len(counts)) as advance:

        def profiles(rows: Ints) -> Singles:
            factors = tuple(replace(each, groups=each.groups[rows]) for each in at_targets.factors)
            reduced = _profiles(
                replace(at_targets, factors=factors), studies.bands[rows], reported[rows], random
            )
            advance(1)
            return reduced

        whole = profiles(np.arange(len(reported)))
        splits = [np.array_split(random.permutation(len(reported)), 2) for _ in range(SPLITS)]
        halves = [[profiles(np.sort(rows)) for rows in split] for split in splits]
        labels, measures, decodings = {}, [], []
        for count in counts:
            labels[count] = own = _divided(whole, count, seed)
            measures.append(_measures(whole, halves, xyz, own, seed))
            decodings += _decodings(db, snapshot.grid, voxels, own)
            advance(1)
    provenance = {
        "region": name,
        "voxels": len(voxels),
        "studies": int(reported.any(axis=1).sum()),
        "studies_per_voxel": typical,
        "targets": len(targets.coordinates()),
        "radius": STORED_RADIUS,
        "components": whole.shape[1],
        "splits": SPLITS,
        "seed": seed,
        "sources": sources_of(session),
        "probdb": probdb.__version__,
    }
    tables = pa.Table.from_pylist(measures), pa.concat_tables(decodings) if decodings else pa.table({})
    measured, decoded = (Result(table, snapshot, provenance, ordered=True) for table in tables)
    return Parcellation(voxels, labels, measured, decoded)


def _part_counts(parts: int | Iterable[int]) -> list[int]:
    counts: list[int] = []
    for count in parts if isinstance(parts, Iterable) and not isinstance(parts, str) else [parts]:
        if not isinstance(count, Integral) or not 2 <= int(count) <= MOST_PARTS:
            raise Error(f"a number of parts is a whole number from 2 to {MOST_PARTS}, not {count!r}")
        counts.append(int(count))
    if not counts:
        raise Error("no number of parts is given", hint="Give one, or several such as 2 to 6.")
    return sorted(set(counts))


def _region(db: Connection, place: dict[str, Any], parts: int) -> tuple[str, Ints]:
    """Its name, and its voxels in ascending order."""
    if (place["region"] is None) == (place["mask"] is None):
        raise Error("what is divided is exactly one of a region and a mask")
    recipe = subjects.seed(db, None, **place, radius=STORED_RADIUS)
    name = recipe.subject.removeprefix("a peak in ").replace(" or ", " and ")
    xyz = points(db.query(recipe.text, recipe.params, relation="SeedPoint").to_arrow())
    if len(xyz) > MOST_VOXELS:
        message = f"{name} has {len(xyz):,} voxels, and at most {MOST_VOXELS:,} can be divided"
        raise LimitError(message, hint="Divide a smaller region, such as one side of it.")
    if len(xyz) <= parts:
        raise Error(f"{name} has {len(xyz)} voxels, which are too few for {parts} parts")
    return name, np.sort(mask_of(db.space.grid()).numbers_at(xyz.T))


def _targets(grid: Grid, region: Floats) -> Grid:
    """A sample of the voxels that lie too far from the region to share a peak with it."""
    kept, _ = lattice(grid, _TARGETS)
    distances, _ = KDTree(region).query(grid.coordinates()[kept], distance_upper_bound=2 * STORED_RADIUS)
    kept[kept] = np.isinf(distances)
    if kept.sum() < _FEWEST_TARGETS:
        raise Error(
            f"hardly any of the database's mask lies {2 * STORED_RADIUS:g} mm or more from the region",
            hint="Its voxels are compared by what is reported there. Divide a more compact region.",
        )
    return narrowed(grid, kept)


def _check_studies(reported: Flags, name: str) -> int:
    """Gives the median number of studies that report a voxel."""
    typical = int(np.median(reported.sum(axis=0)))
    if typical < 2:
        raise Error(f"half the voxels of {name} are reported by one study or none, so it can't be divided")
    if typical < _FEW_STUDIES:
        warn(f"a voxel of {name} is reported by {typical} studies at the median, too few for stable parts")
    return typical


def _profiles(targets: VoxelMatrix, bands: Ints, reported: Flags, random: np.random.Generator) -> Singles:
    """Each voxel's coactivation map, standardised so that distances follow correlations, and reduced."""
    conditions = [
        (rows, np.ones(len(rows))) for rows in map(np.flatnonzero, np.ascontiguousarray(reported.T))
    ]
    maps = np.concatenate(list(z_maps(targets, bands, conditions)))
    maps -= maps.mean(axis=1, keepdims=True)
    maps /= np.maximum(np.linalg.norm(maps, axis=1, keepdims=True), 1e-9)
    size = min(_COMPONENTS, *maps.shape)
    reduction = PCA(size, copy=False, svd_solver="randomized", random_state=int(random.integers(2**31)))
    return np.asarray(reduction.fit_transform(maps))


def _divided(features: Singles | Floats, count: int, seed: int) -> Ints:
    """Each voxel's part by k-means, from 1 for the largest."""
    if len(np.unique(features, axis=0)) < count:
        raise Error(f"the region's voxels are reported by too few different studies for {count} parts")
    found = KMeans(count, n_init=_STARTS, random_state=seed % 2**32).fit_predict(features)
    return np.asarray(np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found] + 1)


def _measures(
    whole: Singles, halves: list[list[Singles]], xyz: Floats, own: Ints, seed: int
) -> dict[str, Any]:
    count, some = int(own.max()), slice(None, None, 1 + len(own) // _SILHOUETTE_VOXELS)
    agreements = [adjusted_rand_score(*(_divided(half, count, seed) for half in pair)) for pair in halves]
    return {
        "parts": count,
        "silhouette": float(silhouette_score(whole[some], own[some])),
        "agreement_of_halves": float(np.mean(agreements)),
        "agreement_with_position": float(adjusted_rand_score(own, _divided(xyz, count, seed))),
        "smallest_part_voxels": int(np.count_nonzero(own == count)),
    }


def _decodings(db: Any, grid: Grid, voxels: Ints, labels: Ints) -> list[pa.Table]:
    """For each part, the terms and topics that its studies have more often than those of the other parts."""
    tables = []
    for part, source in product(range(1, labels.max() + 1), decodable_together(db)):
        own, others = (
            np.isin(np.arange(len(grid.coordinates())), voxels[side])
            for side in (labels == part, labels != part)
        )
        try:
            with warnings.catch_warnings(
                action="ignore", category=ProbdbWarning
            ):  # of parts with few studies
                table = db.decode(mask=grid.image(own), versus=grid.image(others), source=source).head(None)
        except Error as error:
            if not error.message.startswith("no study has"):
                raise
            continue
        table = table.slice(0, int(np.count_nonzero(table["z_score"].to_numpy() > 0)))
        for place, (column, value) in enumerate({"parts": labels.max(), "part": part}.items()):
            table = table.add_column(place, column, from_numpy(np.full(len(table), value)))
        tables.append(table)
    return tables
