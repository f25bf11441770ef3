"""Shapes that the random programs seldom take: those at which a rule must decline, or takes a rare path.

`rare_shapes.txt` has a program in each paragraph, under its name. The data is synthetic.
"""

from pathlib import Path

import pytest

from probdb.answering.answer import answer
from probdb.compilation import Question
from probdb.errors import Error
from probdb.planner.rules import RULE_NAMES
from probdb.planner.target import Target
from tests.planner.lifted.routes import agree, rows_of
from tests.planner.spatial.spatial_programs import HELPERS, database

pytestmark = pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")

PROGRAMS = Path(__file__).with_name("rare_shapes.txt").read_text(encoding="utf-8").split("\n\n")
# Without subtraction, inclusion-exclusion runs in long decimals.
ALL_RULES = Target(eager=True, subtraction=False)


def rows(text, target):
    with database(0).session() as session:
        return rows_of(answer(session, Question(f"{text}\n{HELPERS}"), target).to_arrow())


@pytest.mark.parametrize("text", PROGRAMS, ids=lambda text: text.partition("\n")[0].removeprefix("% "))
def test_the_rules_keep_the_answer(text):
    kept = {"lift"} if "Voxel" in text else set()  # the lineage of a whole map takes long
    expected = rows(text, Target(without=frozenset(RULE_NAMES) - kept))
    assert expected or "empty" in text
    assert agree(rows(text, ALL_RULES), expected, absolute=1e-13)


@pytest.mark.parametrize(
    ("weight", "voxel", "message"),
    [
        ("exp(-d)", "x, y, z", r"two probabilities: Near\(.*'synthetic-\d+'\) gets both"),
        ("max(1.5 - d / 6)", "0, 0, 0", "between 0 and 1, but this rule gives 1.1666"),
    ],
)
def test_a_kernel_checks_the_probabilities_at_every_voxel(weight, voxel, message):
    text = f"""Near(x, y, z, s) :: {weight} :- Voxel(x, y, z) & PeakReported(a, b, c, s)
            & d == EUCLIDEAN(x, y, z, a, b, c) & d < 6
        ans({voxel}, PROB) :- Near({voxel}, s) & SelectedStudy(s)"""
    with pytest.raises(Error, match=message) as raised:
        rows(text, ALL_RULES)
    assert raised.value.line == 1
