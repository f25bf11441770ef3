"""Each operator's NumPy and Python forms against SQL, on NULL, NaN and infinities too."""

import itertools

import numpy as np
import pyarrow as pa
import pytest

import probdb
from probdb import evidence
from probdb.engine.arithmetic import Nullable, computed, split
from probdb.engine.execution import Execution
from probdb.logic.terms import ORDERINGS, REAL, Call, const, null
from probdb.plan import scalars
from probdb.plan.nodes import Column, Plan, Select, Source, Values
from probdb.plan.operators import OPERATORS, constant_value, operator_of, runs_on_arrays
from probdb.settings import Limits
from probdb.stats import on_arrays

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
COUNTS = [
    (k, n, m, 900)
    for n in (0, 0.25, 40, 900)
    for m in (0, 3, 450.5, 900)
    for k in (0, 1e-9, n * m / 900, min(n, m))
]
STATISTICS = {
    "lrt": [(k, n, m, total) for k, n, m, total in COUNTS if n + m - total <= k <= min(n, m)],
    "score_z": list(itertools.product([-40, -1.5, 0, 1e-4, 25], [0, 1e-6, 0.5, 900], [-3, 0, 1e-5, 7])),
    "chi2_log10_p": [(w,) for w in (0, 1e-12, 0.3, 4, 60, 1399, 1401, 1e6)],
    "pow": [(10, exponent) for exponent in (0, -1e-9, -3.3, -300, -5000)],
    "log10_bfb": [(log10_p,) for log10_p in (0, -0.43, -0.44, -3, -5000)],
    "log10_jab10": list(itertools.product([0, 0.3, 1e6], [1, 1.5, 900])),
    "evidence_grade": [(sign * size,) for sign in (1, -1) for size in (0, 0.46, 0.47, 1, 1.46, 1.47, 2, 90)],
}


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
    assert tried >= {name for name, each in OPERATORS.items() if each.numpy or each.null == "decides"}
    assert not runs_on_arrays(scalars.real("log1p", A))
    assert not runs_on_arrays(scalars.real("chi2_log10_p", A))  # only SQL checks a user's arguments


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


@pytest.mark.parametrize("name", STATISTICS)
def test_the_functions_of_a_test_agree_with_sql(name):
    arguments = list(np.array(STATISTICS[name], float).T.copy())
    wanted = np.power(*arguments) if name == "pow" else getattr(evidence, name)(*arguments)
    with np.errstate(all="ignore"):
        found = getattr(on_arrays, name)(*arguments)
    if name == "evidence_grade":
        assert [on_arrays.SIGNED_GRADES[grade] for grade in found] == list(wanted)
    else:
        np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)
        assert not np.signbit(found[found == 0]).any()  # a file would show -0.0


def test_python_agrees_with_sql_or_declines(in_sql):
    answered = set()
    for term, column in in_sql.items():
        if term.args in ((A,), (A, B)):
            for row, wanted in zip(TABLE.to_pylist(), column.to_pylist(), strict=True):
                if (value := constant_value(term, list(row.values())[: len(term.args)])) is not None:
                    assert value == wanted, (term, row)
                    answered.add(term.function)
    assert answered >= {*"+-*/", "**", "exp", "precedes"}
