"""Whether deterministic conditions can hold together, whatever the data."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import permutations

from probdb.logic.formulas import And, Atom, Equal, Formula, Not, Or, Test, negate
from probdb.logic.graphs import DisjointSets
from probdb.logic.node import per_node
from probdb.logic.terms import BOOL, Call, Const, Term

_MOST_CASES = 16


def precedes(left: Term, right: Term) -> Formula:
    """A total order, in which NaN has a place too."""
    return Test(Call("precedes", (left, right), BOOL))


class _Classes(DisjointSets[Term]):
    """Terms that are known to be equal. A constant is the root of its class."""

    def merge(self, left: Term, right: Term) -> bool:
        """Notes that the two are equal. Returns False if they can't be."""
        one, other = self.root(left), self.root(right)
        if one is other:
            return True
        if isinstance(one, Const) and isinstance(other, Const):
            return one.value == other.value
        self.join(*((other, one) if isinstance(one, Const) else (one, other)))
        return True

    def value(self, term: Term) -> Hashable:
        """Terms with the same value here are equal, or both NULL."""
        term = self.root(term)
        return (term.value,) if isinstance(term, Const) and term.value == term.value else term

    def meaning(self, literal: Formula) -> Hashable:
        """Literals with the same meaning here hold together."""
        match literal:
            case Equal(left, right):
                return frozenset((self.value(left), self.value(right)))
            case Atom(relation, args):
                return relation, *map(self.value, args)
            case Test(Call(function, args)):
                return function, *((self.value(arg), arg.type) for arg in args)
        return literal


def satisfiable(
    conditions: Iterable[Formula], equal: Iterable[tuple[Term, Term]] = (), cases: int = _MOST_CASES
) -> bool:
    """False only if the conditions, and the equality of some pairs, contradict each other."""
    literals = dict.fromkeys(literal for condition in conditions for literal in _literals(condition))
    pairs = [*equal, *((each.left, each.right) for each in literals if isinstance(each, Equal))]
    classes = _Classes()
    if not all(classes.merge(*pair) for pair in pairs) or _denied(list(literals), pairs, classes):
        return False
    if _circular([(classes.root(a), classes.root(b), strict) for a, b, strict in _orders(literals)]):
        return False
    for literal in literals:
        if isinstance(literal, Or) and len(literal.parts) <= cases:
            others = [other for other in literals if other is not literal]
            return any(satisfiable([*others, p], pairs, cases // len(literal.parts)) for p in literal.parts)
    return True


@per_node
def _literals(formula: Formula) -> tuple[Formula, ...]:
    match formula:
        case And(parts):
            return tuple(literal for part in parts for literal in _literals(part))
        case Not(Or(parts)):
            return tuple(literal for part in parts for literal in _literals(negate(part)))
        case Not(And(parts)):
            return (Or(tuple(map(negate, parts))),)
    return (formula,)


def _denied(literals: list[Formula], pairs: list[tuple[Term, Term]], classes: _Classes) -> bool:
    """Whether a negated literal is sure to hold."""
    denied = [literal.body for literal in literals if isinstance(literal, Not)]
    if not denied:
        return False
    held = {classes.meaning(literal) for literal in literals}
    held.update(frozenset([classes.value(left)]) for left, _ in pairs)
    # A call may give NULL, and so need not equal itself.
    sides = (literal.left for literal in denied if isinstance(literal, Equal))
    held.update(frozenset([classes.value(side)]) for side in sides if not isinstance(side, Call))
    return not held.isdisjoint(map(classes.meaning, denied))


def _orders(literals: Iterable[Formula]) -> Iterator[tuple[Term, Term, bool]]:
    for literal in literals:
        match literal:
            case Test(Call("<" | "<=" | "precedes" as sign, (left, right))):
                yield left, right, sign != "<="
            case Test(Call(">" | ">=" as sign, (left, right))):
                yield right, left, sign == ">"


def _circular(orders: list[tuple[Term, Term, bool]]) -> bool:
    """Whether some term would have to be less than itself."""
    terms = {term for low, high, _ in orders for term in (low, high)}
    numbers = [(t, t.value) for t in terms if isinstance(t, Const) and isinstance(t.value, int | float)]
    below = {*orders, *((low, high, a < b) for (low, a), (high, b) in permutations(numbers, 2) if a <= b)}
    for middle in terms:
        into = [(low, strict) for low, high, strict in below if high is middle]
        out = [(high, strict) for low, high, strict in below if low is middle]
        below |= {(low, high, one or other) for low, one in into for high, other in out}
    return any(low is high and strict for low, high, strict in below)
