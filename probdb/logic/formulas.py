"""First-order formulas. Build them with the lower-case constructors, which keep them flat."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import count
from operator import attrgetter

from probdb.logic.graphs import post_order
from probdb.logic.node import Node
from probdb.logic.terms import Call, Const, Term, Var, replace_terms


class Stored(Node):
    """A table of the database, as the relation of an atom."""

    name: str


class Defined(Node):
    """A relation of the program."""

    name: str


class Formula(Node):
    @cached_property
    def variables(self) -> frozenset[Var]:
        """The free variables."""
        inside = variables_of([child for child in self.children() if isinstance(child, (Formula, Term))])
        return inside.difference(self.bound) if isinstance(self, Exists) else inside

    @cached_property
    def subformulas(self) -> "tuple[Formula, ...]":
        """The formulas directly inside it."""
        if isinstance(self, Not | Exists):
            return (self.body,)
        return self.parts if isinstance(self, And | Or) else ()


class Atom(Formula):
    """One argument per column. Only a variable standing alone is bound by the atom."""

    relation: Node
    args: tuple[Term, ...]


class Equal(Formula):
    """Binds a variable on either side, if the other side is known."""

    left: Term
    right: Term


class Test(Formula):
    """A Boolean term. It fails where it gives NULL."""

    term: Term


class And(Formula):
    parts: tuple[Formula, ...]


class Or(Formula):
    parts: tuple[Formula, ...]


class Not(Formula):
    body: Formula


class Exists(Formula):
    bound: tuple[Var, ...]
    body: Formula


TRUE: Formula = And(())
FALSE: Formula = Or(())


def variables_of(parts: Iterable[Term | Formula]) -> frozenset[Var]:
    return frozenset().union(*[part.variables for part in parts])


def atoms_in(*formulas: Formula, negated: bool = True) -> list[Atom]:
    """The distinct atoms. Without `negated`, those under a negation are left out."""
    parts = post_order(
        formulas, lambda part: part.subformulas if negated or not isinstance(part, Not) else ()
    )
    return [part for part in parts if isinstance(part, Atom)]


def conjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, And) else (formula,)


def required(*formulas: Formula) -> Iterator[Formula]:
    """The parts that must all hold: the conjuncts, with those inside quantifiers."""
    for formula in formulas:
        yield from required(*formula.subformulas) if isinstance(formula, And | Exists) else [formula]


def disjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, Or) else (formula,)


def conjoin(parts: Iterable[Formula]) -> Formula:
    flat = {inner: None for part in parts for inner in conjuncts(part)}
    if FALSE in flat or [part for part in flat if isinstance(part, Not) and part.body in flat]:
        return FALSE
    return next(iter(flat)) if len(flat) == 1 else And(tuple(flat))


def disjoin(parts: Iterable[Formula]) -> Formula:
    flat = dict.fromkeys(inner for part in parts for inner in disjuncts(part))
    if TRUE in flat:
        return TRUE
    return next(iter(flat)) if len(flat) == 1 else Or(tuple(flat))


def negate(formula: Formula) -> Formula:
    if isinstance(formula, Not):
        return formula.body
    return FALSE if formula is TRUE else TRUE if formula is FALSE else Not(formula)


def exists(bound: Iterable[Var], body: Formula) -> Formula:
    used = tuple(filter(body.variables.__contains__, dict.fromkeys(bound)))
    if used and isinstance(body, Exists):
        return Exists(used + body.bound, body.body)
    return Exists(used, body) if used else body


def equal(left: Term, right: Term) -> Formula:
    if left is right and not isinstance(left, Call):  # a call may give NULL
        return TRUE
    if isinstance(left, Const) and isinstance(right, Const):
        return TRUE if left.value == right.value else FALSE
    if isinstance(left, Var) and isinstance(right, Var):
        return Equal(*sorted((left, right), key=lambda variable: variable.name))
    return Equal(right, left) if isinstance(right, Var) else Equal(left, right)


def with_parts(formula: Formula, change: Callable[[Formula], Formula]) -> Formula:
    """The formula with `change` applied to the formulas directly inside it."""
    match formula:
        case And(parts):
            return conjoin(map(change, parts))
        case Or(parts):
            return disjoin(map(change, parts))
        case Not(body):
            return negate(change(body))
        case Exists(bound, body):
            return exists(bound, change(body))
    return formula


def ordered(variables: Iterable[Var]) -> tuple[Var, ...]:
    """A repeatable order, which sets of nodes lack."""
    return tuple(sorted(variables, key=attrgetter("name", "type")))


def keeping(formula: Formula, kept: Iterable[Var]) -> Formula:
    """The formula with all its other free variables quantified."""
    return exists(ordered(formula.variables.difference(kept)), formula)


def renamed(variable: Var, taken: Iterable[Var]) -> Var:
    """A variable of the same label and type that is not taken."""
    names = {other.name for other in taken}
    candidates = (f"{variable.label}#{number}" for number in count())
    return Var(next(name for name in candidates if name not in names), variable.type)


def substitute(formula: Formula, values: Mapping[Var, Term]) -> Formula:
    """Put terms for free variables, renaming quantified variables that would capture them."""
    if formula.variables.isdisjoint(values):
        return formula
    match formula:
        case Atom(relation, args):
            return Atom(relation, tuple([replace_terms(arg, values) for arg in args]))
        case Equal(left, right):
            return equal(replace_terms(left, values), replace_terms(right, values))
        case Test(term):
            return Test(replace_terms(term, values))
    if not isinstance(formula, Exists):
        return with_parts(formula, lambda part: substitute(part, values))
    inner = {variable: values[variable] for variable in formula.variables if variable in values}
    incoming = variables_of(inner.values())
    taken = {*incoming, *formula.body.variables}
    bound = []
    for variable in formula.bound:
        bound.append(renamed(variable, taken) if variable in incoming else variable)
        taken.add(bound[-1])
        inner[variable] = bound[-1]
    return exists(bound, substitute(formula.body, inner))


def gives(formula: Formula, known: frozenset[Var] = frozenset()) -> frozenset[Var]:
    """`known`, and the variables that the formula limits to finitely many values once those are known."""
    if formula.variables <= known:
        return known
    match formula:
        case Atom(_, args):
            return known.union([arg for arg in args if isinstance(arg, Var)])
        case Equal(left, right):
            sides = ((left, right), (right, left))
            return known.union(
                one for one, other in sides if isinstance(one, Var) and other.variables <= known
            )
        case And(parts):
            while True:
                before = known
                for part in parts:
                    known = gives(part, known)
                if known == before or formula.variables <= known:
                    return known
        case Or(parts):
            return frozenset.intersection(*(gives(part, known) for part in parts))
        case Exists(bound, body):
            return known | gives(body, known.difference(bound)).difference(bound)
    return known


def is_safe(formula: Formula, known: frozenset[Var] = frozenset()) -> bool:
    return formula.variables <= gives(formula, known)


def opened(formula: Exists, taken: Iterable[Var]) -> tuple[tuple[Var, ...], Formula]:
    """The variables and the body of a quantifier, renamed apart from those that are taken."""
    clashing = set(taken)
    used = {*clashing, *formula.body.variables}
    names: dict[Var, Var] = {}
    for variable in formula.bound:
        names[variable] = renamed(variable, used) if variable in clashing else variable
        used.add(names[variable])
    changed = {old: new for old, new in names.items() if old is not new}
    return tuple(names.values()), substitute(formula.body, changed)


def replace(formula: Formula, literal: Formula, by: Formula) -> Formula:
    """Put a closed formula in the place of a literal, wherever its variables mean the same."""
    if formula is literal:
        return by
    if not literal.variables <= formula.variables:
        return formula
    return with_parts(formula, lambda part: replace(part, literal, by))
