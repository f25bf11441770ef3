"""Seeded random programs, small enough to enumerate their worlds."""

from dataclasses import dataclass, replace
from itertools import count, product
from random import Random

from tests.planner.lifted import worlds
from tests.planner.lifted.syntax import (
    PROB,
    PROB_WITH_ZEROS,
    UNIFORM,
    And,
    Atom,
    Call,
    Compare,
    Exists,
    Not,
    Or,
    Param,
    Program,
    Relation,
    Rule,
    Var,
    nodes,
    text_of,
)


@dataclass(frozen=True)
class Case:
    program: Program
    text: str
    rows: list | None  # None if the program must be refused for its numbers


def case(seed, *, portable=False):
    """A `portable` program keeps to what ProbLog can express."""
    random = Random(seed)
    while True:
        generator = _Generator(random, portable)
        if generator.write():
            program = generator.program.needed("ans")
            return Case(program, text_of(program, random), generator.rows)


def is_telling(program, rows):
    """Whether the answer has rows and, if it is of probabilities, one that is neither 0 nor 1."""
    result = list(program.relations.values())[-1]
    is_probability = result.probabilistic or result.rules[0].head[-1:] in [(PROB,), (PROB_WITH_ZEROS,)]
    return bool(rows) and (not is_probability or any(0 < row[-1] < 1 - 1e-12 for row in rows))


class _Generator:
    def __init__(self, random, portable):
        self.random, self.portable = random, portable
        self.program, self.rows = Program(), None
        self.kinds = ["number"] * 2 + ["text"] * self.chance(0.25)
        self.size = random.choice([2, 3, 3])
        self.has_reals = not portable and self.chance(0.3)
        self.extras = random.choice([0, 0.3, 0.5, 0.6])  # none leaves unions of conjunctive queries
        self.most_atoms = random.choice([3, 4, 5, 5, 6, 6, 7, 8, 10, 16])
        self.numbers = count()
        self.taken, self.usable = set(), []

    def chance(self, p):
        return self.random.random() < p

    def write(self):
        pick = self.random.choice
        makers = [
            self.coins,
            *(pick([self.coins] * 3 + [self.sure, self.choice]) for _ in range(pick([1, 2, 3]))),
        ]
        derived = [self.plain] * 4 + [self.weighted] * 2 + [self.recursive] * 2
        derived += [] if self.portable else [self.query, self.query, self.aggregate, self.chosen, self.chosen]
        makers += [pick(derived) for _ in range(pick([0, 0, 1, 1, 2, 2, 3]))]
        last = [self.plain] * 6 + [self.query] * 6 + [self.weighted, self.recursive]
        last += [] if self.portable else [self.aggregate]
        for name, maker in zip("ABCDEFG", makers, strict=False):
            self.add(name, maker)
        return self.add("ans", pick(last))

    def add(self, name, maker):
        """Try a few times for a relation that is worth having."""
        for _ in range(6):
            self.usable = list(self.program.relations.values())
            if not (made := maker(name)):
                continue
            program = Program(self.program.relations | {each.name: each for each in made})
            needed = program.needed(name)
            rules = tuple(relation.rules for relation in needed.relations.values())
            if sum(isinstance(node, Atom) for node in nodes(rules)) > self.most_atoms:
                continue
            try:
                self.rows = None if made[-1].stored else worlds.answer(needed, name)
                is_kept = made[-1].stored or is_telling(needed, self.rows) or self.chance(0.05)
            except worlds.TooLarge:
                continue
            except worlds.Invalid:
                self.rows, is_kept = None, name == "ans" and not self.portable and self.chance(0.3)
            if is_kept:
                self.program = program
                return True
        return False

    # Facts

    def columns(self, arities=(0, 1, 1, 1, 1, 2, 2, 2, 2, 3)):
        return tuple(self.random.choice(self.kinds) for _ in range(self.random.choice(arities)))

    def domain(self, kind):
        if kind == "text":
            return ["a", "b", "c"][: self.size]
        return ([1.0, 2.0, 2.5] if self.has_reals and self.chance(0.4) else [1, 2, 3])[: self.size]

    def some_rows(self, kinds, most):
        rows = list(product(*map(self.domain, kinds)))
        return self.random.sample(rows, min(len(rows), self.random.randint(2, most)))

    def probability(self):
        if self.chance(0.12):
            return self.random.choice([0.0, 1.0] + [1e-20, 1e-7, 1 - 2**-40] * (not self.portable))
        return self.random.randint(1, 19) / 20

    def is_stored(self, kinds):
        return bool(kinds) and not self.portable and self.chance(0.12)

    def coins(self, name):
        kinds = self.columns()
        rows, stored = self.some_rows(kinds, 5), self.is_stored(kinds)
        rules = [Rule(row, weight=self.probability()) for row in rows]
        if not stored and self.chance(0.15):
            rules.append(Rule(rows[0], weight=self.probability() if self.chance(0.7) else None))
        return [Relation(name, kinds, tuple(rules), True, stored=stored)]

    def sure(self, name):
        kinds = self.columns((1, 1, 2, 2, 3))
        rows, stored = self.some_rows(kinds, 6), self.is_stored(kinds) or self.is_stored(kinds)
        if stored:
            rows += [
                rows[0],
                *(tuple(None if self.chance(0.5) else each for each in row) for row in rows[:2]),
            ]
        return [Relation(name, kinds, tuple(map(Rule, rows)), False, stored=stored)]

    def choice(self, name):
        kinds = self.columns((1, 1, 2, 2, 3))
        keys, rows = self.random.randrange(len(kinds)), self.some_rows(kinds, 5)
        rules = []
        for key in dict.fromkeys(row[:keys] for row in rows):
            shares = {row: self.random.choice([0, 1, 1, 2, 3, 5]) for row in rows if row[:keys] == key}
            total = sum(shares.values()) + self.random.choice([0, 0, 1, 3]) or 1
            rules += [Rule(row, weight=share / total) for row, share in shares.items()]
        return [Relation(name, kinds, tuple(rules), True, keys, stored=not keys and self.is_stored(kinds))]

    # Rules

    def start(self, *, sure=False):
        self.taken = set()
        if sure:
            self.usable = [relation for relation in self.usable if not relation.probabilistic]
        self.is_random = False
        return bool(self.usable)

    def head(self, kinds, scope, *, computed=True):
        terms = []
        for kind in kinds:
            fitting = [variable for variable in scope if scope[variable] == kind]
            unused = [variable for variable in fitting if variable not in terms]
            if not fitting or self.chance(0.06):
                terms.append(self.constant(kind))
            elif computed and kind == "number" and self.chance(0.05):
                terms.append(self.expression(scope))
            else:
                terms.append(self.random.choice(unused if unused and self.chance(0.9) else fitting))
        return tuple(terms)

    def weight(self, head, kinds, scope, is_random):
        """It hangs on more than the head only where probdb and the worlds must agree on a fault."""
        numbers = [term for term, kind in zip(head, kinds, strict=True) if kind == "number"]
        inexact = [variable for variable in scope if scope[variable] == "inexact"]
        others = [variable for variable in scope if scope[variable] == "number"]
        if not is_random and not self.portable and (inexact or (others and self.chance(0.4))):
            share = _squashed(self.random.choice(inexact or others))
            return (
                Call(self.random.choice(["max", "min", "mean"]), (share,))
                if inexact or self.chance(0.7)
                else share
            )
        return _squashed(self.random.choice(numbers)) if numbers and self.chance(0.4) else self.probability()

    def rule(self, kinds, *, weighted=False, first=None):
        self.start()
        scope = {}
        body = self.conjunction(scope, 2, first=first)
        head = self.head(kinds, scope, computed=not first)
        weight = self.weight(head, kinds, scope, self.is_random or bool(first)) if weighted else None
        return Rule(head, body, weight), weighted or self.is_random

    def plain(self, name, weighted=0.0):
        kinds = self.columns((0, 0, 1, 1, 1, 2, 2))
        made = [
            self.rule(kinds, weighted=self.chance(weighted))
            for _ in range(self.random.choice([1, 1, 2, 2, 3]))
        ]
        if self.chance(0.08):
            weight = self.probability() if self.chance(0.7) else None
            made.append((Rule(self.some_rows(kinds, 2)[0], weight=weight), weight is not None))
        return [Relation(name, kinds, tuple(rule for rule, _ in made), any(each for _, each in made))]

    def weighted(self, name):
        return self.plain(name, 0.8)

    def recursive(self, name):
        names = (f"{name}2", name) if self.chance(0.25) else (name,)
        members = [
            Relation(each, self.columns((0, 1, 1, 1, 2, 2, 2)), (), False, cycle=names) for each in names
        ]
        made = {member: [self.rule(member.kinds, weighted=self.chance(0.1))] for member in members}
        for member, other in zip(members, reversed(members), strict=True):
            for _ in range(self.random.choice([1, 1, 2])):
                first = [other, *([self.random.choice(members)] * self.chance(0.25))]
                made[member].append(self.rule(member.kinds, weighted=self.chance(0.15), first=first))
        is_random = any(each for rules in made.values() for _, each in rules)
        return [
            replace(member, rules=tuple(rule for rule, _ in rules), probabilistic=is_random)
            for member, rules in made.items()
        ]

    def chosen(self, name):
        if not self.start(sure=True):
            return None
        kinds, scope = self.columns((1, 1, 2)), {}
        body = self.conjunction(scope, 1)
        head = self.head(kinds, scope)
        weight = UNIFORM if self.chance(0.6) else Call("/", (self.weight(head, kinds, scope, False), 2))
        return [Relation(name, kinds, (Rule(head, body, weight),), True, self.random.randrange(len(kinds)))]

    def aggregate(self, name):
        if not self.start(sure=True):
            return None
        kinds, scope = self.columns((0, 1, 1, 2)), {}
        body = self.conjunction(scope, 2)
        exact = [variable for variable in scope if scope[variable] != "inexact"]
        numbers = [variable for variable in scope if scope[variable] != "text"]
        if not numbers or self.chance(0.3):
            counted = self.random.sample(exact, min(len(exact), self.random.randint(0, 2)))
            value, kind = Call("count", tuple(counted)), "number"
        else:
            fold = self.random.choice(["sum", "sum", "mean", "min", "max", "median", "std", "prob_or"])
            arg = self.random.choice(numbers)
            fold = "mean" if fold == "std" and scope[arg] == "inexact" else fold  # std magnifies rounding
            value = Call(fold, (_squashed(arg) if fold == "prob_or" else arg,))
            if fold == "median" and self.chance(0.5):
                fold, value = "percentile", Call("percentile", (arg, self.random.choice([0, 10, 62.5, 100])))
            kind = scope[arg] if fold in ("sum", "min", "max", "median") else "inexact"
        return [Relation(name, (*kinds, kind), (Rule((*self.head(kinds, scope), value), body),), False)]

    def query(self, name):
        self.start()
        kinds, scope, given, measure = self.columns((0, 0, 1, 1, 1, 2, 2)), {}, None, PROB
        if self.chance(0.5):
            given = self.conjunction(scope, 1)
        is_computed = any(isinstance(node, Call) for node in nodes(given))
        if given and not self.portable and not is_computed and self.chance(0.35):
            left, measure = {}, PROB_WITH_ZEROS
            shared = {
                variable: kind for variable, kind in scope.items() if kind != "inexact" and self.chance(0.6)
            }
            body = self.conjunction(left, 1, binding=shared)
            scope |= left
        else:
            body = self.conjunction(scope, 1 if given else 2)
        head = (*self.head(kinds, scope, computed=False), measure)
        return [Relation(name, (*kinds, "inexact"), (Rule(head, body, given=given),), False)]

    # Bodies. Each adds the variables that it binds to `scope`, with their kinds.

    def fresh(self, scope, kind):
        names = (name for name in "xyzuvwabcdefghijklmnopqrst" if name not in self.taken)
        variable = Var(next(names, f"v{next(self.numbers)}"))
        self.taken.add(variable.name)
        scope[variable] = kind
        return variable

    def constant(self, kind):
        value = self.random.choice(self.domain(kind))
        return Param(f"p{next(self.numbers)}", value) if self.chance(0.25) else value

    def operand(self, scope, kind, other=None):
        fitting = [variable for variable in scope if scope[variable] == kind and variable != other]
        return self.random.choice(fitting) if fitting and self.chance(0.7) else self.constant(kind)

    def expression(self, scope):
        name = self.random.choice(["+", "-", "*", "least"] + ["/"] * self.has_reals)
        left = self.operand(scope, "number")
        return Call(name, (left, 2 if name == "/" else self.operand(scope, "number", left)))

    def atom(self, scope, relation, *, binding=None, fresh=0.3):
        self.is_random |= relation.probabilistic
        before, args = dict(scope), []
        for kind in relation.kinds:
            owed = [
                variable for variable in binding or () if binding[variable] == kind and variable not in scope
            ]
            fitting = [variable for variable in scope if scope[variable] == kind and kind != "inexact"]
            fitting = [variable for variable in fitting if variable not in args or self.chance(0.2)]
            if owed:
                args.append(owed[0])
                scope[owed[0]] = kind
            elif self.chance(0.1) or (kind == "inexact" and not fresh):
                args.append(Var(f"_{next(self.numbers)}"))
            elif kind != "inexact" and (self.chance(0.1) or not (fitting or fresh)):
                args.append(self.constant(kind))
            elif kind == "number" and self.chance(0.05 * self.extras):
                args.append(self.expression(before))
            elif fitting and not self.chance(fresh):
                args.append(self.random.choice(fitting))
            else:
                args.append(self.fresh(scope, kind))
        return Atom(relation.name, tuple(args))

    def relation(self):
        """The latest is likelier, so that rules build on each other."""
        return self.usable[-1] if self.chance(0.3) else self.random.choice(self.usable)

    def conjunction(self, scope, depth, *, binding=None, first=None, nested=False):
        relations = [
            self.relation() for _ in range(self.random.choice([1, 1, 2] if nested or first else [1, 2, 2, 3]))
        ]
        parts = [self.atom(scope, relation, binding=binding) for relation in [*(first or ()), *relations]]
        for variable, kind in (binding or {}).items():
            if variable not in scope:
                parts.append(Compare("==", variable, self.operand(scope, kind)))
                scope[variable] = kind
        while len(parts) < 5 and self.chance(self.extras / (1 + nested)):
            parts.append(self.extra(scope, depth, nested, computed=not first))
        return And(tuple(parts))

    def extra(self, scope, depth, nested, computed):
        form = self.random.choice(
            ["compare"] * 3 + ["not"] * 3 + ["bind"] + ["none", "none", "some", "or", "or"] * bool(depth)
        )
        if form == "compare" and scope:
            return self.comparison(scope)
        if form == "bind" and computed:
            value = self.expression(scope)
            value = Call("nullif", (value, 2)) if not self.portable and self.chance(0.3) else value
            return Compare("==", self.fresh(scope, "number"), value)
        if form in ("none", "some"):
            inner = self.quantified(scope, depth, {}, written=True)
            return Not(inner) if form == "none" else inner
        if form == "or":
            shared = {}
            if self.chance(0.4):
                self.fresh(shared, self.random.choice(self.kinds))
            branches = [
                self.comparison(scope)
                if scope and not shared and self.chance(0.25)
                else self.quantified(scope, depth, shared, written=nested or not shared or self.chance(0.5))
                for _ in range(2)
            ]
            scope |= shared
            return Not(Or(tuple(branches))) if not shared and self.chance(0.3) else Or(tuple(branches))
        return Not(self.atom(dict(scope), self.relation(), fresh=0))

    def comparison(self, scope):
        left = self.random.choice(list(scope))
        kind, sign = scope[left], self.random.choice(["!=", "!=", "!=", "==", "<", "<=", ">", ">=", "in"])
        if kind == "inexact":
            return Compare(self.random.choice("<>"), left, self.random.choice([0.1234567, 0.4567891]))
        if sign == "in":
            return Compare(sign, left, (self.constant(kind), self.constant(kind)))
        is_computed = kind == "number" and self.chance(0.15)
        compared = Compare(
            sign, left, self.expression(scope) if is_computed else self.operand(scope, kind, left)
        )
        return Not(compared) if self.chance(0.1) else compared

    def quantified(self, scope, depth, binding, *, written):
        """A written quantifier may hide an outer variable, and frees its names afterwards."""
        taken, inner = set(self.taken), dict(scope)
        if written and inner and self.chance(0.15):
            hidden = self.random.choice(list(inner))
            self.taken.discard(hidden.name)
            del inner[hidden]
        outer = {*inner, *binding}
        body = self.conjunction(inner, depth - 1, binding=binding, nested=True)
        wildcards = [
            arg
            for part in body.parts
            if isinstance(part, Atom)
            for arg in part.args
            if isinstance(arg, Var) and arg not in inner
        ]
        self.taken = taken if written else self.taken
        return Exists((*(variable for variable in inner if variable not in outer), *wildcards), body, written)


def _squashed(number):
    """A probability, short of 1, that grows with the number's size."""
    return Call("/", (Call("abs", (number,)), Call("+", (Call("abs", (number,)), 1.5))))
