"""Whole programs give the same answers through the spatial kernels as through SQL alone."""

import warnings

import pytest

from probdb.answering.answer import answer
from probdb.compilation import Question, checked_program, planned
from probdb.errors import Error
from probdb.plan.costs import makes_pairs
from probdb.plan.nodes import VoxelMap, tables_in
from probdb.planner.target import Target
from tests.planner.enumeration import enumerated, tiny_database
from tests.planner.lifted import worlds
from tests.planner.lifted.routes import agree, rows_of
from tests.planner.spatial.spatial_programs import HELPERS, check, compared, database, question, shown
from tests.planner.targets import TARGETS

pytestmark = pytest.mark.long

SPHERE = "PeakReported(a, b, c, s) & Voxel(x, y, z) & d == EUCLIDEAN(x, y, z, a, b, c) & d < 5"
MAP = "ans(x, y, z, PROB) :- Near(x, y, z, s) // TopicAssociation('a', s) & SelectedStudy(s)"
NOWHERE = "ans(PROB) :- Near(100, 0, 0, s) & SelectedStudy(s)"


def run(text, kernels):
    with database(0).session() as session, warnings.catch_warnings(action="ignore"):
        return answer(session, Question(text + HELPERS), TARGETS[kernels]).to_arrow()


@pytest.mark.parametrize("first", range(0, 40, 20))
def test_random_programs(first):
    without_pairs = 0
    for seed in range(first, first + 20):
        try:
            without_pairs += check(seed)
        except Exception as error:
            error.add_note(f"seed {seed}:\n{shown(seed)}")
            raise
    assert without_pairs >= 14  # Some read only a few voxels, for which a join is the plan.


def test_random_programs_against_their_possible_worlds(seeds):
    tried = 0
    for seed in seeds(12):
        with tiny_database().session() as session, warnings.catch_warnings(action="ignore"):
            if "COUNT_BOTH" in (asked := question(seed)).text:  # The worlds give no evidence columns.
                continue
            try:
                expected = enumerated(checked_program(session, asked))
            except worlds.TooLarge:
                continue
            found = rows_of(answer(session, asked, TARGETS["always"]).to_arrow())
        assert agree(found, expected), f"seed {seed}:\n{shown(seed)}"
        tried += bool(expected)
    assert tried >= len(seeds(12)) / 2


def test_random_programs_without_each_of_their_rules(seeds):
    for seed in seeds(4):
        plan, _ = compared(question(seed), seed)
        for rule in sorted(plan.rules - {"lift"}):  # The lineage of a map is too large to count quickly.
            compared(question(seed), seed, Target(eager=True, without=frozenset({rule})))


def test_random_programs_where_sizes_choose_the_plan():
    assert 0 < sum(check(seed, Target(least_volume=3000, few_voxels=50)) for seed in range(100, 116)) < 16


@pytest.mark.parametrize("kernels", ["always", "never"])
@pytest.mark.parametrize(
    ("program", "message"),
    [
        (
            f"Near(x, y, z, s) :: exp(-d) :- {SPHERE}\n{MAP}",
            r"two probabilities: Near\(.*'synthetic-.* gets both",
        ),
        (f"Near(x, y, z, s) :: max(d) :- {SPHERE}\n{MAP}", "a probability must be"),
        (
            f"Near(x, y, z, s) :: max(d) :- {SPHERE}\nans(x, y, z, PROB) :- Near(x, y, z, _)",
            "a probability must be",
        ),
        (f"Near(x, y, z, s) :: n :- VoxelReported(x, y, z, s) & Size(s, n)\n{MAP}", "a probability must be"),
        (f"Near(x, y, z, s) :: max(d / 4.5) :- {SPHERE}\n{NOWHERE}", "a probability must be"),
        (f"Near(x, y, z, s) :: exp(-d) :- {SPHERE}\n{NOWHERE}", "two probabilities"),
        (f"Near(x, y, z, s) :: sum(0.6 + d / 20) :- {SPHERE}\n{NOWHERE}", "a probability must"),
        (
            f"Near(x, y, z, s) :: n :- VoxelReported(x, y, z, s) & Size(s, n)\n{NOWHERE}",
            "a probability must be",
        ),
        ("ans(x, y, z, prob_or(n)) :- VoxelReported(x, y, z, s) & Size(s, n)", "between 0 and 1"),
    ],
)
def test_bad_probabilities_are_refused(program, message, kernels):
    with pytest.raises(Error, match=message):
        run(program, kernels)


@pytest.mark.parametrize(
    ("weight", "is_proved"),
    [
        ("exp(-(d / 4) ** 2 / 2)", True),
        ("1 - d / 5", True),
        ("1 - d / 4.9", False),
        ("abs(d - 2) / 3", False),
    ],
)
def test_seeds_need_no_kernel_where_the_weight_is_plainly_a_probability(weight, is_proved):
    asked = Question(f"Near(x, y, z, s) :: max({weight}) :- {SPHERE}\n{NOWHERE}")
    with database(0).session() as session, warnings.catch_warnings(action="ignore"):
        plan = planned(session, checked_program(session, asked), TARGETS["always"])
    assert any("every voxel" in check.subject for check in plan.checks) != is_proved


def test_arithmetic_on_an_extreme_of_a_sum_is_applied_to_the_sum():
    rules = (
        f"Density(x, y, z, s, sum(exp(-d))) :- {SPHERE}\n"
        "Raised(x, y, z, s, 2 + max(m)) :- Density(x, y, z, s, m)\n"
        "ans(x, y, z, sum(v)) :- Raised(x, y, z, s, v)"
    )
    assert compared(Question(rules), 0)[1]


def test_a_rule_needs_no_aggregate_where_its_balls_agree():
    program = f"Near(x, y, z, s) :: 0.5 + 0 * d :- {SPHERE}\n{MAP}"
    found, expected = (
        run(program, kernels).sort_by([(axis, "ascending") for axis in "xyz"])
        for kernels in ("always", "never")
    )
    assert len(expected) and found["prob"].to_pylist() == pytest.approx(
        expected["prob"].to_pylist(), rel=1e-9
    )


@pytest.mark.parametrize(
    "program",
    [
        f"Near(x, y, z, s) :- {SPHERE} & z >= 0\n"
        "ans(x, y, z, PROB) :- Near(x, y, z, s) & ~Near(-x, y, z, s) & SelectedStudy(s)",
        "ans(r, count(x, y, z)) :- VoxelReported(x, y, z, _) & RegionWeight(r, x, y, z, _)",
        "ans(x, y, z) :- Voxel(x, y, z) & Study(s) & ~VoxelReported(x, y, z, s)",
    ],
)
def test_conditions_on_the_voxel_leave_the_sum_to_the_kernel(program):
    with database(0).session() as session:
        assert not makes_pairs(
            planned(session, checked_program(session, Question(program)), TARGETS["always"])
        )
    found, expected = (run(program, kernels).to_pylist() for kernels in ("always", "never"))
    assert expected and len(found) == len(expected)


@pytest.mark.parametrize("weight", ["max(exp(-d))", "0.8"])
def test_a_map_given_one_of_its_own_voxels_takes_the_kernel(weight):
    seeded = "ans(x, y, z, PROB) :- Near(x, y, z, s) // Near(0, 0, 0, s) & SelectedStudy(s)"
    with database(0).session() as session, warnings.catch_warnings(action="ignore"):
        program = checked_program(session, Question(f"Near(x, y, z, s) :: {weight} :- {SPHERE}\n{seeded}"))
        tables = tables_in(planned(session, program, TARGETS["always"]).result)
    assert any(isinstance(table, VoxelMap) for table in tables)


def test_a_computed_radius_is_known_to_be_the_corpus_at_that_radius():
    asked = Question(f"Near(x, y, z, s) :: max(exp(-d)) :- {SPHERE} * $k / 2\n{MAP}", {"k": 3})
    with database(0).session() as session:
        plan = planned(session, checked_program(session, asked), TARGETS["always"])
    totals = [table for table in tables_in(plan.result) if isinstance(table, VoxelMap)]
    assert [cover.spheres.corpus_radius for total in totals for cover in total.neighbourhoods] == [7.5]
