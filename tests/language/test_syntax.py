import pytest

import probdb
from probdb.errors import LimitError
from probdb.language import prelude_relations
from tests.language.checking import check, result, show

FACTS = "A(1) B(1) C(1) "


def body(text):
    return show(result(f"{FACTS} ans(x) :- {text}").rules[0].body)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A(x) | B(x) & ~C(x)", "(A(x) | B(x) & ~[C(x)])"),
        ("A(x), (B(x) | C(x))", "A(x) & (B(x) | C(x))"),
        ("A(x) ∧ ¬∃(y; B(y), y < x)", "A(x) & ~[exists(y; B(y) & <(y, x))]"),
        ("A(x) & ~x = 2", "A(x) & ~[x == 2]"),
        ("A(x) & x != 2 & x + 1 != 2", "A(x) & ~[x == 2] & !=(+(x, 1), 2)"),
        ("x in (1, -2)", "(x == 1 | x == -2)"),
        ("A(x) & x in(3)", "A(x) & x == 3"),
        ("A(x)&x<-1", "A(x) & <(x, -1)"),
        ("A(x # one\n) & true", "A(x)"),
        ("x == -2 ** 2", "x == negate(**(2.0, 2.0))"),
        ("x == (-2) ** 2 ** -1", "x == **(-2.0, **(2.0, -1.0))"),
        ("x == 9-2-1 * +3", "x == -(-(9, 2), *(1, 3))"),
    ],
)
def test_precedence_and_spellings(text, expected):
    assert body(text) == expected


def test_constants():
    text = """ans('it''s % #', "say ""a"" 'b'", '', -9223372036854775808, 007, 1e3, 2.5E-1, true, 'é\\')"""
    expected = ("it's % #", "say \"a\" 'b'", "", -(2**63), 7, 1000.0, 0.25, True, "é\\")
    for spelling in (text, text.replace("ans(", "ans ( % the slow way\n")):
        values = result(spelling).facts[0][0]
        assert values == expected and list(map(type, values)) == list(map(type, expected))


def test_statements_need_no_separator():
    relation = result(
        "0.5 :: ans(1) ans(2) :: 0.25 0.125::ans(3).ans(4) ans(5) % c\n :: 1 ans(6).0.5 :: ans(7)."
    )
    weights = {values[0]: weight for values, weight in relation.facts}
    assert weights == {1: 0.5, 2: 0.25, 3: 0.125, 4: None, 5: 1.0, 6: None, 7: 0.5}


def test_names_may_start_like_keywords():
    assert result(
        "use(1).use(2) index(1) ans(inner, truest, _x) :- use(inner), index(truest), use(_x)"
    ).columns == (
        "inner",
        "truest",
        "_x",
    )


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
def test_any_line_break_and_a_byte_order_mark(line_break):
    with pytest.raises(probdb.Error) as caught:
        check(line_break.join(["\ufeffA(1) % one", "", "ans(x) :-\u00a0Nope(x)", ""]), file="p.dl")
    error = caught.value
    assert (error.file, error.line, error.column, error.source_line) == (
        "p.dl",
        3,
        11,
        "ans(x) :-\u00a0Nope(x)",
    )


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("A('x)\nB(1)", 1, "never closed"),
        ("A('x)\nB('y')\nC('z)", 1, "closing quote"),
        ("A('x)\nB('y')", 1, "closing quote"),
        ("A(1)\nans(x :- A(x)", 2, "is not closed"),
        ("ans(x) :- A(x) &\n\n", 1, "ends after '&'"),
        ("A(1))", 1, "closes no"),
        ("ans(x) :- A(x) and B(x)", 1, "Write &"),
        ("A(1) ans(x) :- A(x) & not A(x)", 1, "Write ~"),
        ("ans(x) :- A(x); B(x)", 1, "written |"),
        ("A(‘x’)", 1, "straight quotes"),
        ("A(−1)", 1, "minus sign"),
        ("ans(x) <- A(x)", 1, "written :-"),
        ("// a note\nans(1)", 1, "A comment starts"),
        ("SELECT * FROM studies", 1, "looks like SQL"),
        ("questions/first.dl", 1, "name of a file"),
        ("1/3 :: A(1)", 1, "Left of ::"),
        ("$p :: A(1)", 1, "Left of ::"),
        ("-0.5 :: A(1)", 1, "probability"),
        ("ans(x) :- A(x) & 0 < x < 9", 1, "two sides"),
        ("ans(y) :- A(x) & y == x ^ 2", 1, "**"),
        ("Rain.", 1, "Rain()"),
        ("H(a; b; c) :~: 0.5", 1, "second ';'"),
        ("A(1)\nA(1e999)", 2, "too large"),
        ("A(" + "9" * 5000 + ")", 1, "too large"),
        ("A(1)\nA('\0')", 2, "NUL"),
        ("A('\udc80')", 1, "not UTF-8"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_syntax_errors_name_the_cause(text, line, says):
    with pytest.raises(probdb.Error) as caught:
        check(text)
    assert caught.value.line == line and says in str(caught.value)


@pytest.mark.parametrize(
    "deep",
    [
        "(" * 5000 + "A(x)" + ")" * 5000,
        "~" * 5000 + "A(x)",
        "x == " + "1 + " * 5000 + "1",
        "x == " + "- " * 5000 + "y",
    ],
    ids=["parentheses", "negations", "sum", "signs"],
)
def test_nesting_is_limited(deep):
    with pytest.raises(LimitError, match="PROBDB_MAX_NESTING"):
        body(deep)


def test_limits_are_adjustable(monkeypatch):
    assert body("~" * 98 + "A(x) & B(x)") == "A(x) & B(x)"
    monkeypatch.setenv("PROBDB_MAX_NESTING", "100000")
    assert body("~" * 120 + "A(x) & B(x)") == "A(x) & B(x)"
    with pytest.raises(LimitError, match="stack"):
        body("~" * 5000 + "A(x) & B(x)")
    monkeypatch.setenv("PROBDB_MAX_PROGRAM_BYTES", "20")
    with pytest.raises(LimitError, match="20 bytes"):
        check("ans('ééééééééé')")


def test_long_programs_need_no_deep_stack():
    ring = "R0(1) R0(x / 2) :- R1500(x)" + "".join(f" R{i + 1}(x) :- R{i}(x)" for i in range(1500))
    relation = result(ring, relation="R700")
    assert len(relation.cycle) == 1501 and relation.types == ("DOUBLE",)
    path = result("E(1, 2) ans(x0) :- " + " & ".join(f"E(x{i}, x{i + 1})" for i in range(1200)))
    assert len(path.rules[0].body.parts) == 1200


def test_the_prelude_describes_itself_and_checks():
    described = {relation.signature: relation.description for relation in prelude_relations()}
    assert all(described.values()) and described["Study(s)"] == "Every study."
    for relation in prelude_relations():
        assert relation.description.endswith(".")
        assert result("", relation=relation.name).columns == relation.columns
