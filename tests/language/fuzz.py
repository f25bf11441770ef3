"""Fuzzes the parser and the checks: only probdb.Error may come out, and what passes must be fit to plan.

For a long run: python -m tests.language.fuzz SECONDS [FIRST_SEED]
"""

import random
import re
import sys
import time
import traceback
from collections import Counter

import probdb
from probdb.language import AGGREGATES, MEASURES, SETTINGS, Untyped, prelude_relations
from probdb.logic.formulas import FALSE, And, Atom, Defined, Exists, is_safe
from probdb.logic.node import walk
from probdb.logic.terms import ANY, INT, REAL, Term, Var, const
from tests.language.checking import SCHEMA, check

SEEDS = [
    "0.5 :: E(1, 2) E(2, 3.5) :: 0.25 R(x, y) :- E(x, y) R(x, z) :- R(x, y) & E(y, z)"
    " ans(y, PROB) :- R(1, y)",
    ".use(radius = $p, strata = 'PeakCountBand', dispersion = false)\n"
    "ans(x, y, z, PROB, Q_VALUE) :- VoxelReported(x, y, z, s) // TopicAssociation('t', s) & SelectedStudy(s)",
    ".use(networks = 'lobe') C('a') C($p) N(n, s) :- C(n) & NetworkRegion(n, r) & RegionVoxel(r, x, y, z)"
    " & PeakReported(x, y, z, s)\nans(t, n, PROB_WITH_ZEROS) :- TermAssociation(t, s)"
    " // N(n, s) & ~exists(m; N(m, s) & m != n) & SelectedStudy(s)",
    "O('k', 'a', 0.5) H(k; c) :~: w :- O(k, c, w). 0.2 :~: P('a') ans(k) ← H(k, c) ∧ ¬P(c) % done",
    "ans(y, count(), sum(n) / count(t), max(round(n / 3, 2))) :- studies(year: y, subjects: n, title: t)",
    "N(x, s) :: max(exp(-(d / 4) ** 2)) :- Peak(a, b, c, s) & Voxel(x, 1, _)"
    " & d == EUCLIDEAN(x, 0, 0, a, b, c)"
    "\nStudy(s) :- studies(s, year: y) & (y in (1999, $p) | starts_with(s, 'it''s')) ans(x) :- N(x, ...)",
    "ans(i, year(d), PROB) :- Belief(i, n) & visits(who: i, day: d) | Draw(i) & visits(i, _, c, d)"
    " & c > 1e-3",
    "half := .5 f(u, v) := u * 2. + v half :: E(1, 2) PROB[Q(x)] :- E(x, y) G(x, PROB(x)) :- E(x, _)\n"
    "ans(x, f(p, n)) :- MARG[E(x, y) | exists(z st E(z, y))] = p, Q(x, q),"
    " AGGREGATE[x](G(x, w), PROB[E(x, 2)] = r @ percentile(w + r, 95)) = n",
]
PIECES = (
    ":- :: :~: ^ // | & , ~ ( ) ; : . == != < >= + - * / ** _ ... ' \" % \n $p $q exists in uniform"
    " true 0 1 -1 0.5 2.0 1e400 9223372036854775808 'a' '' x y s ans R E .use( é ² \0 \ud800 \r"
    " [ ] @ := st PROB[ AGGREGATE[ 2. .5"
    " abs round concat left nullif list_value random studies visits Belief Draw"
)
WORDS = [
    *PIECES.split(" "),
    *AGGREGATES,
    *MEASURES,
    *SETTINGS,
    *(relation.name for relation in prelude_relations()),
]
VALUES = [
    3,
    0.5,
    "a",
    True,
    None,
    float("nan"),
    2**63,
    "\0",
    *map(Untyped, ["3", "0.5", "a", "true", "1e999"]),
]
ARITIES = {"A": 1, "B": 2, "C": 1, "D": 0, "ans": 1}


def mutated(rng):
    tokens = re.findall(r"\s+|'[^']*'|[\w$]+(?:\.\d+)?|:~:|:[-:=]|//|\*\*|[=!]=|.", rng.choice(SEEDS))
    for _ in range(rng.choice([0, 1, 1, 1, 2, 3, 8])):
        at, other = rng.randrange(len(tokens)), rng.randrange(len(tokens))
        alike = [word for word in WORDS + tokens if word.isidentifier() == tokens[at].isidentifier()]
        piece = rng.choice(
            [[], [rng.choice(alike)], [rng.choice(WORDS), tokens[at]], tokens[other : other + 9]]
        )
        tokens[at : at + 1] = piece or [""]
    return "".join(tokens)


def generated(rng):
    """Mostly well formed, so that it reaches the later checks."""

    def value(depth=0):
        if depth < 2 and rng.random() < 0.12:
            form = rng.choice(["{} + {}", "{} / {}", "-{}", "abs({})", "round({}, {})", "concat({}, {})"])
            return form.format(value(depth + 1), value(depth + 1))
        return rng.choices(["x", "y", "z", "1", "2.5", "$p", "'a'"], [14, 6, 2, 3, 1, 1, 0.2])[0]

    def condition(depth):
        if depth > 2 or rng.random() < 0.45:
            name = rng.choice("ABCD")
            atom = f"{name}({', '.join(rng.choice([value()] * 5 + ['_']) for _ in range(ARITIES[name]))})"
            others = [f"{value()} {rng.choice(['==', '==', '!=', '<'])} {value()}", f"x in (1, {value()})"]
            return rng.choice([atom] * 9 + others + ["true", "visits(n: y)"])
        form = rng.choice(["{} & {}", "{} & {}", "({} | {})", "{} & ~({})", "exists(y; {})"])
        return form.format(condition(depth + 1), condition(depth + 1))

    def statement(name):
        extra = rng.choice([None] * 6 + ["PROB", "PROB_WITH_ZEROS", "count()", "sum(x) / 2", "min(y)"])
        args = [rng.choice(["x", value()]) for _ in range(ARITIES[name])]
        args[-1:] = [extra] if extra and args else args[-1:]
        weight = rng.choice([""] * 12 + [":: 0.5", ":: x", ":: max(x)", ":~: uniform"])
        given = f"// {condition(1)}" if "PROB" in args and rng.random() < 0.7 else ""
        return f"{name}({', '.join(args)}) {weight} :- {rng.choice(['', 'A(x) & '])}{condition(1)} {given}"

    starts = ["A(1)", "B(1, 2)", rng.choice(["C(0.5)", "0.5 :: C(1)", "C(x) :- C(x)"]), "D()"]
    return "\n".join([*starts, *map(statement, rng.sample("ABCD", rng.randrange(2))), statement("ans")])


def assert_fit_to_plan(program):
    def fits(term, type_):
        return term is ANY or term.type == type_ or {term.type, type_} == {INT, REAL}

    seen = set()
    for relation in program.relations.values():
        seen |= {relation.name, *relation.cycle}
        assert len({name.casefold() for name in relation.columns}) == len(relation.types)
        for values, _ in relation.facts:
            assert tuple(const(value).type for value in values) == relation.types
        for rule in relation.rules:
            whole = And((rule.body, rule.given)) if rule.given else rule.body
            outputs = [*rule.head, *filter(None, [rule.weight])]
            nodes = list(walk(whole, *outputs))
            assert all(node.type != "unknown" for node in nodes if isinstance(node, Term))
            assert all(fits(term, type_) for term, type_ in zip(rule.head, relation.types, strict=True))
            assert rule.given is None or is_safe(rule.given)
            if rule.body is FALSE:
                continue
            assert is_safe(whole) and all(term.variables <= whole.variables for term in outputs)
            names = Counter(node.name for node in nodes if isinstance(node, Var))
            scopes = [node for node in nodes if isinstance(node, Exists)]
            bound = Counter([*whole.variables, *(variable for scope in scopes for variable in scope.bound)])
            assert max([1, *names.values(), *bound.values()]) == 1
            assert all(is_safe(scope.body, scope.variables) for scope in scopes)
            for atom in (node for node in nodes if isinstance(node, Atom)):
                name = atom.relation.name
                is_defined = isinstance(atom.relation, Defined)
                assert not is_defined or name in seen
                types = (program.relations[name] if is_defined else SCHEMA.table(name)).types
                assert all(fits(term, type_) for term, type_ in zip(atom.args, types, strict=True))


def case(seed):
    rng = random.Random(seed)
    text = rng.choice([mutated, generated])(rng)
    value = rng.choice([3, 0.5, Untyped("2"), rng.choice(VALUES)])
    is_open = rng.random() < 0.2
    params = {"p": value} if "$p" in text and not is_open else {}
    relation = rng.choice(["ans"] * 30 + ["Belief", "visits", "Network", "R"])
    evidence = "//" in text and rng.random() < 0.3
    return text, {"params": params, "open_parameters": is_open, "evidence": evidence, "relation": relation}


def is_accepted(seed):
    text, options = case(seed)
    try:
        program = check(text, **options)
    except probdb.Error as error:
        assert error.hint and str(error).encode()
        assert error.line or "has no parameter" in error.message
        return False
    assert_fit_to_plan(program)
    return True


if __name__ == "__main__":
    deadline, seed = time.monotonic() + float(sys.argv[1]), int([*sys.argv, 0][2])
    outcomes = Counter()
    while time.monotonic() < deadline and outcomes["faults"] < 5:
        try:
            outcomes["accepted" if is_accepted(seed) else "refused"] += 1
        except Exception:
            outcomes["faults"] += 1
            print(seed, ascii(case(seed)), traceback.format_exc(limit=-3), sep="\n", flush=True)
        seed += 1
    print(dict(outcomes))
    sys.exit(bool(outcomes["faults"]))
