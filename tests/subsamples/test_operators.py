"""The operators on arrays against the same terms in SQL, on NULL, NaN and infinities too."""

import itertools

import numpy as np
import pyarrow as pa

from probdb.engine.execution import Execution
from probdb.logic.terms import REAL, Call, const, null
from probdb.plan import scalars
from probdb.plan.nodes import Column, Plan, Select, Source, Values
from probdb.settings import Limits
from probdb.subsamples import operators

NUMBERS = [None, np.nan, -np.inf, -1.5, 0.0, 2.0, np.inf]


def test_each_operator_agrees_with_sql(db):
    table = pa.table(list(zip(*itertools.product(NUMBERS, repeat=2), strict=True)), names=["a", "b"])
    a, b = Column(0, 0, REAL), Column(0, 1, REAL)
    pairs = [(a, b), (a, const(0.0)), (const(1.0), b), (null(REAL), b)]
    orderings = ("<", "<=", ">", ">=", "precedes", "!=")
    terms = [
        scalars.real(name, *pair)
        for name in ("+", "-", "*", "/", "least", "greatest", "coalesce")
        for pair in pairs
    ]
    tests = [scalars.test(name, *pair) for name in orderings for pair in pairs]
    tests += [scalars.test(name, tests[0], tests[9]) for name in ("and", "or")] + [
        scalars.test("not", tests[0])
    ]
    terms += [Call("if", (each, const(1.0), const(0.0)), REAL) for each in tests]
    terms += [Call("if", (tests[1], b, otherwise), REAL) for otherwise in (a, null(REAL))]
    assert operators.is_plain(*terms) and not operators.is_plain(scalars.real("ln", a))
    with db.session() as session, Execution(session, Plan(Values((), ()), ()), Limits(), np.inf) as runner:
        wanted = runner.fetch(Select((Source(runner.hold(table)),), tuple(terms)))
    done = {
        term: operators.Value(column.to_numpy(), column.is_valid().to_numpy())
        for term, column in zip((a, b), table.columns, strict=True)
    }
    for term, column in zip(terms, wanted.columns, strict=True):
        data, known = (np.broadcast_to(part, len(table)) for part in operators.computed(term, done))
        assert known.tolist() == column.is_valid().to_pylist(), term
        np.testing.assert_array_equal(data[known], column.to_numpy()[known], str(term))
