"""What goes with each cluster: codes of the user's own sheet, and terms and topics of a literature."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

import probdb
from probdb.analyses.ale.inputs.codes import Codes, Value, as_text, columns_of, joined, numbers
from probdb.analyses.ale.methods.ranking import foci_strata
from probdb.analyses.ale.results.tables import Table, table_of
from probdb.analyses.connection import decodable_together
from probdb.arrays.types import Flags, Floats
from probdb.errors import Error, ProbdbWarning
from probdb.progress import progress
from probdb.stats.correction import Method
from probdb.voxels.clusters import Cluster, numbered
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.weighted.activation import Experiment

LEAST_PER_CODE = 5  # experiments with a code, and without it
_MOST_LEVELS = 4  # a column of numbers with more values is a quantity, and no set of codes
_DECODED_PER_KIND = 5
_DECODED_Q = 0.05
_PROGRAM = """
.use(strata = 'Stratum')
Pick(s) :~: uniform :- Stratum(s, _)
ans(cluster, code, PROB) :- Reports(cluster, s) // Coded(code, s) & Pick(s)
"""
_EXPLAINED = ("cluster", "column", "value", "reporting", "others", "z_score", "p", "p_fwe")
_DECODED = ("cluster", "kind", "name", "source", "prob", "prob_otherwise", "z_score", "q_value")


def explained(
    experiments: Sequence[Experiment], codes: Sequence[Codes], reports: Flags, method: Method
) -> Table:
    """A row for each cluster and code. `reports` says, as [cluster, experiment], who has a focus inside.

    `reporting` and `others` are the shares of those who have the code or, for a quantity, its means.
    """
    coded = _coded(codes)
    reports = reports & ~reports.all(axis=1, keepdims=True)
    if not (coded and reports.any()):
        return table_of(_EXPLAINED, [])
    weights = np.array([weight for _, _, weight, _ in coded])
    (clusters, reporters), (kinds, owners) = np.nonzero(reports), np.nonzero(weights)
    with probdb.connect(None) as db:
        db.add_table("Stratum", {"s": np.arange(len(experiments)), "stratum": foci_strata(experiments)})
        db.add_table("Reports", {"cluster": clusters, "s": reporters})
        db.add_table("Coded", {"code": kinds, "s": owners, "p": weights[kinds, owners]}, probability="p")
        answer = db.query(_PROGRAM, evidence=True, permutations=method.permutations, seed=method.seed)
        tests = answer.to_arrow().to_pylist()
    rows = []
    for test in sorted(tests, key=lambda test: (test["cluster"], -abs(test["z_score"]), test["code"])):
        (column, value, _, shown), inside = coded[test["code"]], reports[test["cluster"]]
        means = [_mean(shown[chosen]) for chosen in (inside, ~inside)]
        rows.append(
            (test["cluster"] + 1, column, value, *means, test["z_score"], test["p_value"], test["p_fwe"])
        )
    return table_of(_EXPLAINED, rows)


def decoded(database: Any, clusters: Sequence[Cluster], mask: Mask) -> Table:
    """The terms and the topics that go most with a peak in each cluster, as `probdb decode` finds them."""
    rows = []
    with progress("Decoding clusters", len(clusters)) as advance, warnings.catch_warnings():
        warnings.simplefilter("ignore", ProbdbWarning)  # that nothing was found shows in the table
        for number, cluster in enumerate(clusters, 1):
            image = mask.grid.image(numbered([cluster], mask).astype(np.uint8))
            tests = [
                row for source in decodable_together(database) for row in _tests(database, image, source)
            ]
            found = [row for row in tests if (row["z_score"] or 0) > 0 and row["q_value"] < _DECODED_Q]
            found.sort(key=lambda row: -row["z_score"])
            for kind in ("term", "topic"):
                best = [row for row in found if row["kind"] == kind][:_DECODED_PER_KIND]
                rows += [(number, *(row[name] for name in _DECODED[1:])) for row in best]
            advance(1)
    return table_of(_DECODED, rows)


def _tests(database: Any, image: Any, source: str | None) -> list[dict[str, Any]]:
    try:
        return list(database.decode(mask=image, source=source).to_arrow().to_pylist())
    except Error as error:
        if source is None or not error.message.startswith("no study has"):
            raise
        return []  # none of the studies that this source covers


def _coded(codes: Sequence[Codes]) -> list[tuple[str, str | None, Floats, Floats]]:
    """For each code: its column, its value, and each experiment's weight in the test and in the table.

    A quantity has no value, and weighs an experiment by its rank. A missing one counts as the median.
    """
    coded: list[tuple[str, str | None, Floats, Floats]] = []
    levels: Codes = joined(codes)
    for column in columns_of(codes):
        quantity = np.array(numbers(codes, column), float)
        known = np.sort(quantity[~np.isnan(quantity)])
        if len(np.unique(known)) > _MOST_LEVELS:
            ranks = (np.searchsorted(known, quantity) + np.searchsorted(known, quantity, "right")) / 2
            coded.append((column, None, np.where(np.isnan(quantity), 0.5, ranks / len(known)), quantity))
            continue
        cells: list[Sequence[Value]] = [own.get(column, ()) for own in codes]
        for value in levels[column]:
            has = np.array([value in cell for cell in cells], float)
            if LEAST_PER_CODE <= has.sum() <= sum(map(bool, cells)) - LEAST_PER_CODE:
                coded.append((column, as_text(value), has, has))
    return coded


def _mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
