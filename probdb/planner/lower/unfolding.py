"""Which relations are replaced by their definitions where they are used, and which stay atoms."""

from probdb.logic.formulas import Atom, Defined, Formula, with_parts
from probdb.logic.program import Relation
from probdb.logic.terms import Var
from probdb.planner.lifted.coins import Coin, Folded, coins_of, size_of
from probdb.planner.lifted.independence import occurrences
from probdb.planner.lower.definitions import Definition
from probdb.planner.rules.branches import names_in
from probdb.planner.spatial.balls import has_ball

_LARGEST_UNFOLDED = 300
_LARGEST_REPEATED = 6


class Unfolding:
    """Queries see a random relation's coins. Rules see a large one as a table, or a chain would repeat."""

    def __init__(self) -> None:
        self.definitions: dict[str, Definition] = {}  # what stands for each relation that is no plain table
        self.outlines: dict[Formula, Formula] = {}  # what each expanded formula was before
        self._wholes: dict[str, Definition] = {}  # of the folded relations that a query may unfold

    def add_random(self, relation: Relation, whole: Definition, coins: set[Coin]) -> bool:
        """Returns whether the relation needs a table of its possible tuples now. `coins` are its own."""
        size = size_of(whole.formula)
        is_spatial = has_ball(whole.formula) or any(coin.is_spread for coin in coins_of(whole.formula))
        if size <= (_LARGEST_UNFOLDED if is_spatial else _LARGEST_REPEATED):
            self.definitions[relation.name] = whole
            return False
        self.fold([relation], coins)
        if size <= _LARGEST_UNFOLDED:
            self._wholes[relation.name] = whole
        return not is_spatial

    def fold(self, component: list[Relation], own: set[Coin]) -> None:
        """Let each relation be one atom that rests on the component's own coins and those below it."""
        used = names_in(*(rule.body for relation in component for rule in relation.rules))
        below = (coins_of(self.definitions[name].formula) for name in used if name in self.definitions)
        coins = frozenset(own).union(*below)
        for relation in component if coins else ():
            head = tuple(Var(f"column#folded{place}", kind) for place, kind in enumerate(relation.types))
            folded = Folded(relation.name, coins, bool(relation.cycle))
            self.definitions[relation.name] = Definition(head, Atom(folded, head))

    def outlined(self, formula: Formula) -> Formula:
        """The formula as a rule sees it."""
        if isinstance(formula, Atom) and isinstance(formula.relation, Defined):
            unfolded = self.definitions.get(formula.relation.name)
            return unfolded.of(formula.args) if unfolded else formula
        return with_parts(formula, self.outlined)

    def expanded(self, outline: Formula) -> Formula:
        """Unfold the folded relations that can be, unless they share coins with one that can't."""
        if not self._wholes:
            return outline
        relations = (found.atom.relation for found in occurrences(outline))
        opaque = [each for each in relations if isinstance(each, Folded) and each.name not in self._wholes]

        def expand(part: Formula) -> Formula:
            if not (isinstance(part, Atom) and isinstance(folded := part.relation, Folded)):
                return with_parts(part, expand)
            is_free = all(folded.coins.isdisjoint(other.coins) for other in opaque)
            return self._wholes[folded.name].of(part.args) if is_free else part

        if (whole := expand(outline)) is not outline:
            self.outlines[whole] = outline
        return whole
