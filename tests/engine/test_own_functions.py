"""Python functions in rules and in SQL."""

import numpy as np
import pytest

import probdb
from probdb.api.remote import RemoteDatabase


@pytest.fixture(scope="module")
def db():
    with probdb.connect() as connection:
        connection.add_function("inverse", lambda v: 1 / v, ["real"], "real")
        yield connection


def rows(result):
    return sorted(tuple(row.values()) for row in result.to_arrow().to_pylist())


@pytest.mark.parametrize("arrays", [False, True])
def test_each_type_goes_in_and_comes_out(db, arrays):
    db.add_function(
        "mixed", lambda n, v, flag: n * v * flag, ["integer", "real", "boolean"], "real", arrays=arrays
    )
    db.add_function("isOdd", lambda n: n % 2 == 1, ["integer"], "boolean", arrays=arrays)
    db.add_function("twice", lambda word: word + word, ["text"], "text", arrays=arrays)
    db.add_function("after", lambda n: n + 1, ["integer"], "integer", arrays=arrays)
    program = (
        "N(1, 'a') N(2, 'b') N(3, 'é') ans(AFTER(n), twice(w), mixed(n, 2, isOdd(n))) :- N(n, w) & isOdd(n)"
    )
    assert rows(db.query(program)) == [(2, "aa", 2.0), (4, "éé", 6.0)]
    table = db.sql("SELECT after(n) AS m FROM (VALUES (NULL), (5), (NULL), (7)) t(n)").to_arrow()
    assert table["m"].to_pylist() == [None, 6, None, 8]
    assert db.sql("SELECT after(NULL) AS m", read_only=True).to_arrow()["m"].to_pylist() == [None]


def test_a_function_gives_weights_steers_a_recursion_and_drops_bindings(db):
    db.add_function("halve", lambda n: None if n % 2 else n // 2, ["integer"], "integer")
    program = "N(12)  N(halve(n)) :- N(n)  ans(n) :: inverse(n) :- N(n)"
    assert rows(db.query(program)) == [(3, 1 / 3), (6, 1 / 6), (12, 1 / 12)]


def test_a_function_can_be_replaced_and_stays_on_its_connection(db):
    for step in (1, 2):
        db.add_function("shift", lambda n, step=step: n + step, ["integer"], "integer")
        assert rows(db.query("ans(shift(1))")) == rows(db.sql("SELECT shift(1)")) == [(1 + step,)]
    with probdb.connect() as other, pytest.raises(probdb.Error, match="unknown function shift"):
        other.query("ans(shift(1))")


def test_an_error_names_the_rule_and_the_arguments(db):
    with pytest.raises(probdb.Error) as caught:
        db.query("V(0.0) V(2.0)\nW(abs(v)) :- V(v)\nans(inverse(v)) :- W(v)")
    assert caught.value.line == 3 and "64 bits" not in caught.value.hint
    assert (
        caught.value.message == "the function inverse(0.0) raised ZeroDivisionError: float division by zero"
    )
    with pytest.raises(probdb.Error, match=r"^line 1, column 1: the function inverse\(0.0\) raised"):
        db.sql("SELECT inverse(0)")
    assert rows(db.query("V(0.0) V(2.0) Kept(2.0) ans(v) :- V(v) & inverse(v) > 0 & Kept(v)")) == [(2.0,)]


@pytest.mark.parametrize(
    ("function", "kind", "arrays"),
    [
        (lambda v: v + 0.5, "integer", False),
        (lambda v: "1", "real", False),
        (lambda v: 1, "text", False),
        (lambda v: 2**70, "integer", False),
        (lambda v: object(), "real", False),
        (np.sum, "real", True),
        (lambda v: v[:1], "real", True),
    ],
)
def test_a_value_of_the_wrong_kind_is_an_error(db, function, kind, arrays):
    db.add_function("wrong", function, ["real"], kind, arrays=arrays)
    db.add_table("V", {"v": [1.0, 2.0]})
    with pytest.raises(probdb.Error, match=f"line 1.*wrong must give one {kind} value for each row"):
        db.query("ans(wrong(v)) :- V(v)")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (("a b", abs, ["real"], "real"), "can't be the name"),
        *(
            ((name, abs, ["real"], "real"), "has a meaning")
            for name in ("exp", "bfb", "mean", "if", "Inverse")
        ),
        (("f", 3, ["real"], "real"), "must be a function"),
        (("f", abs, "real", "real"), "must be a list"),
        (("f", abs, ["float"], "real"), "'float' is no type"),
    ],
)
def test_a_bad_declaration_is_refused(db, arguments, says):
    with pytest.raises(probdb.Error, match=says):
        db.add_function(*arguments)


def test_what_leaves_the_connection_refuses_it(db):
    program = "V(2.0)\nans(w) :- V(v) & w == inverse(v)"
    for attempt in (lambda: db.publish(program, "live", live=True), lambda: db.explain(program, sql=True)):
        with pytest.raises(probdb.Error, match=r"line 2.*can't call inverse"):
            attempt()
    with pytest.raises(probdb.Error, match="does not run Python"):
        RemoteDatabase.add_function(None, "inverse", abs, ["real"], "real")
    db.publish(program, "stored")
    assert rows(db.sql("FROM stored")) == [(0.5,)]
