"""A rewritten program must give the same result in each world. Worlds are sampled, and solved naively."""

import itertools
import operator
import random

import pytest

from probdb.language import Sources, check_program
from probdb.logic.formulas import And, Atom, Equal, Exists, Not, Or, gives
from probdb.logic.program import Kind, reads
from probdb.logic.terms import Const, Var
from probdb.planner.programs.demand import linearise_closures, magic_sets

DOMAIN = range(5)
OPERATORS = {"+": operator.add, "-": operator.sub, "<": operator.lt, ">": operator.gt}


class NoTables:
    sources = Sources()

    def table(self, name):
        return None

    def table_names(self):
        return ()


def value(term, binding):
    if isinstance(term, Var):
        return binding[term]
    return (
        term.value
        if isinstance(term, Const)
        else OPERATORS[term.function](*(value(a, binding) for a in term.args))
    )


def bindings(variables, outer):
    return (
        {**outer, **dict(zip(variables, row, strict=True))}
        for row in itertools.product(DOMAIN, repeat=len(variables))
    )


def holds(formula, binding, model):
    match formula:
        case Atom(relation, args):
            return tuple(value(arg, binding) for arg in args) in model[relation.name]
        case And(parts):
            return all(holds(part, binding, model) for part in parts)
        case Or(parts):
            return any(holds(part, binding, model) for part in parts)
        case Not(body):
            return not holds(body, binding, model)
        case Exists(bound, body):
            return any(holds(body, inner, model) for inner in bindings(bound, binding))
        case Equal(left, right):
            return value(left, binding) == value(right, binding)
    return value(formula.term, binding)


def least_model(program, world):
    def lands(coin, row):
        return hash((world, coin, row)) % 7 < 5

    model = {
        name: {row for row, weight in relation.facts if weight is None or lands(relation.span.line, row)}
        for name, relation in program.relations.items()
    }
    for component in dict.fromkeys(r.cycle or (r.name,) for r in program.relations.values()):
        size = None
        while size != (size := sum(len(model[name]) for name in component)):
            for name in component:
                for rule in program.relations[name].rules:
                    for binding in bindings(list(rule.body.variables), {}):
                        if holds(rule.body, binding, model):
                            row = tuple(value(term, binding) for term in rule.head)
                            if rule.kind is Kind.PLAIN or lands(rule.span, row):
                                model[name].add(row)
            if not program.relations[component[0]].cycle:
                break
    return model


STARTS = [
    "R(x, y) :- E(x, y)",
    "R(x, y) :- E(x, y) | F(y, x)",
    "R(x, x) :- E(x, _)",
    "R(x, y) :: 0.5 :- F(x, y)",
    "0.5 :: R(1, 2)  R(0, 3)",
    "R(x, y) :- Lower(x, y)",
]
STEPS = [
    "R(x, z) :- R(x, y) & E(y, z)",
    "R(x, z) :- E(x, y) & R(y, z)",
    "R(x, z) :- R(x, y) & R(y, z)",
    "R(x, z) :- R(x, y) & R(y, z) & x != z",
    "R(x, z) :- F(x, z) | exists(y; R(y, z) & R(x, y))",
    "R(x, z) :- R(x, y) & F(y, z) & x != z",
    "R(x, z) :- Lower(x, y) & R(y, z) & ~F(y, x)",
    "R(x, z) :- E(x, a) & R(a, b) & F(b, z)",
    "R(x, z) :: 0.5 :- E(x, y) & R(y, z)",
    "R(x, z) :: 0.5 :- R(x, y) & E(y, z)",
    "R(x, y) :- R(y, x)",
    "R(x + 1, y) :- R(x, y) & x < 4",
    "R(x, y) :- E(x, _) & R(x - 1, y)",
    "R(2, y) :- R(3, y)",
    "R(x, z) :- E(x, y) & S(z, y)  S(z, x) :- F(x, y) & R(y, z)  S(x, y) :- F(x, y)",
    "R(x, z) :- T(x, y) & E(y, z)  T(x, z) :- R(x, y) & F(y, z)",
]
QUESTIONS = [
    "ans(y, y) :- R(0, y)",
    "ans(x, x) :- R(x, 1)",
    "ans(1, 1) :- R(2, 3)",
    "ans(x, y) :- R(x, y) & x == 1",
    "ans(x, y) :- R(x, y) & y in (0, 3)",
    "ans(x, y) :- Few(x) & R(x, y)",
    "ans(x, y) :- E(x, y) & ~R(1, y)",
    "ans(x, y) :- Few(x) & E(x, y) & exists(x; R(x, y))",
    "ans(y, y) :- Above(3, y)  Above(x, y) :- R(x, y) & x != y",
    "ans(y, z) :- R(0, y) & R(y, z)",
]


def random_text(seed):
    rng = random.Random(seed)
    pairs = list(itertools.product(DOMAIN, repeat=2))
    lines = [
        f"{rng.choice(['', '0.5 :: ']) * (seed % 2)}{r}{pair}" for r in "EF" for pair in rng.sample(pairs, 5)
    ]
    lines += ["Few(0)  Few(4)", "Lower(x, y) :- F(x, y)  Lower(x, z) :- Lower(x, y) & E(y, z)"]
    for options in (STARTS, STEPS, QUESTIONS):
        lines += rng.sample(options, rng.choice([1, 1, 2]))
    return "\n".join(lines)


def coins(program):
    relations = program.relations.values()
    tossed = [rule.span for relation in relations for rule in relation.rules if rule.kind is Kind.COIN]
    return tossed + [
        (relation.span, at)
        for relation in relations
        for at, (_, p) in enumerate(relation.facts)
        if p is not None
    ]


def push_constants(program):
    for rule in (linearise_closures, magic_sets):
        program = rule(None, program) or program
    return program


def check_rewrite(text, worlds=2):
    program = check_program(text, NoTables())
    pushed = push_constants(program)
    assert len(set(coins(pushed))) == len(coins(pushed)), text
    earlier = set()
    for name, relation in pushed.relations.items():
        assert set(reads(relation)) <= earlier | set(relation.cycle), text
        assert not (relation.probabilistic and name.rpartition("#")[2].startswith(("seed", "asked"))), text
        for rule in relation.rules:
            assert rule.body.variables.union(*(term.variables for term in rule.head)) <= gives(rule.body), (
                text
            )
        earlier.add(name)
    for world in range(worlds if program.relations["ans"].probabilistic else 1):
        assert least_model(pushed, world)["ans"] == least_model(program, world)["ans"], text
    return pushed


def test_random_programs_keep_their_meaning():
    for seed in range(60):
        check_rewrite(random_text(seed))


@pytest.mark.parametrize("step", STEPS[:5] + STEPS[7:10] + STEPS[-2:])
@pytest.mark.parametrize("question", ["R(0, v)", "R(v, 1)", "Few(u) & R(u, v)", "Above(0, v)"])
def test_an_unrelated_part_of_the_graph_is_left_alone(step, question):
    edges = "0.5 :: E(0, 1)  E(1, 0)  E(3, 4)  E(4, 3)  F(x, y) :- E(x, y)  Few(0)"
    text = f"{edges}  R(x, y) :- E(x, y)  {step}  Above(x, y) :- R(x, y)  ans(v) :- {question}"
    pushed = check_rewrite(text, worlds=1)
    model = least_model(pushed, 0)
    recursive = [name for name, relation in pushed.relations.items() if relation.cycle]
    assert recursive
    assert not [row for name in recursive for row in model[name] if 3 in row or 4 in row]


@pytest.mark.parametrize(
    "rules",
    [
        "R(x, y) :: w :- E(x, y, w)  ans(y) :- R(0, y)",
        "R(x, y) :- E(x, y, _)  C(x, y) :~: uniform :- R(x, y)  ans(y) :- C(0, y)",
    ],
)
def test_nothing_is_pushed_through_a_check_or_a_choice(rules):
    program = check_program(
        f"E(0, 1, 0.5)  E(2, 3, 7.0)  R(x, z) :- R(x, y) & E(y, z, _)  {rules}", NoTables()
    )
    assert push_constants(program).relations == program.relations
