"""A result with the columns that its permutations add."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from probdb.answering.permutations.family import Family
from probdb.answering.permutations.null import Null
from probdb.answering.permutations.tracing import Trace, traces_of
from probdb.answering.roles import roles_of
from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import group, reals
from probdb.arrays.types import Flags, Floats, Ints
from probdb.engine.arrow_tables import ARROW_TYPES, constant_column
from probdb.engine.runner import Runner
from probdb.engine.session import Session
from probdb.errors import Error
from probdb.logic.formulas import ordered, variables_of
from probdb.logic.program import Program, Rule, asking
from probdb.logic.terms import INT, REAL, TEXT, Const, Var
from probdb.planner.target import Target
from probdb.question import Question
from probdb.render.columns import distinct_names
from probdb.render.roles import Meaning, Role, Roles, with_roles
from probdb.stats.correction import Method, permutation_p
from probdb.stats.resampling import EveryDraw, resample
from probdb.voxels.clusters import label, largest
from probdb.voxels.geometry.mask import Mask, mask_of

_SETTINGS = ("permutations", "correction", "alpha", "seed")
_TIED = 1 - 1e-7  # a permutation that repeats the observed sum must reach it, however the two are rounded
_HIGHEST, _SIZE, _MASS, _PASSING = range(4)  # what is kept of a permutation


class Corrected(NamedTuple):
    table: pa.Table
    roles: dict[str, Meaning]  # of the new columns
    provenance: dict[str, Any]


def correcting(session: Session, program: Program, question: Question) -> "Correcting | None":
    """None without permutations. The options are checked either way."""
    given = {
        name: value for name in (*_SETTINGS, "cluster_p") if (value := getattr(question, name)) is not None
    }
    if question.is_permuted:
        return Correcting(session, program, given, question.positive_only)
    Method(**dict[str, Any](given, correction="fdr"))
    for name in ("cluster_p", "positive_only"):
        if getattr(question, name):
            hint = "Ask for some with --permutations 1000 (permutations=1000 in Python), or leave it out."
            raise Error(f"{name} has no effect without permutations", hint=hint)
    return None


class Correcting:
    """What to compute. It is made before the result is, so that a refusal comes at once.

    `given` has the options of a `Method` that the user set. The others depend on what is tested.
    """

    def __init__(
        self, session: Session, program: Program, given: dict[str, Any], positive_only: bool
    ) -> None:
        self._session, self._program, self._traces = session, program, traces_of(program)
        self._axes = {trace.rule: _axes(session, program, trace.rule) for trace in self._traces}
        self._is_map, self._positive_only = all(self._axes.values()), positive_only
        usual: dict[str, Any] = {} if self._is_map else {"correction": "voxel"}
        self._method = method = Method(**usual | given)
        if not self._is_map and (method.by_cluster or "cluster_p" in given):
            raise program.relations[program.result].span.error(
                "clusters need a map, and this test has no x, y and z",
                "Leave out --correction and --cluster-p. Each row then gets a corrected p-value of its own.",
            )
        # A map's clusters form at a one-sided level. A table's rows are only counted, at the usual level.
        self._tail = method.cluster_p if self._is_map else method.alpha / 2
        self._threshold = max(0.0, -NormalDist().inv_cdf(self._tail))

    def extend(self, result: pa.Table, target: Target, runner: Runner) -> Corrected:
        """All rules behind the result are one family: a permutation's maximum is taken over all of them."""
        families = [Family(self._session, self._program, rule, target, runner) for rule in self._axes]
        families = [family for family in families if len(family.z)]
        mask, method = mask_of(runner.snapshot.grid), self._method
        maps = [_Maps(family, self._axes[family.rule], mask) if self._is_map else None for family in families]
        kept = np.zeros((method.permutations, 4))
        for family, own in zip(families, maps, strict=True):
            found = self._permuted(family, own, runner)
            kept = np.column_stack([np.maximum(kept, found)[:, :_PASSING], (kept + found)[:, _PASSING]])

        columns = {"p_fwe": np.ones(len(result))}
        if self._is_map:
            columns |= {"cluster": np.zeros(len(result), np.int64), "cluster_p_fwe": np.ones(len(result))}
        tests_of_rows, first, passing = np.full(len(result), -1), 0, 0
        for family, own in zip(families, maps, strict=True):
            z = np.maximum(family.z, 0) if self._positive_only else family.z
            tests = np.flatnonzero(np.abs(z) > self._threshold)
            passing += len(tests)
            p = permutation_p(np.abs(z) * _TIED, kept[:, _HIGHEST])
            values = [p, *(own.clusters(tests, z[tests], kept, method) if own else ())]
            for rows, numbers in self._matches(family, result):
                if ((tests_of_rows[rows] >= 0) & (tests_of_rows[rows] != first + numbers)).any():
                    raise self._program.relations[self._program.result].span.error(
                        f"two tests give {self._program.result} rows with the same keys",
                        "Give each rule a constant of its own in the head, such as a name.",
                    )
                tests_of_rows[rows] = first + numbers
                for column, of_tests in zip(columns.values(), values, strict=True):
                    column[rows] = of_tests[numbers]
            first += len(z)

        names = distinct_names([*result.column_names, *columns])[result.num_columns :]
        for name, column in zip(names, columns.values(), strict=True):
            result = result.append_column(name, from_numpy(column))
        roles = {name: Meaning(Role.TEST, measure) for name, measure in zip(names, columns, strict=True)}
        recorded = (*_SETTINGS, "cluster_p") if self._is_map else _SETTINGS
        record = {name: getattr(method, name) for name in recorded} | {"positive_only": self._positive_only}
        return Corrected(result, roles, record | {"chance": self._chance(passing, kept[:, _PASSING])})

    def _permuted(self, family: Family, maps: "_Maps | None", runner: Runner) -> Floats:
        null = Null(
            family, self._method.permutations, self._method.seed, self._threshold, self._positive_only
        )

        def statistic(block: Ints) -> Floats:
            found = null(block)
            clusters = [maps.largest(each.tests, each.z) if maps else (0, 0) for each in found]
            return np.column_stack(
                [[each.highest for each in found], clusters, [len(each.z) for each in found]]
            )

        kept, size = EveryDraw(), null.block(2 * self._tail)
        resample(
            "Permutations", null.scheme, statistic, kept, block=size, threaded=False, deadline=runner.deadline
        )
        return kept.values

    def _matches(self, family: Family, result: pa.Table) -> list[tuple[Ints, Ints]]:
        """For each way from the family to the result: the rows that it gives, and the test of each."""
        matches = []
        for trace in (trace for trace in self._traces if trace.rule == family.rule):
            keys = [_column(trace, variable, result) for variable in family.variables]
            numbers = family.tests.find(keys, len(result))
            rows = np.flatnonzero((numbers < family.tests.count) & _has_constants(trace, result))
            matches.append((rows, numbers[rows]))
        return matches

    def _chance(self, observed: int, permuted: Floats) -> str:
        median, high = (int(np.quantile(permuted, share, method="higher")) for share in (0.5, 0.95))
        score = "z" if self._positive_only else "|z|"
        is_one_sided = self._is_map or self._positive_only
        level = f"one-sided p < {self._tail:g}" if is_one_sided else f"p < {2 * self._tail:g}"
        tests, rows = "test has" if observed == 1 else "tests have", "row" if median == 1 else "rows"
        return (
            f"{observed:,} {tests} {score} > {self._threshold:.2f} ({level}, uncorrected); "
            f"permuted conditions give {median:,} such {rows} at the median, and {high:,} in 1 of 20."
        )


class _Maps:
    """Lays a family's maps, and their two signs, one after another in a flat volume, where none touch."""

    def __init__(self, family: Family, axes: list[int], mask: Mask) -> None:
        columns = [pa.chunked_array([each]) for each in family.tests.columns(np.arange(len(family.z)))]
        xyz = np.stack([reals(columns[axis]) for axis in axes])
        self._inside = inside = mask.grid.contains(xyz.T)
        self._maps = group([each for at, each in enumerate(columns) if at not in axes], len(inside))[1]
        self._volume, self._strides = len(mask.box.inside), mask.box.strides
        self._positions = 2 * self._volume * self._maps
        self._positions[inside] += mask.box.positions[mask.numbers_at(xyz[:, inside])]

    def largest(self, tests: Ints, z: Floats) -> tuple[float, float]:
        """The largest size and the largest mass of any cluster of these tests."""
        _, positions, heights = self._in_order(tests, z)
        return largest(positions, heights, self._strides)

    def clusters(self, tests: Ints, z: Floats, kept: Floats, method: Method) -> list[Ints | Floats]:
        """For every test, its cluster's number in its map, from the largest down, and its p-value."""
        tests, positions, heights = self._in_order(tests, z)
        labels = label(positions, self._strides)
        sizes, masses = np.bincount(labels), np.bincount(labels, heights)
        peaks, maps = np.zeros(len(sizes)), np.zeros(len(sizes), np.int64)
        np.maximum.at(peaks, labels, heights)
        maps[labels] = self._maps[tests]
        order = np.lexsort((-peaks, -sizes, maps))
        ranks = np.argsort(order) - np.searchsorted(maps[order], maps) + 1
        by_mass = method.correction == "cluster-mass"
        p = permutation_p(masses * _TIED, kept[:, _MASS]) if by_mass else permutation_p(sizes, kept[:, _SIZE])
        numbers, corrected = np.zeros(len(self._maps), np.int64), np.ones(len(self._maps))
        numbers[tests], corrected[tests] = ranks[labels], p[labels]
        return [numbers, corrected]

    def _in_order(self, tests: Ints, z: Floats) -> tuple[Ints, Ints, Floats]:
        """The tests that lie in the mask by their positions, those positions, and the sizes of their z."""
        tests, z = tests[inside := self._inside[tests]], z[inside]
        positions = self._positions[tests] + self._volume * (z < 0)
        order = np.argsort(positions)
        return tests[order], positions[order], np.abs(z[order])


def _axes(session: Session, program: Program, rule: Rule) -> list[int]:
    """The places of x, y and z among the rule's variables, if it has them."""
    variables = ordered(variables_of(rule.head))
    asked = asking(program, rule, variables)
    names = distinct_names(asked.relations[asked.result].columns)
    empty = [pa.nulls(0, ARROW_TYPES[variable.type]) for variable in variables]
    roles = Roles(with_roles(pa.Table.from_arrays(empty, names), roles_of(session, asked)))
    return [names.index(name) for name in roles.coordinates()]


def _column(trace: Trace, variable: Var, result: pa.Table) -> pa.ChunkedArray:
    if variable in trace.columns:
        found = result.column(trace.columns.index(variable))
    else:
        found = constant_column(trace.fixed[variable], len(result))
    return found.cast(ARROW_TYPES[variable.type]) if variable.type in (INT, REAL) else found


def _has_constants(trace: Trace, result: pa.Table) -> Flags:
    """Which rows have the constants that the rules on the way put in their heads."""
    has = np.ones(len(result), bool)
    for constant, column in zip(trace.columns, result.columns, strict=False):
        if isinstance(constant, Const):
            own = constant_column(constant, 1)
            wanted, _ = group([own if constant.type == TEXT else own.cast(column.type)], 1)
            has &= wanted.find([column], len(result)) == 0
    return has
