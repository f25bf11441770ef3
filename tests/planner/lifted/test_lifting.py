"""Safe queries get safe plans, hard ones get lineage, and both are right."""

import re
from fractions import Fraction
from itertools import product
from random import Random

import pytest

from tests.planner.lifted import dichotomy, routes, worlds
from tests.planner.lifted.syntax import And, Atom, Program, Relation, Rule, Var, text_of


def _h(k):
    """The queries whose union is H_k."""
    return ["R(x) S1(x,y)", *(f"S{i}(x,y) S{i + 1}(x,y)" for i in range(1, k)), f"S{k}(x,y) T(y)"]


def _all(*queries):
    """A conjunction of queries, with their variables kept apart."""
    return " ".join(re.sub("[xy]", rf"\g<0>{place}", query) for place, query in enumerate(queries))


H30, H31, H32, H33 = _h(3)

SAFE = {
    "Q_J": [_all("R(x) S(x,y)", "T(x) S(x,y)")],
    "Q_U": ["R(x) S(x,y)", "T(x) S(x,y)"],
    "Q_V": ["R(x) S(x,y)", "S(x,y) T(y)", "R(x) T(y)"],
    "Q_W": [_all(H30, H31), _all(H30, H33), _all(H32, H33)],
    "Q_9": [_all(H30, H33), _all(H31, H33), _all(H32, H33), _all(H30, H31, H32)],
    "ranking": ["S(x,y) S(y,x)"],
    "ranking in a union": ["S(x,y) S(y,x) U(x,y)", "S(x,x) R(x)", "U(y,x) S(x,y)"],
    "ranking three columns": ["W(x,y,z) W(y,z,x) W(z,x,y)"],
    "shattering": ["S(1,x) S(x,2)"],
    "shattering a union": ["R(y) S(1,u)", "R(1) R(x) S(y,x) U(1,x)", "S(x,x) S(y,x) U(x,2)"],
    "a smaller core": ["R(x) S(x,y) S(u,y) T(y) R(u) S(u,u) T(u)"],
    "an absorbed hard query": ["R(x) S(x,y) T(y)", "R(x) S(x,y)"],
    "a head variable in every atom": [_all("R(x) W(h,x,y)", "T(x) W(h,x,y)")],
    "head variables that may be equal": ["S(h,x) S(x,k)"],
    "a triangle through the head": ["S(h,k) S(k,x) S(x,h)"],
    "a head variable that unties": ["R(h) S(h,y) T(y)"],
    "Q_V for each head value": ["U(h,x) W(h,x,y)", "W(h,x,y) S(h,y)", "U(h,x) S(h,y)"],
}
HARD = {
    "H_0": (["R(x) S(x,y) T(y)"], "R(x) has x without y, T(y) has y without x, and S(x, y) ties"),
    "H_1": (_h(1), "(x, y) gives R(x), S1(x, y), T(y)"),
    "H_2": (_h(2), "(x, y) gives R(x), S1(x, y), S2(x, y), T(y)"),
    "H_3": (_h(3), "(x, y) gives R(x), S1(x, y), S2(x, y), S3(x, y), T(y)"),
    "a path": (["S(x,y) S(y,z)"], ") can be the same coin"),
    "H_0 for each head value": (["U(h,x) S(x,y) T(y)"], "U(h, x) has x without y"),
    "Q_W without its cancellation": ([_all(H30, H31), _all(H32, H33)], "S2(x"),
}


def _program(queries, random):
    """The union over a random database. The variables h and k are its head."""
    bodies = [
        [
            Atom(name, tuple(int(arg) if arg.isdigit() else Var(arg) for arg in args.split(",")))
            for name, args in re.findall(r"(\w+)\((.*?)\)", query)
        ]
        for query in queries
    ]
    arities = {atom.name: len(atom.args) for body in bodies for atom in body}
    relations = {}
    for name, arity in arities.items():
        rows = list(product([1, 2, 3] if len(arities) == 1 and arity < 3 else [1, 2], repeat=arity))
        rows = random.sample(rows, min(len(rows), max(4, worlds.BITS // len(arities))))
        facts = tuple(Rule(row, weight=random.randint(1, 19) / 20) for row in rows)
        relations[name] = Relation(name, (), facts, True)
    head = tuple(Var(name) for name in "hk" if any(Var(name) in atom.args for atom in bodies[0]))
    rules = tuple(Rule(head, And(tuple(body))) for body in bodies)
    return Program(relations | {"ans": Relation("ans", (), rules, True)})


def _text_if_right(db, queries, route=routes.by_plan):
    program = _program(queries, Random(1))
    text, expected = text_of(program, Random(1)), worlds.answer(program)
    assert expected and routes.agree(routes.outcome(route, db, text, {}), expected)
    return text


@pytest.mark.parametrize("name", SAFE)
def test_a_safe_query_has_a_safe_plan(db, name):
    assert "lineage" not in db.explain(_text_if_right(db, SAFE[name]))


@pytest.mark.parametrize("name", ["Q_9", "Q_V for each head value"])
def test_long_decimals_give_the_same_answer(db, name):
    assert "inclusion–exclusion" in db.explain(_text_if_right(db, SAFE[name], routes.by_long_decimals))


@pytest.mark.parametrize("name", HARD)
def test_a_hard_query_is_counted_and_explained(db, name):
    queries, reason = HARD[name]
    explanation = db.explain(_text_if_right(db, queries))
    assert "lineage" in explanation
    assert reason in explanation.partition("no safe plan, as")[2]


def test_safe_plans_follow_the_dichotomy(db, seeds):
    verdicts = {}
    for seed in seeds(60):
        union = dichotomy.random_union(Random(seed))
        if (is_safe := dichotomy.is_safe(union)) is not None:
            text = dichotomy.facts_for(union) + dichotomy.rules_of(union)
            verdicts[text] = is_safe, "lineage" not in db.explain(text)
    assert [text for text, (is_safe, is_lifted) in verdicts.items() if is_safe != is_lifted] == []
    assert len(set(verdicts.values())) == 2


@pytest.mark.parametrize(("p", "size"), [(1e-20, 1), (1e-20, 2000), (1e-4, 2000)])
def test_terms_that_cancel_leave_the_right_answer(db, p, size):
    for name in "RT":
        db.add_table(name, [(x, p) for x in range(size)], "p", columns=["x", "p"])
    db.add_table("S", [(x, y, 0.5) for x in range(size) for y in (1, 2)], "p", columns=["x", "y", "p"])
    coin, linked = Fraction(p), Fraction(3, 4)
    no_r, neither = (1 - linked * coin) ** size, (1 - linked * (2 * coin - coin**2)) ** size
    found = routes.outcome(routes.by_plan, db, "ans() :- R(x) & S(x, y) & T(u) & S(u, v)", {})
    assert routes.agree(found, [(float(1 - 2 * no_r + neither),)])


STUDIES = """
Study(1) Study(2) Study(3)
Picked(s) :~: uniform :- Study(s)
0.9 :: Topic(1)  0.2 :: Topic(2)  0.5 :: Topic(3)
0.8 :: In('a', 1)  0.5 :: In('b', 1)  0.1 :: In('c', 1)
0.3 :: In('a', 2)  0.6 :: In('b', 3)  0.4 :: In('c', 3)
Only(n, s) :- In(n, s) & ~exists(m; In(m, s) & m != n)
"""
TOPIC = [0.9, 0.2, 0.5]
ONLY = {
    "a": [0.8 * 0.5 * 0.9, 0.3, 0],
    "b": [0.5 * 0.2 * 0.9, 0, 0.6 * 0.6],
    "c": [0.1 * 0.2 * 0.5, 0, 0.4 * 0.4],
}


def _topic_given(chances):
    return sum(topic * chance for topic, chance in zip(TOPIC, chances, strict=True)) / sum(chances)


def _neither(*networks):
    return _topic_given([1 - sum(ONLY[name][study] for name in set(networks)) for study in range(3)])


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("ans(n, PROB) :- Topic(s) // Only(n, s)", [(n, _topic_given(ONLY[n])) for n in "abc"]),
        ("ans(PROB) :- Topic(s) // ~(Only('a', s) | Only('b', s))", [(_neither("a", "b"),)]),
        (
            "N('a') N('c') ans(n, m, PROB) :- Topic(s) // N(n) & N(m) & ~(Only(n, s) | Only(m, s))",
            [(n, m, _neither(n, m)) for n in "ac" for m in "ac"],
        ),
    ],
)
def test_segregation_under_a_choice_is_one_statement(db, query, expected):
    assert routes.agree(routes.outcome(routes.by_sql, db, f"{STUDIES}{query} & Picked(s)", {}), expected)
