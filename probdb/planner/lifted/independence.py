"""Whether two formulas can rest on the same coin, and conditioning on one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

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
    equal,
    exists,
    negate,
    opened,
    substitute,
    with_parts,
)
from probdb.logic.graphs import sharing
from probdb.logic.node import per_node
from probdb.logic.terms import Term, Var
from probdb.planner.lifted.coins import Opaque, coins_of, is_random, key_of
from probdb.planner.lifted.conditions import satisfiable

Facts = tuple[Formula, ...]


@dataclass(frozen=True)
class Occurrence:
    """A random atom, which matters to its formula only where the guards hold."""

    atom: Atom
    guards: Facts = ()
    quantified: tuple[Var, ...] = ()

    @cached_property
    def is_ground(self) -> bool:
        return all(arg.variables.isdisjoint(self.quantified) for arg in key_of(self.atom))

    def renaming(self, names: dict[Var, Var]) -> "Occurrence":
        atom = substitute(self.atom, names)
        assert isinstance(atom, Atom)
        quantified = tuple(names.get(variable, variable) for variable in self.quantified)
        return Occurrence(atom, tuple(substitute(guard, names) for guard in self.guards), quantified)

    def primed(self, differing: Var | None) -> "Occurrence":
        """A copy whose quantified variables, and maybe a free one, can take other values."""
        if differing not in self._copies:
            variables = (*self.quantified, *filter(None, [differing]))
            self._copies[differing] = self.renaming({variable: _prime(variable) for variable in variables})
        return self._copies[differing]

    @cached_property
    def _copies(self) -> dict[Var | None, "Occurrence"]:
        return {}


def _prime(variable: Var) -> Var:
    return Var(f"{variable.name}#'", variable.type)


def guards_in(formula: Formula) -> Facts:
    """What holds wherever the random parts of a conjunction or a disjunction matter."""
    if isinstance(formula, And):
        return tuple(part for part in formula.parts if not is_random(part))
    if isinstance(formula, Or):
        return tuple(negate(part) for part in formula.parts if not is_random(part))
    return ()


@per_node
def occurrences(formula: Formula) -> tuple[Occurrence, ...]:
    if not is_random(formula):
        return ()
    match formula:
        case Atom():
            return (Occurrence(formula),)
        case Not(body):
            return occurrences(body)
        case And(parts) | Or(parts):
            guards = guards_in(formula)
            inner = dict.fromkeys(found for part in parts for found in occurrences(part))
            return tuple(Occurrence(each.atom, each.guards + guards, each.quantified) for each in inner)
    assert isinstance(formula, Exists)
    return tuple(_quantified(found, formula.bound) for found in occurrences(formula.body))


def _quantified(found: Occurrence, bound: tuple[Var, ...]) -> Occurrence:
    """The variables get names that no free variable has."""
    names = {
        variable: Var(f"{variable.label}#inner{number}", variable.type)
        for number, variable in enumerate(bound, len(found.quantified))
    }
    return Occurrence(found.atom, found.guards, found.quantified + bound).renaming(names)


def same_key(one: Atom, other: Atom) -> Formula:
    return conjoin(map(equal, key_of(one), key_of(other)))


def may_meet(one: Occurrence, other: Occurrence, facts: Facts, differing: Var | None = None) -> bool:
    """Whether both can be about one coin, if the variable `differing` has another value in each."""
    if isinstance(one.atom.relation, Opaque) or isinstance(other.atom.relation, Opaque):
        return not coins_of(one.atom).isdisjoint(coins_of(other.atom))
    if one.atom.relation is not other.atom.relation:
        return False
    other = other.primed(differing)
    if differing:
        facts = (*facts, negate(equal(differing, _prime(differing))))
    keys = zip(key_of(one.atom), key_of(other.atom), strict=True)
    return satisfiable([*one.guards, *other.guards, *facts], keys)


def dependent(one: Formula, other: Formula, facts: Facts, differing: Var | None = None) -> bool:
    if coins_of(one).isdisjoint(coins_of(other)):
        return False
    return any(may_meet(a, b, facts, differing) for a in occurrences(one) for b in occurrences(other))


def independent_groups(parts: tuple[Formula, ...], facts: Facts) -> list[list[Formula]]:
    """Split the parts into as many groups as can be that share no coin, each in the parts' order."""
    found = []
    for related in sharing(parts, coins_of):
        left = list(related)
        while left:
            group = [left.pop(0)]
            for member in group:
                if touching := [part for part in left if dependent(member, part, facts)]:
                    group += touching
                    left = [part for part in left if part not in touching]
            found.append(sorted(group, key=related.index) if len(group) > 1 else group)
    return found


def separations(formula: Exists, name: Callable[[Var], Var]) -> Iterator[tuple[Var, Formula]]:
    """Each variable in every key, as `name` calls it, and the formula for one of its values."""
    for variable in formula.bound:
        if all(variable in key_of(found.atom) for found in occurrences(formula.body)):
            rest = exists((other for other in formula.bound if other is not variable), formula.body)
            yield name(variable), substitute(rest, {variable: name(variable)})


def conditioned(
    formula: Formula, atom: Atom, outcome: Callable[[tuple[Term, ...]], Formula], facts: Facts
) -> Formula:
    """The formula once the coin or the choice of `atom` is known.

    `outcome` gives the truth of an atom of that coin from its arguments. Another atom of the relation
    may be the same coin, which is then decided at run time: given R(x), R(y) is `y == x | y != x & R(y)`.
    """
    if atom.relation not in coins_of(formula):
        return formula
    if isinstance(formula, Atom):
        same = same_key(formula, atom)
        if same is FALSE or not satisfiable([same, *facts]):
            return formula
        # Equal keys differ only where one is NULL, and there the atom is false.
        is_same = key_of(formula) == key_of(atom) or not satisfiable([negate(same), *facts])
        other = FALSE if is_same else conjoin([negate(same), formula])
        return disjoin([conjoin([same, outcome(formula.args)]), other])
    if isinstance(formula, Exists):
        taken = atom.variables.union(*(fact.variables for fact in facts))
        bound, body = opened(formula, taken)
        return exists(bound, conditioned(body, atom, outcome, facts))
    inner = facts + guards_in(formula)
    return with_parts(formula, lambda part: conditioned(part, atom, outcome, inner))


def pruned(formula: Formula, facts: Facts) -> Formula:
    """The formula without the conditions that the facts, or the conditions round them, decide."""
    if not is_random(formula):
        related = [fact for fact in facts if fact is formula or fact.variables & formula.variables]
        if not satisfiable([formula, *related]):
            return FALSE
        return formula if satisfiable([negate(formula), *related]) else TRUE
    if isinstance(formula, Exists):
        bound, body = opened(formula, (variable for fact in facts for variable in fact.variables))
        return exists(bound, pruned(body, facts))
    # In `x == a | x != a & R(x)` the second condition stays, as the two branches may yet be parted.
    inner = facts + guards_in(formula) if isinstance(formula, And) else facts
    if len(inner) > len(facts) and not satisfiable(inner):
        return FALSE
    return with_parts(formula, lambda part: pruned(part, inner if is_random(part) else facts))
