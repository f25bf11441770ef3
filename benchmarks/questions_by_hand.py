"""Each program of questions/ in NumPy and SciPy, under its own name: the check, and the yardstick.

A function's arguments after the first are the program's parameters.
"""

import numpy as np
import pandas as pd
from plain_arrays import Array, Arrays, Cells, Frame
from scipy import sparse

SEEDS = {"fusiform": (-42, -56, -16), "amygdala": (22, -2, -18), "motor": (-38, -22, 56)}


def _loading(data: Arrays, topic: str) -> Array:
    return data.loadings[data.topics.get_loc(topic)]


def _chosen(data: Arrays, topic: str) -> Array:
    return np.flatnonzero(_loading(data, topic) > 0.05)


def _names(index: pd.Index) -> list[Array]:
    return [index.to_numpy()]


def _forward(data: Arrays, weights: Array) -> Cells:
    return Cells([data.xyz], [weights @ data.reported / weights.sum()])


def _reporting(data: Arrays, labels: Array, count: int) -> Array:
    """Labels by studies: whether the study has a peak in a voxel with that label, where −1 is none."""
    found = np.zeros((count + 1, len(data.studies)), bool)
    found[labels[data.voxel_numbers(data.peaks)], data.peak_study] = True
    return found[:-1]


def _networks(data: Arrays, scheme: str) -> tuple[pd.Index, Array]:
    listed = data.network_regions[data.network_regions.scheme == scheme]
    codes, names = pd.factorize(listed.network)
    of_region = np.full(len(data.regions) + 1, -1)
    of_region[data.regions.get_indexer(listed.region)] = codes
    return names, _reporting(data, of_region[data.region_of], len(names))


def _uses(data: Arrays) -> sparse.csr_array:
    return (data.term_weights >= 0.001).astype(float)


def terms_given_region(data: Arrays, region: str) -> Cells:
    (given,) = _reporting(data, (data.region_of == data.regions.get_loc(region)) - 1, 1)
    return Cells([_names(data.terms)], [_uses(data) @ given / given.sum()])


def terms_by_network(data: Arrays, scheme: str) -> Cells:
    (names, given), uses = _networks(data, scheme), _uses(data)
    both, size = uses @ given.T, given.sum(axis=1)
    otherwise = (uses.sum(axis=1)[:, None] - both) / (len(data.studies) - size)
    present = np.outer(uses.sum(axis=1), size) > 0
    return Cells([_names(data.terms), _names(names)], [both / size, both, otherwise], present)


def term_contrast_map(data: Arrays, term: str, other_term: str) -> Cells:
    rows = data.term_weights[[data.terms.get_loc(term), data.terms.get_loc(other_term)]] >= 0.001
    first, second = (
        data.reported[studies].mean(axis=0) for studies in np.split(rows.indices, rows.indptr[1:2])
    )
    anywhere = np.zeros(len(data.voxels), bool)
    anywhere[data.reported.indices] = True
    return Cells([data.xyz], [first - second], anywhere)


def region_given_region(data: Arrays) -> Cells:
    reporting = _reporting(data, data.region_of, len(data.regions)).astype(np.float32)
    both = (reporting @ reporting.T).astype(float)
    return Cells([_names(data.regions)] * 2, [both / both.diagonal()])


def region_jaccard(data: Arrays, topic: str) -> Cells:
    reporting = _reporting(data, data.region_of, len(data.regions))[:, _chosen(data, topic)].astype(float)
    both = reporting @ reporting.T
    return Cells([_names(data.regions)] * 2, [both / (both.diagonal()[:, None] + both.diagonal() - both)])


def topic_trends(data: Arrays, scheme: str, network: str) -> Cells:
    names, reporting = _networks(data, scheme)
    years = np.unique(data.years)
    given = (data.years[:, None] == years) & reporting[names.get_loc(network), :, None]
    return Cells([_names(data.topics), [years]], [data.loadings @ given / given.sum(axis=0)])


def topics_at_seeds(data: Arrays) -> Cells:
    given = np.zeros((len(data.studies), len(SEEDS)))
    for column, seed in enumerate(SEEDS.values()):
        close = np.flatnonzero(np.abs(data.exact[:, 0] - seed[0]) <= 8)
        given[data.exact_study[close[np.linalg.norm(data.exact[close] - seed, axis=1) <= 8]], column] = 1
    return Cells([_names(data.topics), [np.array(list(SEEDS))]], [data.loadings @ given / given.sum(axis=0)])


def topic_maps(data: Arrays) -> Cells:
    maps = data.loadings @ data.reported / data.loadings.sum(axis=1, keepdims=True)
    return Cells([_names(data.topics), data.xyz], [maps])


def strongest_topic_map(data: Arrays) -> Cells:
    sums = np.vstack([data.loadings, np.ones(len(data.studies))]) @ data.reported
    return Cells([data.xyz], [sums[:-1].max(axis=0) / sums[-1]])


def bilateral_map(data: Arrays, topic: str) -> Cells:
    weights, images = _loading(data, topic), data.voxel_numbers(data.voxels * [-1, 1, 1])
    sums, marks = np.zeros(len(data.voxels)), np.full(len(data.voxels) + 1, -1)
    for study, voxels in enumerate(np.split(data.reported.indices, data.reported.indptr[1:-1])):
        marks[voxels] = study
        sums[voxels[marks[images[voxels]] == study]] += weights[study]
    return Cells([data.xyz], [sums / weights.sum()])


def fringe_map(data: Arrays, topic: str) -> Cells:
    weights, core = _loading(data, topic), data.near(5, range(len(data.studies)))
    return Cells([data.xyz], [weights @ (data.reported - core) / weights.sum()])


def seed_map(data: Arrays, topic: str) -> Cells:
    studies = np.unique(data.peak_study[np.linalg.norm(data.peaks - SEEDS["fusiform"], axis=1) < 10])
    weights = _loading(data, topic)[studies]
    return Cells([data.xyz], [weights @ data.reported[studies] / weights.sum()])


def topic_given_silence(data: Arrays, topic: str) -> Cells:
    weights = np.stack([_loading(data, topic), np.ones(len(data.studies))])
    both, given = weights.sum(axis=1, keepdims=True) - weights @ data.reported
    return Cells([data.xyz], [both / given])


def unreached_voxels(data: Arrays, topic: str) -> Cells:
    frame = Frame(data, 6)
    reached = np.zeros(frame.size, bool)
    reached[frame.centres[np.isin(frame.centre_study, _chosen(data, topic)), None] + frame.offsets] = True
    return Cells([data.xyz], [], ~reached[frame.mask])


def maps_by_period(data: Arrays) -> Cells:
    periods = np.unique(data.years // 5 * 5)
    return Cells([[periods], data.xyz], [(periods[:, None] == data.years // 5 * 5) @ data.reported])


def recent_map(data: Arrays, topic: str) -> Cells:
    return _forward(data, _loading(data, topic) * (data.years >= 2010))


def first_report_map(data: Arrays) -> Cells:
    first, rows = np.zeros(len(data.voxels)), np.split(data.reported.indices, data.reported.indptr[1:-1])
    for study in np.argsort(-data.years):
        first[rows[study]] = data.years[study]
    return Cells([data.xyz], [np.ones(len(data.studies)) @ data.reported, first])


def size_weighted_map(data: Arrays, topic: str) -> Cells:
    return _forward(data, _loading(data, topic) * np.sqrt(data.sizes))


def reliable_map(data: Arrays, topic: str) -> Cells:
    weights = _loading(data, topic)
    return Cells([data.xyz], [weights * data.sizes / (data.sizes + 10) @ data.reported / weights.sum()])


def one_table_map(data: Arrays, topic: str) -> Cells:
    """Exact peaks lie between voxels, so each has its own distances to the cells round the nearest."""
    weights, frame = _loading(data, topic), Frame(data, 6 + data.step)
    study = np.zeros(data.exact_table.max() + 1, int)
    study[data.exact_table] = data.exact_study
    shares = weights[study] / np.bincount(study)[study]
    order = np.argsort(data.exact_table, kind="stable")
    sums = np.zeros(frame.size)
    for table, rows in enumerate(np.split(order, np.flatnonzero(np.diff(data.exact_table[order])) + 1)):
        sums[frame.cells_within(data.exact[rows], 6)] += shares[table]
    return Cells([data.xyz], [sums[frame.mask] / weights.sum()])


def map_by_region(data: Arrays, topic: str) -> Cells:
    (values,) = _forward(data, _loading(data, topic)).values
    inside = (data.region_of[:-1] >= 0) & (values > 0)
    regions, values, largest = data.region_of[:-1][inside], values[inside], np.zeros(len(data.regions))
    counts, sums = (np.bincount(regions, each, len(largest)) for each in (None, values))
    np.maximum.at(largest, regions, values)
    return Cells([_names(data.regions)], [sums / counts, largest, counts])


def laterality(data: Arrays) -> Cells:
    sides = np.array([-1, 0, 1])
    voxels = data.reported @ (np.sign(data.voxels[:, :1]) == sides)
    return Cells(
        [_names(data.topics), [sides]], [data.loadings @ voxels / data.loadings.sum(axis=1, keepdims=True)]
    )


def region_coverage(data: Arrays) -> Cells:
    covered = data.reported @ data.region_weights.sign()
    studies = np.bincount(covered.indices, minlength=len(data.regions))
    return Cells([_names(data.regions)], [covered.sum(axis=0) / studies, studies])


def soft_regions(data: Arrays) -> Cells:
    logs, voxels = data.region_weights / data.region_weights.max(), data.voxel_numbers(data.peaks)
    logs.data = np.log1p(-logs.data)
    places = data.peak_study[voxels >= 0], voxels[voxels >= 0]
    peaks = sparse.csr_array((np.ones(len(places[0])), places), (len(data.studies), len(data.voxels)))
    both = data.loadings @ -np.expm1((peaks @ logs).toarray())
    return Cells([_names(data.regions), _names(data.topics)], [both.T / data.loadings.sum(axis=1)])


def soft_spheres(data: Arrays, topic: str) -> Cells:
    weights, logs = _loading(data, topic), data.region_weights.copy()
    logs.data = -np.log1p(logs.data)
    touched = -np.expm1((data.reported @ logs).toarray())
    return Cells([_names(data.regions)], [weights @ touched / weights.sum()])


def coarse_map(data: Arrays, topic: str) -> Cells:
    both, given = np.stack([_loading(data, topic), np.ones(len(data.studies))]) @ data.reported
    return Cells([data.xyz], [both / given])


def fine_map(data: Arrays, topic: str) -> Cells:
    studies, frame = _chosen(data, topic), Frame(data, 6)
    counts = np.zeros(frame.size, np.int32)
    for cells in frame.balls(studies):
        counts[cells] += 1  # once, however often a cell is listed
    return Cells([data.xyz], [counts[frame.mask] / len(studies)])


def ale_map(data: Arrays, topic: str) -> Cells:
    studies = _chosen(data, topic)
    sigmas = np.sqrt((5.7**2 + 11.6**2 / data.sizes[studies]) * np.pi / 8)
    frame = Frame(data, 3 * sigmas.max())
    hazards, own = np.zeros(frame.size), np.zeros(frame.size)
    for sigma, cells in zip(sigmas, frame.balls(studies), strict=True):
        inside = frame.distances < 3 * sigma
        kernel = (
            8 * np.exp(-np.square(frame.distances[inside] / sigma) / 2) / (np.sqrt(2 * np.pi) * sigma) ** 3
        )
        flat = cells[:, inside].ravel()
        np.maximum.at(own, flat, np.tile(-np.log1p(-kernel), len(cells)))
        hazards[flat] += own[flat]
        own[flat] = 0
    return Cells([data.xyz], [-np.expm1(-hazards[frame.mask])])


def peak_density(data: Arrays) -> Cells:
    frame = Frame(data, 10)
    peaks, reach = np.bincount(frame.centres, minlength=frame.size).astype(np.int32), frame.offsets.max()
    counts, density = np.zeros(len(frame.mask)), np.zeros(len(frame.mask))
    for distance in np.unique(frame.distances):
        shell = np.zeros(frame.size - 2 * reach, np.int32)
        for offset in frame.offsets[frame.distances == distance]:
            shell += peaks[reach + offset :][: len(shell)]
        counts += (at_voxels := shell[frame.mask - reach])
        density += at_voxels * np.exp(-((distance / 4) ** 2) / 2)
    return Cells([data.xyz], [counts, density])


def shell_map(data: Arrays, topic: str) -> Cells:
    weights, frame = _loading(data, topic), Frame(data, 10)
    frame.offsets, sums = frame.offsets[frame.distances > 5], np.zeros(frame.size)
    for weight, cells in zip(weights, frame.balls(range(len(weights))), strict=True):
        sums[cells] += weight
    return Cells([data.xyz], [sums[frame.mask] / weights.sum()])


def doubtful_peaks_map(data: Arrays, topic: str) -> Cells:
    weights, frame = _loading(data, topic), Frame(data, 10)
    sums, missed = np.zeros(frame.size), np.ones(frame.size)
    for weight, cells in zip(weights, frame.balls(range(len(weights))), strict=True):
        np.multiply.at(missed, flat := cells.ravel(), 0.2)
        sums[flat] += weight * (1 - missed[flat])
        missed[flat] = 1
    return Cells([data.xyz], [sums[frame.mask] / weights.sum()])


def nearest_peak_map(data: Arrays, topic: str) -> Cells:
    frame = Frame(data, 12)
    sums, counts, nearest = np.zeros(frame.size), np.zeros(frame.size), np.full(frame.size, np.inf)
    for cells in frame.balls(_chosen(data, topic)):
        np.minimum.at(nearest, flat := cells.ravel(), np.tile(frame.distances, len(cells)))
        sums[flat] += nearest[flat]
        counts[flat] += 1
        nearest[flat] = np.inf
    return Cells([data.xyz], [(sums / counts)[frame.mask]], counts[frame.mask] > 0)


def gaussian_map(data: Arrays, topic: str) -> Cells:
    weights, frame = _loading(data, topic), Frame(data, 10)
    sums, own, kernel = np.zeros(frame.size), np.zeros(frame.size), np.exp(-np.square(frame.distances) / 32)
    for weight, cells in zip(weights, frame.balls(range(len(weights))), strict=True):
        np.maximum.at(own, flat := cells.ravel(), np.tile(kernel, len(cells)))
        sums[flat] += weight * own[flat]
        own[flat] = 0
    return Cells([data.xyz], [sums[frame.mask] / weights.sum()])


def slice_map(data: Arrays, topic: str) -> Cells:
    (values,), inside = _forward(data, _loading(data, topic)).values, data.voxels[:, 2] == -16
    return Cells([[axis[inside] for axis in data.xyz[:2]]], [values[inside]])


def median_year_map(data: Arrays, topic: str) -> Cells:
    studies = _chosen(data, topic)
    years = np.unique(data.years[studies])
    so_far = ((years[:, None] == data.years[studies]) @ data.reported[studies]).cumsum(axis=0)
    low, high = ((2 * so_far < so_far[-1] + more).sum(axis=0).clip(max=len(years) - 1) for more in (0, 1))
    return Cells([data.xyz], [(years[low] + years[high]) / 2], so_far[-1] > 0)


def foremost_voxel(data: Arrays) -> Cells:
    rows = np.split(data.reported.indices, data.reported.indptr[1:-1])
    foremost = np.array([data.xyz[1][voxels].max(initial=-np.inf) for voxels in rows])
    return Cells([_names(data.studies)], [foremost], foremost > -np.inf)


def bilateral_extent(data: Arrays) -> Cells:
    images, marks = data.voxel_numbers(data.voxels * [-1, 1, 1]), np.full(len(data.voxels) + 1, -1)
    counts = np.zeros(len(data.studies))
    for study, voxels in enumerate(np.split(data.reported.indices, data.reported.indptr[1:-1])):
        marks[voxels] = study
        counts[study] = (marks[images[voxels]] == study).sum()
    return Cells([_names(data.studies)], [counts])


def region_uncovered(data: Arrays, topic: str) -> Cells:
    studies, regions = _chosen(data, topic), data.region_weights.sign()
    left_out = regions.sum(axis=0) - (data.reported[studies] @ regions).toarray()
    return Cells([_names(data.studies[studies]), _names(data.regions)], [left_out])


def topics_without_region(data: Arrays) -> Cells:
    silent = ~_reporting(data, data.region_of, len(data.regions))
    return Cells([_names(data.topics), _names(data.regions)], [data.loadings @ silent.T / silent.sum(axis=1)])


def distance_to_network(data: Arrays, scheme: str, network: str) -> Cells:
    from scipy.spatial import KDTree

    listed = data.network_regions.query("scheme == @scheme and network == @network")
    inside = np.isin(data.region_of[:-1], data.regions.get_indexer(listed.region))
    least = np.full(len(data.studies), np.inf)
    np.minimum.at(least, data.exact_study, KDTree(data.voxels[inside]).query(data.exact)[0])
    return Cells([_names(data.studies)], [least], least < np.inf)
