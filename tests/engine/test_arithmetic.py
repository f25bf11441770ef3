"""Each operator's NumPy and Python forms against SQL, on NULL, NaN and infinities too."""

import itertools

import numpy as np
import pyarrow as pa
import pytest

import probdb
from probdb.engine.arithmetic import Nullable, computed, split
from probdb.engine.execution import Execution
from probdb.logic.terms import ORDERINGS, REAL, Call, const, null
from probdb.plan import scalars
from probdb.plan.nodes import Column, Plan, Select, Source, Values
from probdb.plan.operators import OPERATORS, constant_value, operator_of, runs_on_arrays
from probdb.settings import Limits

NUMBERS = [None, np.nan, -np.inf, -1.5, 0.0, 0.3, 2.0, np.inf]
TABLE = pa.table(list(zip(*itertools.product(NUMBERS, repeat=2), strict=True)), names=["a", "b"])
A, B = Column(0, 0, REAL), Column(0, 1, REAL)
PAIRS = [(A, B), (A, const(0.0)), (const(1.0), B), (null(REAL), B)]

TESTS = [scalars.test(name, *pair) for name in (*ORDERINGS, "precedes", "==", "!=") for pair in PAIRS]
TESTS += [scalars.test(name, TESTS[0], TESTS[9]) for name in ("and", "or")]
TESTS += [scalars.test("not", TESTS[0]), scalars.test("present", A), scalars.test("isnan", A)]
REALS = [
    *(scalars.real(name, *pair) for name in (*"+-*/", "least", "greatest", "coalesce") for pair in PAIRS),
    *(scalars.real(name, A) for name in ("negate", "abs", "exp", "ln", "sqrt")),
    scalars.real("**", A, B),
    *(Call("if", (TESTS[1], B, otherwise), REAL) for otherwise in (A, null(REAL))),
]
IN_DRAWS = [
    scalars.real("score_z", A, B, scalars.real("-", A, B)),
    scalars.real("chi2_log10_p", scalars.real("*", B, B)),
    scalars.real("pow", 10, A),
]


@pytest.fixture(scope="module")
def in_sql():
    terms = (*REALS, *TESTS)
    with (
        probdb.connect() as db,
        db.session() as session,
        Execution(session, Plan(Values((), ()), ()), Limits(), np.inf) as runner,
    ):
        found = runner.fetch(Select((Source(runner.hold(TABLE)),), terms))
    return dict(zip(terms, found.columns, strict=True))


def test_every_operator_with_a_numpy_form_is_tried():
    tried = {term.function for term in (*REALS, *TESTS) if runs_on_arrays(term)}
    tried |= {term.function for term in IN_DRAWS if runs_on_arrays(term, drawn=True)}
    assert not any(map(runs_on_arrays, IN_DRAWS))
    assert tried >= {name for name, each in OPERATORS.items() if each.numpy or each.null == "decides"}
    assert not runs_on_arrays(scalars.real("log1p", A))


def test_numpy_agrees_with_sql(in_sql):
    values = {
        term: Nullable(column.to_numpy(), column.is_valid().to_numpy())
        for term, column in zip((A, B), TABLE.columns, strict=True)
    }
    for term, column in in_sql.items():
        data, known = (np.broadcast_to(part, len(TABLE)) for part in split(computed(term, values)))
        if term in TESTS:
            assert data.tolist() == column.fill_null(False).to_pylist(), term
        else:
            assert known.tolist() == column.is_valid().to_pylist(), term
            rtol = 0 if operator_of(term).same_rounding else 1e-15
            np.testing.assert_allclose(data[known], column.to_numpy()[known], rtol, err_msg=str(term))


@pytest.mark.parametrize("term", IN_DRAWS, ids=lambda term: term.function)
def test_the_functions_of_a_test_agree_with_sql(term):
    a, b = np.array(list(itertools.product([-40, -1.5, 0, 1e-4, 0.3, 25], [0, 1e-6, 0.5, 3, 900]))).T
    with (
        probdb.connect() as db,
        db.session() as session,
        Execution(session, Plan(Values((), ()), ()), Limits(), np.inf) as runner,
    ):
        (wanted,) = runner.fetch(Select((Source(runner.hold(pa.table({"a": a, "b": b}))),), (term,))).columns
    np.testing.assert_allclose(computed(term, {A: a, B: b}), wanted, rtol=1e-9, atol=1e-15)


def test_python_agrees_with_sql_or_declines(in_sql):
    answered = set()
    for term, column in in_sql.items():
        if term.args in ((A,), (A, B)):
            for row, wanted in zip(TABLE.to_pylist(), column.to_pylist(), strict=True):
                if (value := constant_value(term, list(row.values())[: len(term.args)])) is not None:
                    assert value == wanted, (term, row)
                    answered.add(term.function)
    assert answered >= {*"+-*/", "**", "exp", "precedes"}
