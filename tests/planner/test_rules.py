"""Each rule's before and after. The data is synthetic.

`plans/FOLDER/RULE.txt` starts with a program for which the rule fires. Its plans without and with the rule
follow, less the paragraphs that they share. `golden.py` keeps them up to date.
"""

import inspect
import re
from dataclasses import replace
from pathlib import Path

import pytest

import probdb
from probdb.answering.answer import answer
from probdb.compilation import Question, checked_program, planned
from probdb.planner import pipeline
from probdb.planner.context import Rewrite
from probdb.planner.rules import RULE_NAMES, RULES
from probdb.planner.target import Needs, Target
from tests.planner.enumeration import enumerated, tiny_database
from tests.planner.golden import check_golden
from tests.planner.lifted.routes import agree, rows_of
from tests.planner.spatial.spatial_programs import database

pytestmark = pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")

EXAMPLES = {file.stem: file for file in (Path(__file__).parent / "plans").glob("*/*.txt")}
MANUAL = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
BEFORE, AFTER = "\n==== Before ====\n", "\n\n==== After ====\n"


def test_each_rule_has_a_name_of_its_own_and_an_example():
    assert sorted(EXAMPLES) == sorted(RULE_NAMES)
    assert [rule.name for rule in RULES if not re.search(r"Before: (.|\n)*After: ", rule.apply.__doc__)] == []


def test_every_rule_that_can_decline_gives_a_reason():
    """These three take every subject of their kind. A part that `lift` leaves to lineage says why itself."""
    silent = [rule.name for rule in RULES if "Declined" not in str(inspect.signature(rule.apply))]
    assert silent == ["mark_estimates", "lift", "keep_inner_sums"]


@pytest.mark.parametrize(
    ("program", "rule", "reason"),
    [
        ("R(1, 2)  R(x, y) :- R(x, z) & R(y, z)  ans(x) :- R(x, _)", "linearise_closures", "non-linear"),
        ("R(1, 2)  R(x, z) :- R(x, y) & E(y, z)  E(2, 3)  ans(x, y) :- R(x, y)", "magic_sets", "all tuples"),
        (
            "Q(t, PROB, Q_VALUE) :- TopicAssociation(t, s) // Peak(_, _, _, s) & SelectedStudy(s)"
            " ans(q) :- Q('a', _, q)",
            "pushdown_constants",
            "q-value",
        ),
        ("ans(x, y, z, count(s)) :- VoxelReported(x, y, z, s)", "voxel_map", "so few spheres"),
        (
            "ans(t, s) :- TopicLoading(t, s, w) & ~exists(u, v; TopicLoading(u, s, v) & v > w & v < 2 * w)",
            "group_extremes",
            "more than one comparison",
        ),
        (
            "ans(PROB) :- TopicAssociation(a, s) & Peak(x, _, _, s) & TopicAssociation(b, o) & a != b"
            " & TopicAssociation(b, s) & s != o",
            "at_least_k",
            "compared values",
        ),
        (
            "ans(s) :- Peak(x, y, z, s) & Peak(a, b, c, o) & o != s & EUCLIDEAN(x, y, z, a, b, c) < 4",
            "spatial_semi_join",
            "few pairs",
        ),
        ("ans(s) :- TopicLoading(_, s, v) & TopicLoading(_, o, w) & w > v", "exceeds_extreme", "few pairs"),
        ("ans(s) :- VoxelReported(x, y, z, s)", "exists_to_count", "no kernel"),
    ],
)
def test_a_rule_says_why_it_declined(program, rule, reason):
    assert re.search(f"{rule}, in ans: declined, as .*{reason}", database(0).explain(program))


def example(rule):
    """The rule's program, and the targets with the rule, without it, and with no rule at all."""
    text = EXAMPLES[rule.name].read_text(encoding="utf-8").partition(BEFORE)[0]
    is_resampled = rule.needs is Needs.RESAMPLING
    on = Target(eager=True, resampled=is_resampled, matrices=not is_resampled)
    on = replace(on, is_kept=lambda *_: False) if rule.needs is Needs.MEMORY else on
    return text, on, *(replace(on, without=frozenset(names)) for names in ([rule.name], RULE_NAMES))


@pytest.mark.parametrize("rule", RULES, ids=RULE_NAMES)
def test_with_and_without_a_rule_the_answer_is_that_of_the_possible_worlds(rule):
    text, on, off, _ = example(rule)
    with tiny_database().session() as session:
        expected = enumerated(program := checked_program(session, Question(text)))
        assert expected and rule.name in planned(session, program, on).rules
        for target in (on, off):
            assert agree(rows_of(answer(session, Question(text), target).to_arrow()), expected)


@pytest.mark.parametrize("rule", RULES, ids=RULE_NAMES)
def test_a_rule_changes_the_plan_and_keeps_the_answer(rule):
    text, on, off, plain = example(rule)
    with database(0).session() as session:
        program = checked_program(session, Question(text))
        before, after = (planned(session, program, target) for target in (off, on))
        expected, *found = (rows_of(answer(session, Question(text), t).to_arrow()) for t in (plain, off, on))
    assert rule.name in after.rules - before.rules
    assert before.result is not after.result
    assert expected and all(agree(rows, expected) for rows in found)
    old, new = before.describe(), after.describe()
    shown = [
        "\n\n".join(part for part in one if part not in other) for one, other in ((old, new), (new, old))
    ]
    check_golden(EXAMPLES[rule.name], text + BEFORE + shown[0] + AFTER + shown[1] + "\n")


def test_the_manual_names_every_rule():
    assert [name for name in RULE_NAMES if f"`{name}`" not in MANUAL] == []


def test_the_manual_quotes_a_real_plan(demo_folder):
    program = re.search(r"```prolog\n(.*?)```", MANUAL, re.DOTALL)[1]
    quoted = "".join(re.findall(r"    ```text\n(.*?)    ```", MANUAL, re.DOTALL)).splitlines()
    printed = probdb.connect(demo_folder).explain(program)
    assert quoted and [line for line in quoted if line.strip() not in printed] == []


def test_the_rule_that_the_manual_adds_works(monkeypatch):
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], names := {})
    monkeypatch.setattr(pipeline, "RULES", (Rewrite(names["GroupBy"], names["extreme_of_a_key"]), *RULES))
    db, program = probdb.connect(), "R(1, 2)  R(1, 3)  ans(k, max(k){}) :- R(k, v)"
    assert "extreme_of_a_key, in ans: The minimum" in db.explain(program.format(""))
    assert rows_of(db.query(program.format("")).to_arrow()) == [(1, 1)]
    assert "declined, as another aggregate" in db.explain(program.format(", sum(v)"))


def test_a_user_can_leave_rules_out(cli):
    program = "0.5 :: A(1)  0.5 :: A(2)  ans(PROB) :- A(x)"
    db = probdb.connect()
    assert "lineage" not in db.explain(program)
    assert "lineage" in cli("explain", ":memory:", "-", "--without-rules", "lift", input=program).stdout
    result = db.query(program, without_rules="lift, magic_sets")
    assert rows_of(result.to_arrow()) == [(0.75,)]
    assert result.provenance["without_rules"] == "lift, magic_sets"
    with pytest.raises(probdb.Error, match="no SQL form"):
        db.explain(program, sql=True, without_rules="lift")
    with pytest.raises(probdb.Error, match=r"no rule 'voxelmap'(.|\n)*voxel_map"):
        db.query(program, without_rules="voxelmap")
