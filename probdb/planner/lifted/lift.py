"""Compiles a formula over coins to a safe plan, without looking at the data.

The rules are those of Dalvi and Suciu (2012), with choices and negation. The first three (independence,
expanding a choice, projecting on a separator) keep whatever they achieve. The others multiply the
formula, so they count only if they leave nothing hard; else the formula's lineage is counted.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from probdb.logic.formulas import (
    FALSE,
    TRUE,
    And,
    Atom,
    Exists,
    Formula,
    Not,
    Or,
    conjoin,
    disjoin,
    disjuncts,
    equal,
    exists,
    negate,
    opened,
    renamed,
    replace,
    with_parts,
)
from probdb.logic.node import Node
from probdb.logic.terms import Call, Term, Var
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted import splitting, tallies
from probdb.planner.lifted.coins import Coin, Opaque, is_choice, is_random, key_of, size_of
from probdb.planner.lifted.hardness import tangle, why_hard
from probdb.planner.lifted.inclusion_exclusion import signed_unions
from probdb.planner.lifted.independence import (
    Facts,
    conditioned,
    dependent,
    guards_in,
    independent_groups,
    occurrences,
    pruned,
    separations,
)
from probdb.planner.lifted.minimise import minimised
from probdb.planner.lifted.simplify import simplify

# A safe plan that takes more steps to find would be too large to run well, and lineage is as exact.
_MOST_STEPS = 30_000
# Splitting a short union of conjunctive queries on its constants and ranks can take more, and always ends.
_MOST_STEPS_FOR_A_UNION = 120_000
_LARGEST_SHORT_UNION = 40
_DEEPEST = 80
# Each choice doubles the formula. The outermost ones are expanded whatever is left inside them.
_SURE_CHOICES = 2
# A pick can be the key of the next choice of its relation, without end.
_MOST_KEYS = 3

Rule = Callable[[Formula, Facts], c.Circuit | None]


class _Hard(Exception):
    """`formula` is the part that no rule applies to, or None if the steps ran out."""

    def __init__(self, formula: Formula | None) -> None:
        self.formula = formula


class Lifter:
    def __init__(self, types_of: Callable[[Coin], tuple[str, ...]], *, subtract: bool) -> None:
        self._types_of = types_of
        self._subtract = subtract
        self._counting = False
        self._steps = 0  # how many the search may still take
        self._choices: list[Node] = []
        self._trying: list[tuple[Formula, Facts]] = []
        self._done: dict[tuple[Formula, Facts], c.Circuit] = {}

    def circuit(self, formula: Formula, *, counting: bool = False) -> c.Circuit:
        """With `counting`, a part that says how many values meet a condition becomes a `HowMany`."""
        if counting != self._counting:
            self._counting, self._done = counting, {}
        is_short_union = size_of(formula) <= _LARGEST_SHORT_UNION and _is_union(formula)
        self._steps = _MOST_STEPS_FOR_A_UNION if is_short_union else _MOST_STEPS
        return self._lift(formula, ())

    def pick_of(self, atom: Atom, taken: frozenset[Var]) -> tuple[Var, ...]:
        """New variables for the tuple that an atom's choice picks."""
        assert isinstance(atom.relation, Coin)
        picks: list[Var] = []
        for kind in self._types_of(atom.relation)[atom.relation.choice_keys :]:
            picks.append(renamed(Var("pick", kind), [*taken, *picks]))
        return tuple(picks)

    def _spend(self, steps: int = 1) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise _Hard(None)

    def _lift(self, formula: Formula, facts: Facts) -> c.Circuit:
        """A circuit that is right wherever the facts hold."""
        formula = simplify(formula)
        if not is_random(formula):
            return c.Leaf(formula)
        key = formula, tuple(dict.fromkeys(fact for fact in facts if fact.variables <= formula.variables))
        if key in self._done and not (self._trying and c.is_counted(self._done[key])):
            return self._done[key]
        if self._trying:
            self._spend(_effort(*key))
        try:
            circuit = self._by_structure(*key) or self._tried(self._by_cases, *key)
        except _Hard as hard:
            if self._trying:
                raise
            circuit = c.Counted(formula, why_hard(hard.formula or formula, exhausted=hard.formula is None))
        self._done[key] = circuit
        return circuit

    def _tried(self, rule: Rule, formula: Formula, facts: Facts) -> c.Circuit:
        """The circuit by a rule that counts only if it leaves nothing hard."""
        if (formula, facts) in self._trying:
            raise _Hard(formula)
        if len(self._trying) > _DEEPEST:
            raise _Hard(None)
        self._trying.append((formula, facts))
        try:
            circuit = rule(formula, facts)
        finally:
            self._trying.pop()
        if circuit is None:
            raise _Hard(formula)
        return circuit

    def _by_structure(self, formula: Formula, facts: Facts) -> c.Circuit | None:
        match formula:
            case Not(body):
                return c.complement(self._lift(body, facts))
            case Atom(Coin(choice_keys=None)):
                return c.Leaf(formula)
        return (
            self._independent(formula, facts)
            or self._choice(formula, facts)
            or self._projection(formula, facts)
        )

    def _independent(self, formula: Formula, facts: Facts) -> c.Circuit | None:
        if not isinstance(formula, And | Or):
            return None
        facts += guards_in(formula)
        pieces = independent_groups(formula.parts, facts)
        if len(pieces) > 1 and isinstance(formula, And):
            return c.both([self._lift(conjoin(piece), facts) for piece in pieces])
        if len(pieces) > 1:
            return c.either([self._lift(disjoin(piece), facts) for piece in pieces])
        if isinstance(formula, And) and all(isinstance(part, Not) for part in formula.parts):
            return c.complement(self._lift(disjoin(map(negate, formula.parts)), facts))
        return None

    def _choice(self, formula: Formula, facts: Facts) -> c.Circuit | None:
        atom = next(filter(is_choice, _ground_atoms(formula)), None)
        if atom is None:
            return None
        if self._choices.count(atom.relation) >= _MOST_KEYS:
            raise _Hard(formula)
        self._choices.append(atom.relation)
        try:
            expanded = partial(self._expanded, atom)
            is_sure = len(self._choices) <= _SURE_CHOICES
            return expanded(formula, facts) if is_sure else self._tried(expanded, formula, facts)
        finally:
            self._choices.pop()

    def _expanded(self, atom: Atom, formula: Formula, facts: Facts) -> c.Circuit:
        picks = self.pick_of(atom, formula.variables)
        chosen = Atom(atom.relation, key_of(atom) + picks)
        picked = self._lift(given_pick(formula, chosen, facts), facts)
        otherwise = self._lift(conditioned(formula, chosen, lambda _: FALSE, facts), facts)
        return c.ZERO if picked is otherwise is c.ZERO else c.Choose(picks, chosen, picked, otherwise)

    def _projection(self, formula: Formula, facts: Facts) -> c.Circuit | None:
        """A union of quantified queries needs one separator variable from each."""
        queries = [part for part in disjuncts(formula) if isinstance(part, Exists)]
        if len(queries) < len(disjuncts(formula)):
            return None

        def search(separator: Var | None, bodies: list[Formula]) -> Iterator[tuple[Var, Formula]]:
            if len(bodies) == len(queries):
                assert separator
                yield separator, disjoin(bodies)
                return
            query = queries[len(bodies)]

            def name(variable: Var) -> Var:
                if separator:
                    return Var(separator.name, variable.type)
                return (
                    variable if len(queries) == 1 else renamed(variable, [*formula.variables, *query.bound])
                )

            for variable, body in separations(query, name):
                self._spend()
                others = [*bodies, body]
                if separator in (None, variable) and not any(
                    dependent(body, b, facts, variable) for b in others
                ):
                    yield from search(variable, others)

        for separator, body in search(None, []):
            return c.some((separator,), self._lift(body, facts))
        return None

    def _by_cases(self, formula: Formula, facts: Facts) -> c.Circuit | None:
        if any(isinstance(found.atom.relation, Opaque) for found in occurrences(formula)):
            return None
        if circuit := self._rewritten(formula, pruned(formula, facts), facts):
            return circuit
        if self._counting and (circuit := self._how_many(formula, facts) or self._shannon(formula, facts)):
            return circuit
        if tangle(formula):
            return self._normalised(formula, facts) or self._inclusion_exclusion(formula, facts)
        return (
            self._shannon(formula, facts)
            or self._normalised(formula, facts)
            or self._condition(formula, facts)
            or self._equality(formula, facts)
            or self._rewritten(formula, splitting.shattered(formula, facts), facts)
            or self._rewritten(formula, splitting.ranked(formula, facts), facts)
            or self._inclusion_exclusion(formula, facts)
        )

    def _how_many(self, formula: Formula, facts: Facts) -> c.Circuit | None:
        found = tallies.as_tally(formula, self._spend)
        if found is None or dependent(found.condition, found.condition, facts, found.variable):
            return None
        return c.how_many(found.variable, self._lift(found.condition, facts), found.accepted)

    def _normalised(self, formula: Formula, facts: Facts) -> c.Circuit | None:
        return self._rewritten(formula, splitting.distributed(formula), facts) or self._rewritten(
            formula, minimised(formula, self._spend), facts
        )

    def _rewritten(self, formula: Formula, rewritten: Formula, facts: Facts) -> c.Circuit | None:
        return None if simplify(rewritten) is formula else self._lift(rewritten, facts)

    def _shannon(self, formula: Formula, facts: Facts) -> c.Circuit | None:
        for atom, _ in Counter(_ground_atoms(formula)).most_common(1):
            then = self._lift(conditioned(formula, atom, lambda _: TRUE, facts), facts)
            otherwise = self._lift(conditioned(formula, atom, lambda _: FALSE, facts), facts)
            return c.branch(c.Leaf(atom), then, otherwise, formula)
        return None

    def _condition(self, formula: Formula, facts: Facts) -> c.Circuit | None:
        """Decide a deterministic condition that stands between quantified queries."""
        for test in _conditions(formula):
            then = self._lift(replace(formula, test, TRUE), (*facts, test))
            otherwise = self._lift(replace(formula, test, FALSE), (*facts, negate(test)))
            return c.branch(c.Leaf(test), then, otherwise, formula)
        return None

    def _equality(self, formula: Formula, facts: Facts) -> c.Circuit | None:
        pair = splitting.undecided_pair(formula, facts)
        if pair is None:
            return None
        same = equal(*pair)
        then = self._lift(
            _merged(formula, *sorted(pair, key=lambda term: isinstance(term, Call))), (*facts, same)
        )
        return c.branch(c.Leaf(same), then, self._lift(formula, (*facts, negate(same))), formula)

    def _inclusion_exclusion(self, formula: Formula, facts: Facts) -> c.Circuit | None:
        if not any(isinstance(part, And | Not) for part in disjuncts(formula)):
            return None
        constant, terms = signed_unions(formula, self._spend)
        for _, union in terms:
            if tangle(union):
                raise _Hard(union)
        parts = tuple(self._lift(union, facts) for _, union in terms)
        if not parts:
            return c.ONE if constant else c.ZERO
        coefficients = tuple(coefficient for coefficient, _ in terms)
        return c.Signed(constant, coefficients, parts, formula, len(parts) > 1 and not self._subtract)


def given_pick(formula: Formula, chosen: Atom, facts: Facts = ()) -> Formula:
    """The formula once a choice is known to pick the tuple of `chosen`."""
    start = len(key_of(chosen))
    return conditioned(
        formula, chosen, lambda args: conjoin(map(equal, args[start:], chosen.args[start:])), facts
    )


def _is_union(formula: Formula) -> bool:
    if isinstance(formula, Atom):
        return not is_choice(formula)
    return isinstance(formula, And | Or | Exists) and all(map(_is_union, formula.subformulas))


def _effort(formula: Formula, facts: Facts) -> int:
    """The steps that one rule may take: it reads the formula, and compares the guards of pairs of atoms."""
    found = occurrences(formula)
    guards = sum(size_of(guard) for each in found for guard in (*each.guards, *facts))
    return size_of(formula) + len(found) * guards // 4


def _ground_atoms(formula: Formula) -> list[Atom]:
    """The atoms of known coins and choices that can be expanded on."""
    found = occurrences(formula)
    opaque = [each.atom.relation.coins for each in found if isinstance(each.atom.relation, Opaque)]
    # R(x) gives x its values. Were R(x + 1) expanded first, it would become `x == x + 1 | ...`.
    binding = {place for each in found for place in _places(each.atom, formula.variables.__contains__)}
    return [
        each.atom
        for each in found
        if each.is_ground
        and isinstance(each.atom.relation, Coin)
        and not any(each.atom.relation in coins for coins in opaque)
        and binding.isdisjoint(_places(each.atom, lambda arg: isinstance(arg, Call) and bool(arg.variables)))
    ]


def _places(atom: Atom, wanted: Callable[[Term], bool]) -> list[tuple[Node, int]]:
    return [(atom.relation, place) for place, arg in enumerate(key_of(atom)) if wanted(arg)]


def _conditions(formula: Formula) -> Iterator[Formula]:
    if not is_random(formula):
        yield formula
    elif isinstance(formula, And | Or | Not):
        for part in formula.subformulas:
            yield from _conditions(part)


def _merged(formula: Formula, kept: Term, dropped: Term) -> Formula:
    """The formula with one of two equal terms in the other's place, in its coins."""
    if not is_random(formula):
        return formula
    if isinstance(formula, Atom):
        return Atom(formula.relation, tuple(kept if arg is dropped else arg for arg in formula.args))
    if isinstance(formula, Exists):
        bound, body = opened(formula, kept.variables | dropped.variables)
        return exists(bound, _merged(body, kept, dropped))
    return with_parts(formula, lambda part: _merged(part, kept, dropped))
