"""Random questions about pairs, with each rule on and off, against their possible worlds."""

import warnings
from itertools import combinations, pairwise, product
from random import Random

import pytest

import probdb
from tests.planner.lifted import routes, worlds
from tests.planner.lifted import syntax as x

ORDERINGS = ["<", "<=", ">", ">="]
a, b, c, d, g, h, o, p, q, s, t, u, v, w = map(x.Var, "abcdghopqstuvw")


def atom(name, *args):
    return x.Atom(name, args)


def call(name, *args):
    return x.Call(name, args)


def both(*parts):
    return x.And(parts)


def rule(name, head, *body, random=False):
    return x.Relation(name, (), (x.Rule(head, both(*body)),), random)


def facts(name, rows, weights=None):
    rules = (x.Rule(row, weight=weights and weights()) for row in dict.fromkeys(rows))
    return x.Relation(name, (), tuple(rules), bool(weights))


def compared(random, one, other, signs=ORDERINGS):
    return x.Compare(random.choice(signs), *random.sample([one, other], 2))


def tally(random):
    """How many values of T(., s) there are, sometimes beside a coin that is one of them."""
    is_limited, is_hidden = random.random() < 0.4, random.random() < 0.3

    def meets(value):
        further = [x.Exists((w,), atom("U", value, s, w))] * is_hidden
        return [atom("T", value, s), *further, *[x.Compare("!=", value, 0)] * is_limited]

    def at_least(*values):
        links = random.choice([
            [compared(random, *pair, ["!="]) for pair in combinations(values, 2)],
            [x.Compare("<", *pair) for pair in pairwise(values)],
            [compared(random, *pair, [*ORDERINGS, "!="]) for pair in pairwise(values)],
        ])  # fmt: skip
        return x.Exists(values, both(*(part for each in values for part in meets(each)), *links))

    other = x.Exists((b,), both(*meets(b), x.Compare("!=", a, b)))
    some = [at_least(a, b), at_least(a, b, c), x.Exists((a,), both(*meets(a), x.Not(other)))]
    parts = [
        random.choice([each, each, x.Not(each)]) for each in random.sample(some, random.choice([1, 1, 2]))
    ]
    parts = random.choice([parts, parts, [x.Or(tuple(parts))], [atom("T", 1, s), *parts]])
    chances = [0.5, 0.25, 0.9, 1.0, 1e-9, 1 - 2**-20]
    return [
        facts("S", [(0,), (1,), (2,)]),
        facts("T", random.sample(list(product(range(4), range(2))), 7), lambda: random.choice(chances)),
        facts("U", random.sample(list(product(range(4), range(2), range(2))), 8), lambda: 0.75),
        rule("ans", random.choice([(s,), ()]), atom("S", s), *parts, random=True),
    ]


def values(random, name):
    """Rows of a key, a group and a value, which the first two need not determine."""
    numbers = random.choice([[0, 1, 2, 3], [-1.5, 0.0, 0.25, 2.0, 2.5]])
    rows = [(*pair, random.choice(numbers)) for pair in random.sample(list(product(range(4), range(2))), 6)]
    return facts(name, rows + [(0, 0, numbers[0]), (0, 0, numbers[1])] * (random.random() < 0.25))


def two_rows(random, *, plain=False):
    order, tie = compared(random, p, q), both(x.Compare("==", p, q), compared(random, t, u))
    links = [order, x.Or((x.Compare("<", p, q), tie)), both(order, x.Compare("!=", t, u))]
    other = random.choice([g, g, h])
    return [
        atom("A", t, g, p),
        atom(random.choice("AB"), u, other, q),
        order if plain else random.choice(links),
    ], other


def running(random):
    body, other = two_rows(random)
    aggregates = [
        call("count"),
        call("count", u, other, q),
        *(call(name, random.choice([q, q, p])) for name in ("sum", "mean", "max")),
    ]
    keys = random.choice([(t, g, p), (t, g, p), (t, g), (g,), ()])
    head = (*keys, *random.sample(aggregates, random.choice([1, 1, 2])))
    everything = tuple(dict.fromkeys([t, g, p, u, other, q]))
    helped = [rule("H", everything, *body), rule("ans", head, atom("H", *everything))]
    return [values(random, "A"), values(random, "B"), *random.choice([helped, [rule("ans", head, *body)]])]


def same_group(random):
    links = [x.Compare("!=", t, u), x.Compare("==", p, q), x.Compare(">", q, 0)]
    body = [
        atom("A", t, g, p),
        atom(random.choice("AB"), u, g, q),
        *random.sample(links, random.randrange(2)),
    ]
    aggregates = [
        call("count"),
        call("count"),
        *(call(f, random.choice([p, q])) for f in ("sum", "mean", "min")),
    ]
    head = (*random.choice([(t,), (t, p), (g,), ()]), *random.sample(aggregates, random.choice([1, 1, 2])))
    helped = [rule("H", (t, g, p, u, q), *body), rule("ans", head, atom("H", t, g, p, u, q))]
    return [values(random, "A"), values(random, "B"), *random.choice([helped, [rule("ans", head, *body)]])]


def exceeded(random):
    body, _ = two_rows(random, plain=True)
    return [values(random, "A"), values(random, "B"), rule("ans", random.choice([(t, g), (p,), ()]), *body)]


def products(random):
    terms = [
        call("*", call("*", p, 0.5), q),
        call("*", q, 1.5),
        call("*", call("+", p, 0.5), call("*", q, p)),
    ]
    aggregates = [
        call("count"),
        call("count", g),
        *(call(f, term) for f in ("sum", "mean") for term in terms),
    ]
    conditions = [compared(random, t, u, [*ORDERINGS, "!="]), x.Compare(">", q, 0), x.Compare("<", g, 1)]
    body = [
        atom("A", t, g, p),
        atom(random.choice("AB"), u, g, q),
        *random.sample(conditions, random.randrange(3)),
    ]
    head = (*random.sample([t, u], 2), *random.sample(aggregates, random.choice([1, 2])))
    return [values(random, "A"), values(random, "B"), rule("ans", head, *body)]


def close_points(random, *, nearest=False):
    rows = [(*(float(random.randrange(-2, 3)) for _ in range(3)), random.randrange(3)) for _ in range(14)]
    distance = call("EUCLIDEAN", *random.choice([(a, b, c, u, v, w), (u, v, w, a, b, c)]))
    links = [
        compared(random, o, s, [*ORDERINGS, "!=", "=="]),
        x.Compare(">", distance, random.choice([0, 1])),
    ]
    near = [atom("P", u, v, w, o), *random.sample(links, random.randrange(3))]
    bound = x.Compare(random.choice(["<", "<="]), distance, random.choice([1, 2, 2.5, 3]))
    if nearest:
        head = (*random.choice([(a, b, c, s), (s,)]), call("min", distance))
        return [
            facts("P", rows),
            rule("ans", head, atom("P", a, b, c, s), *near, *[bound] * random.randrange(2)),
        ]
    some = x.Exists((u, v, w, o), both(*near, bound))
    head = random.choice([(a, b, c, s), (s, call("count", a, b, c))])
    return [facts("P", rows), rule("ans", head, atom("P", a, b, c, s), random.choice([some, x.Not(some)]))]


def two_draws(random):
    chances = [0.5, 0.5, 0.25, 1.0, 1e-12, 1e-30]
    weight = random.choice([x.UNIFORM, 0.25])
    draws = [
        x.Relation(name, (), (x.Rule((s,), atom("S", s), weight),), True, 0) for name in ("First", "Second")
    ]
    further = [x.Compare("!=", s, o), x.Compare(">", o, 0), atom("T", 0, s)]
    second = random.choice([atom("T", t, o), atom("T", t, o), x.Not(atom("T", t, o))])
    body = [
        atom("First", s),
        atom("Second", o),
        atom("T", t, s),
        second,
        *random.sample(further, random.randrange(2)),
    ]
    return [
        facts("S", [(0,), (1,), (2,)]),
        facts("T", random.sample(list(product(range(3), repeat=2)), 7), lambda: random.choice(chances)),
        *draws,
        rule("ans", (t,), *body, random=True),
    ]


QUESTIONS = {
    "sum_of_the_others": two_draws,
    "at_least_k": tally,
    "running_aggregate": running,
    "partial_aggregate": same_group,
    "exceeds_extreme": exceeded,
    "inner_products": products,
    "spatial_semi_join": close_points,
    "nearest_match": lambda random: close_points(random, nearest=True),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_answer_is_that_of_the_possible_worlds(name, seeds):
    db, fired = probdb.connect(), []
    for seed in seeds(12):
        random = Random(seed)
        program = x.Program({each.name: each for each in QUESTIONS[name](random)})
        try:
            text, expected = x.text_of(program, random), worlds.answer(program)
        except worlds.TooLarge:
            continue
        tried = [routes.by_shortcuts, routes.without(name), routes.by_long_decimals]
        with warnings.catch_warnings(action="ignore"):
            for route in tried[: 3 if name == "at_least_k" else 2]:
                found = routes.rows_of(route(db, text, {}))
                assert routes.agree(found, expected), f"seed {seed}, {route.__name__}:\n{text}"
        fired.append(name in routes.rules_used(db, text, {}))
    assert sum(fired) >= len(fired) / 3 > 0
