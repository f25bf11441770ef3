"""Random spatial programs on small synthetic databases, and the comparison of their two plans.

Run as a script with two numbers, it checks that range of seeds.
"""

import math
import sys
import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from probdb.answering.answer import answer
from probdb.api.database import Database
from probdb.arrays import arrow
from probdb.compilation import Question, checked_program, planned
from probdb.data_loaders.atlases.atlas import NETWORK_REGIONS, REGION_VOXELS, REGIONS, Atlas
from probdb.data_loaders.corpus import STUDIES, TOPIC_LOADINGS, TOPICS, Corpus, peaks_table
from probdb.loading.atlas import add_atlas
from probdb.loading.corpus import store_corpus
from probdb.plan.costs import makes_pairs
from probdb.store import Store
from probdb.voxels.geometry.grid import Grid
from tests.planner.targets import TARGETS

DIFFERENCES = ("prob_otherwise", "dispersion")  # of sums, which may cancel
STEPS = [(2, 2, 2), (3, 3, 3), (1, 2, 3), (2, 2, 2), (2.3, 1.1, 0.9)]


@cache
def database(number):
    rng = np.random.default_rng(number)
    shape, steps = rng.integers(4, 8, 3), np.array(STEPS[number % len(STEPS)], float)
    signs = rng.choice([-1, 1], 3)
    matrix = np.column_stack([np.diag(steps * signs), -signs * steps * (shape // 2)])
    mask = rng.random(shape) < 0.85
    store = Store.memory(Grid(tuple(map(tuple, matrix.tolist())), tuple(shape.tolist()), lambda: mask))
    store_corpus(store, _corpus(rng, steps * shape), name="synthetic")
    with store.commit() as change:
        add_atlas(change, _atlas(rng, store.snapshot().grid))
    return Database(store)


def _corpus(rng, size):
    names = [f"synthetic-{number}" for number in range(14)]
    owners = rng.choice(names[1:], 40).tolist()  # The first study has no peak.
    points = rng.uniform(-0.7, 0.7, (40, 3)) * size
    points[:20] = points[:20].round()
    points[-1] *= 50
    points[1], owners[1] = points[0], owners[0]  # Sources repeat peaks.
    loadings = [
        {"model": "lda", "topic": topic, "study": name, "prob": rng.choice([1, 1e-12, *rng.random(6)])}
        for topic in "abc"
        for name in names
        if rng.random() < 0.7
    ]
    years, subjects = rng.integers(1998, 2012, 14).tolist(), rng.integers(5, 40, 14).tolist()
    return Corpus(
        studies=arrow.table(STUDIES, {"study": names, "year": [*years[1:], None], "subjects": subjects}),
        peaks=peaks_table(
            points.T, np.zeros(40, int), study=owners, analysis=rng.choice(["1", "2"], 40).tolist()
        ),
        topics=arrow.table(TOPICS, {"model": ["lda"] * 3, "topic": list("abc")}),
        topic_loadings=pa.Table.from_pylist(loadings, TOPIC_LOADINGS),
    )


def _atlas(rng, grid):
    rows = [
        dict(zip(REGION_VOXELS.names, ("soft", f"r{region}", *voxel, weight, not place), strict=True))
        for voxel in grid.coordinates().tolist()
        for place, region in enumerate(rng.permutation(4)[: rng.integers(3)])
        for weight in [1.0 if rng.random() < 0.02 else rng.random() / 4]
    ]
    regions = [{"atlas": "soft", "region": f"r{label}", "label": label + 1} for label in range(4)]
    tables = (regions, REGIONS), (rows, REGION_VOXELS), ([], NETWORK_REGIONS)
    return Atlas("soft", *(pa.Table.from_pylist(*table) for table in tables))


HELPERS = """
Cell(x, y, z) :- Voxel(x, y, z)
Focus(s, a, b, c) :- PeakReported(a, b, c, s)
Size(s, n) :- studies(study: s, subjects: n)
Year(s, yr) :- studies(study: s, year: yr)
Era(s, g) :- Size(s, n) & g == divide(n, 21)
Seed('origin', 0, 0, 0)  Seed('aside', 2.5, -2, 3)
AtSeed(e, s) :- Seed(e, a, b, c) & Peak(i, j, k, s) & EUCLIDEAN(a, b, c, i, j, k) < 6
Grey(x, y, z, max(w)) :- RegionWeight(_, x, y, z, w)
Soft(r, x, y, z) :: w :- RegionWeight(r, x, y, z, w)
Real(a, b, c, s) :: 1 - 1 / n :- PeakReported(a, b, c, s) & Size(s, n)
Table(s; t) :~: uniform :- peaks(study: s, analysis: t)
BySize(s) :~: n / 600 :- Size(s, n)
"""
GIVEN = [
    "TopicAssociation('a', s)",
    "TopicAssociation('a', s) & ~TopicAssociation('b', s)",
    "(TopicAssociation('b', s) | AtSeed('aside', s))",
    "Year(s, yr) & yr > 2002",
    "AtSeed('origin', s)",
]
PROFILES = ["exp(-(d / $sigma) ** 2 / 2)", "1 / (2 + d)", "exp(-d * n / 40) / 2", "floor(d / 2.25) / 4"]


@dataclass
class Writer:
    rng: np.random.Generator

    def one(self, *options):
        return options[self.rng.integers(len(options))]

    def question(self, rules):
        text = "\n".join([f".use(radius = {self.one(3, 4, 5.5)})", *rules])
        params = {"r": self.one(4, 4.5, 2), "sigma": self.one(2, 2.6)}
        return Question(text + HELPERS, {name: value for name, value in params.items() if f"${name}" in text})

    def sphere(self, *, named=False, voxel=True):
        """Conjuncts that put (x, y, z) near the peak (a, b, c) of study s, which has n subjects."""
        parts = [self.one("PeakReported(a, b, c, s)", "Focus(s, a, b, c)", "Peak(a, b, c, s)")]
        parts += [self.one("Voxel(x, y, z)", "Cell(x, y, z)")] * voxel
        distance = self.one("EUCLIDEAN(x, y, z, a, b, c)", "EUCLIDEAN(a, b, c, x, y, z)")
        if named or self.one(0, 1):
            parts, distance = [*parts, f"d == {distance}"], "d"
        radius = self.one("4", "6", "3.5", "$r", "2 * $sigma", "sqrt(20)", "2 + 10 / sqrt(n)")
        test = self.one("{} < {}", "{} <= {}", "{1} > {0}", "{1} >= {0}")
        parts += [test.format(distance, radius), *["Size(s, n)"] * ("(n)" in radius or named)]
        return " & ".join(self.rng.permutation(parts))

    def sure(self, name):
        return self.one(
            f"{name}(x, y, z, s) :- VoxelReported(x, y, z, s)",
            f"{name}(x, y, z, s) :- {self.sphere()}",
            f"{name}(x, y, z, s) :- {self.sphere()}",
            f"{name}(x, y, z, s) :- {self.sphere()} & a < 1",
            f"{name}(x, y, z, s) :- {self.sphere()} & z >= 0",
            f"{name}(x, y, z, s) :- {self.sphere(named=True)} & d > 2.05",
            f"{name}(x, y, z, s) :- Voxel(x, y, z) & Study(s)"
            f" & ~exists(a, b, c, d, n; {self.sphere(voxel=False)})",
            f"{self.valued(name + 'Value')}\n{name}(x, y, z, s) :- {name}Value(x, y, z, s, m) & m > 0.21",
        )

    def valued(self, name):
        value = self.one("max({})", "max({})", "min({})", "min(d) / 20", "max({} - 0.3) ** 2")
        sphere = self.sphere(named=True)
        return f"{name}(x, y, z, s, {value.format(self.one(*PROFILES))}) :- {sphere}"

    def random(self, name):
        head, sphere, profile = f"{name}(x, y, z, s)", self.sphere(named=True), self.one(*PROFILES)
        return self.one(
            f"{head} :: max({profile}) :- {sphere}",
            f"{head} :: prob_or({profile}) :- {sphere}",
            f"{head} :: {self.one('max', 'min')}({profile}) :- {sphere} & d > 1.05",
            f"{head} :: 1 / (1 + sum(d)) :- {sphere}"
            if self.rng.random() < 0.2
            else f"{head} :: 0.7 :- {sphere}",
            f"{head} :: 1 / sqrt(n) :- VoxelReported(x, y, z, s) & Size(s, n)",
            f"{head} :: {self.one(0.6, '1 / n')} :- {sphere} & TopicAssociation('c', s)",
            f"{head} :: g :- VoxelReported(x, y, z, s) & Grey(x, y, z, g)",
            f"{head} :- Real(a, b, c, s) & Voxel(x, y, z) & EUCLIDEAN(x, y, z, a, b, c) < $r",
            f"{name}Hit(x, y, z, a, b, c, s) :: {profile} :- {sphere}\n"
            f"{head} :- {name}Hit(x, y, z, _, _, _, s)",
            f"{self.valued(name + 'Value')}\n{head} :: m / (1 + m) :- {name}Value(x, y, z, s, m)",
            f"{name}In(x, y, z, s, t) :- peaks(study: s, analysis: t, x: a, y: b, z: c) & Voxel(x, y, z)"
            f" & EUCLIDEAN(x, y, z, a, b, c) < $r\n{head} :- {name}In(x, y, z, s, t) & Table(s, t)",
        )

    def event(self):
        return self.one(
            *["Near(x, y, z, s)"] * 5,
            "Voxel(x, y, z) & Study(s) & ~Near(x, y, z, s)",
            "Near(x, y, z, s) & Other(x, y, z, s)",
            "Near(x, y, z, s) & ~Other(x, y, z, s)",
            "(Near(x, y, z, s) | Other(x, y, z, s))",
            "Near(x, y, z, s) & Near(-x, y, z, s)",
            "Near(x, y, z, s) & ~Near(-x, y, z, s)",
            "Near(x, y, z, s) & Near(0, 0, 0, s)",
            "Near(x, y, z, s) & Seed(_, x, y, z)",
            "Near(x, y, z, s) & RegionVoxel('r1', x, y, z)",
            "Voxel(x, y, z) & (Near(x, y, z, s) | AtSeed('origin', s))",
        )

    def probability(self):
        keys, given = self.one(*(("", given) for given in GIVEN), ("t, ", "TopicAssociation(t, s)"))
        sides = self.one((self.event(), given), (self.event(), given), (given, self.event()))
        measure = self.one("PROB", "PROB", "PROB_WITH_ZEROS", "PROB, COUNT_BOTH, PROB_OTHERWISE, DISPERSION")
        choice = "SelectedStudy" if "COUNT" in measure else self.one("SelectedStudy", "BySize")
        strata = ".use(strata = 'Era')\n" * ("COUNT" in measure and self.one(0, 1))
        return self.one(
            *[f"{strata}ans({keys}x, y, z, {measure}) :- {sides[0]} // {sides[1]} & {choice}(s)"] * 6,
            f"ans({keys}x, y, z, PROB) :- Near(x, y, z, s) & {given} & {choice}(s)",
            f"ans({keys}x, y, z, PROB) :- Near(x, y, z, s) & {given}",
            f"Hits(r, s) :- Near(x, y, z, s) & {self.one('RegionVoxel', 'Soft')}(r, x, y, z)\n"
            f"ans({keys}r, PROB) :- Hits(r, s) // {given} & {choice}(s)",
        )

    def aggregate(self):
        totals = [
            "count(s)",
            "count()",
            "sum(n)",
            "mean(n - 20.5)",
            "max(n)",
            "min(n - 20)",
            "prob_or(1 / n)",
        ]
        of_value = ["sum(m)", "mean(m)", "sum(m * n)", "prob_or(m)", "max(m)", "min(m)", "sum(sqrt(m + n))"]
        of_distance = ["count()", "count(s)", "sum(exp(-d))", "min(d)", "mean(d)", "sum(n / (1 + d))"]
        of_voxels = ["count()", "count(x, y, z)", "sum(w)", "mean(w)", "count(s)", "max(w)", "min(w)"]

        def some(options):
            return ", ".join(self.rng.choice(options, self.one(1, 2), replace=False))

        keys = self.one("x, y, z", "x, y, z", "x, y, z, floor(n / 15)", "sign(n - 15), z, y, x")
        regions = self.one("r, s", "r", "s, sign(x)")
        return self.one(
            f"ans({keys}, {some(totals)}) :- {self.event()} & Size(s, n)",
            f"ans({keys}, {some(totals)}) :- Near(x, y, z, s) & Size(s, n)",
            f"ans({keys}, {some(of_value)}) :- Value(x, y, z, s, m) & Size(s, n)"
            + self.one("", " & m > 0.21"),
            f"ans({keys}, {some(of_distance)}) :- {self.sphere(named=True)}",
            f"ans({regions}, {some(of_voxels)}) :- Near(x, y, z, s) & RegionWeight(r, x, y, z, w)",
            f"ans(s, m) :- Value({self.one('0, 0, 0, s, m)', 'x, y, z, s, m) & Seed(_, x, y, z)')}",
            f"ans({regions}, sum(m * w), count()) :- Value(x, y, z, s, m) & RegionWeight(r, x, y, z, w)",
            "ans(x, y, z) :- Voxel(x, y, z) & ~exists(s, n; Near(x, y, z, s) & Size(s, n) & n > 30)",
        )


def question(seed):
    writer = Writer(np.random.default_rng(seed))
    if seed % 2:
        rules = [writer.sure("Near"), writer.sure("Other"), writer.valued("Value"), writer.aggregate()]
    else:
        rules = [writer.one(writer.sure, writer.random)(name) for name in ("Near", "Other")]
        rules.append(writer.probability())
    return writer.question(rules)


def check(seed, target=TARGETS["always"]):
    """Hold the kernels to the SQL plan. Returns whether they answered without making the pairs."""
    return not makes_pairs(compared(question(seed), seed // 7, target)[0])


def compared(asked, number, target=TARGETS["always"]):
    """The plan with kernels and its number of rows, once they are seen to be those of the SQL plan."""
    with database(number % len(STEPS)).session() as session, warnings.catch_warnings(action="ignore"):
        found, expected = (answer(session, asked, each).to_arrow() for each in (target, TARGETS["never"]))
        plan = planned(session, checked_program(session, asked), target)
    assert len(found) == len(expected), (len(found), len(expected))
    for one, other in zip(_sorted_rows(found), _sorted_rows(expected), strict=True):
        assert all(map(_agree, found.column_names, one, other)), (one, other)
    return plan, len(found)


def _sorted_rows(table):
    """Every program has its keys first, so rounding can't change the order."""
    return sorted(zip(*(column.to_pylist() for column in table.columns), strict=True))


def _agree(column, one, other):
    if isinstance(one, float) and isinstance(other, float):
        slack = 1e-9 if column in DIFFERENCES else 0
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=slack) or (
            math.isnan(one) and math.isnan(other)
        )
    return one == other


def shown(seed):
    asked = question(seed)
    lines = asked.text.removesuffix(HELPERS).splitlines()
    used = [
        line for line in lines if line[:4] in ("Near", "Hits", "ans(", ".use") or f"{line[:5]}(" in lines[-1]
    ]
    return "\n".join([*used, str(asked.params)])


if __name__ == "__main__":
    for seed in range(*map(int, sys.argv[1:])):
        try:
            if not check(seed):
                print(f"== {seed} makes the pairs\n{shown(seed)}", flush=True)
        except Exception as error:
            print(f"== {seed} FAILS: {error!r:.200}\n{shown(seed)}", flush=True)
