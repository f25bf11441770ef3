"""Which relations are replaced by their definitions where they are used, and which stay atoms."""

from typing import NamedTuple

from probdb.logic.formulas import Atom, Defined, Formula, substitute, with_parts
from probdb.logic.program import Relation, names_in
from probdb.logic.terms import Term, Var
from probdb.planner.lifted.coins import Coin, Opaque, coins_of, is_spatial, size_of
from probdb.planner.lifted.independence import occurrences
from probdb.planner.spheres import has_sphere

_LARGEST_UNFOLDED = 300
_LARGEST_REPEATED = 6


class Definition(NamedTuple):
    """A relation as one formula over the variables of its head."""

    head: tuple[Var, ...]
    formula: Formula

    def of(self, args: tuple[Term, ...]) -> Formula:
        return substitute(self.formula, dict(zip(self.head, args, strict=True)))


class Unfolding:
    """A PROB rule must see a random relation's coins, so it unfolds the relation down to them.

    Other rules see a large relation as one opaque atom. Otherwise each rule of a long chain would repeat all
    the rules before it. A formula with such atoms is an *outline*.
    """

    def __init__(self) -> None:
        self.definitions: dict[str, Definition] = {}  # what stands for each relation that is no plain table
        self.originals: dict[str, Definition] = {}  # of each random relation, one level deep
        self.outlines: dict[Formula, Formula] = {}  # what each expanded formula was before
        self._wholes: dict[str, Definition] = {}  # of the opaque relations that a query may unfold

    def add_random(self, relation: Relation, whole: Definition, coins: set[Coin]) -> bool:
        """Records a random relation and its own coins. Returns whether it needs a table of its tuples."""
        size = size_of(whole.formula)
        is_large = has_sphere(whole.formula) or any(map(is_spatial, coins_of(whole.formula)))
        if size <= (_LARGEST_UNFOLDED if is_large else _LARGEST_REPEATED):
            self.definitions[relation.name] = whole
            return False
        self.make_opaque([relation], coins)
        if size <= _LARGEST_UNFOLDED:
            self._wholes[relation.name] = whole
        return not is_large

    def make_opaque(self, component: list[Relation], own: set[Coin]) -> None:
        """Let each relation be one atom that rests on the component's own coins and those below it."""
        used = names_in(*(rule.body for relation in component for rule in relation.rules))
        below = (coins_of(self.definitions[name].formula) for name in used if name in self.definitions)
        coins = frozenset(own).union(*below)
        for relation in component if coins else ():
            head = tuple(Var(f"column#opaque{place}", kind) for place, kind in enumerate(relation.types))
            opaque = Opaque(relation.name, coins, bool(relation.cycle))
            self.definitions[relation.name] = Definition(head, Atom(opaque, head))

    def whole(self, formula: Formula) -> Formula:
        return self.expanded(self.outlined(formula))

    def outlined(self, formula: Formula) -> Formula:
        """The formula with the small random relations and the spatial ones unfolded."""
        if isinstance(formula, Atom) and isinstance(formula.relation, Defined):
            unfolded = self.definitions.get(formula.relation.name)
            return unfolded.of(formula.args) if unfolded else formula
        return with_parts(formula, self.outlined)

    def expanded(self, outline: Formula) -> Formula:
        """Unfold the opaque relations that can be, unless they share coins with one that can't."""
        if not self._wholes:
            return outline
        relations = (found.atom.relation for found in occurrences(outline))
        staying = [each for each in relations if isinstance(each, Opaque) and each.name not in self._wholes]

        def expand(part: Formula) -> Formula:
            if not (isinstance(part, Atom) and isinstance(opaque := part.relation, Opaque)):
                return with_parts(part, expand)
            is_free = all(opaque.coins.isdisjoint(other.coins) for other in staying)
            return self._wholes[opaque.name].of(part.args) if is_free else part

        if (whole := expand(outline)) is not outline:
            self.outlines[whole] = outline
        return whole
