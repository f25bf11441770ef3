"""Where SQL must finish a question about many maps, arrays apply its threshold. All data is synthetic."""

from itertools import product

import pytest

from probdb.answering.answer import answer
from probdb.compilation import Question, checked_program, planned
from probdb.plan.arrays import ArraySelect
from probdb.plan.nodes import tables_in
from probdb.planner.target import Target
from tests.planner.enumeration import enumerated, tiny_database
from tests.planner.lifted.routes import agree, rows_of

MAPS = """
M(t, x, y, z, PROB) :- VoxelReported(x, y, z, s) // TopicAssociation(t, s) & SelectedStudy(s)
Own('a', 0.0, 0.0, 0.0)  Own('a', 16.0, 4.0, 0.0)  Own('b', 4.0, 0.0, 0.0)
"""
RULES = [
    "ans(t, count(x, y, z)) :- M(t, x, y, z, p) & {} & ~Own(t, x, y, z)",
    "ans(t, x, r, p) :- M(t, x, y, z, p) & {} & RegionVoxel(r, x, y, z) & ~Own(t, x, y, z)",
    "ans(t, median(p)) :- M(t, x, y, z, p) & {}",
    "ans(floor(4 * p), count()) :- M(t, x, y, z, p) & {}",
]


@pytest.mark.parametrize(("rule", "threshold"), product(RULES, ["p > 0.2", "2 * p <= 1.5 & x >= -4"]))
def test_the_answer_is_that_of_the_possible_worlds(rule, threshold):
    question, target = Question(MAPS + rule.format(threshold)), Target(eager=True)
    with tiny_database().session() as session:
        expected = enumerated(program := checked_program(session, question))
        steps = tables_in(planned(session, program, target).result)
        assert any(isinstance(step, ArraySelect) for step in steps)
        assert expected and agree(rows_of(answer(session, question, target).to_arrow()), expected)
