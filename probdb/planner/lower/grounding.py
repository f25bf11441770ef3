"""The lineage of a hard formula, as a ground program with one table of instances per rule."""

from probdb.logic.formulas import FALSE, TRUE, Atom, Formula, Not, conjoin, disjuncts, ordered, variables_of
from probdb.logic.terms import REAL, Call, Term, Var, cast
from probdb.plan.nodes import Clause, Coins, Ground, Lineage, Table
from probdb.planner.context import Context
from probdb.planner.lifted.circuit import Counted
from probdb.planner.lifted.coins import Coin, Opaque, is_random, possible
from probdb.planner.lifted.simplify import flattened, simplify
from probdb.planner.lower.joins import rows


def lineage(context: Context, counted: Counted, bindings: Formula) -> Table:
    """The formula's variables, p and 1 − p, for each of the bindings."""
    head = ordered(counted.variables)
    grounder = _Grounder(context)
    grounder.define("goal", head, counted.formula, bindings)
    return grounder.lineage(head, counted.reason)


def conditional_lineage(
    context: Context, both: Counted, given: Formula, bindings: Formula, head: tuple[Var, ...]
) -> Table:
    """For each binding of `head`, p and 1 − p of `both` among the sampled worlds in which `given` holds."""
    grounder, table = _Grounder(context), rows(context, bindings, head)
    for name, formula in ("goal", both.formula), ("given", given):
        own = tuple(variable for variable in head if variable in formula.variables)
        grounder.define(f"{name} formula", own, formula, TRUE)
        body = Ground(f"{name} formula", tuple(map(head.index, own)))
        grounder.clauses.append(Clause(Ground(name, tuple(range(len(head)))), (body,), table))
    return grounder.lineage(head, both.reason, "given")


def _name(relation: Coin | Opaque) -> str:
    return f"{'coin' if isinstance(relation, Coin) else 'relation'} {relation.name}"


class _Grounder:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._seen: set[Opaque] = set()
        self._parts = 0
        self.clauses: list[Clause] = []
        self._coins: dict[Coin, None] = {}
        self._waiting: list[Opaque] = []

    def lineage(self, head: tuple[Var, ...], reason: str, given: str | None = None) -> Lineage:
        """The lineage of the clauses so far, and of the relations that they read."""
        context = self._context
        while self._waiting:
            opaque = self._waiting.pop()
            definition = context.unfolding.originals[opaque.name]
            self.define(_name(opaque), definition.head, definition.formula, TRUE)
        types = (*(variable.type for variable in head), REAL, REAL)
        coins = tuple(Coins(_name(coin), context.table(coin), coin.choice_keys) for coin in self._coins)
        return Lineage(coins, tuple(self.clauses), "goal", types, context.span, reason, given)

    def define(self, name: str, head: tuple[Var, ...], formula: Formula, bindings: Formula) -> None:
        for branch in disjuncts(simplify(formula)) or [FALSE]:  # what never holds has a clause too
            _, parts = flattened(head, branch, is_random)
            instances = conjoin([bindings, *map(possible, parts)])
            literals = [self._literal(part, instances) for part in parts if is_random(part)]
            columns = list(dict.fromkeys([*head, *(arg for _, args, _ in literals for arg in args)]))
            body = (
                Ground(each, tuple(map(columns.index, args)), positive) for each, args, positive in literals
            )
            table = rows(self._context, instances, columns)
            self.clauses.append(Clause(Ground(name, tuple(range(len(head)))), tuple(body), table))

    def _literal(self, part: Formula, instances: Formula) -> tuple[str, tuple[Term, ...], bool]:
        positive = not isinstance(part, Not)
        formula = part.body if isinstance(part, Not) else part
        if isinstance(formula, Atom) and isinstance(relation := formula.relation, Coin | Opaque):
            types = self._context.table(relation).types
            args = tuple(cast(arg, kind) for arg, kind in zip(formula.args, types, strict=False))
            # A negated atom whose argument is NULL holds, so it can't be a column of the instances.
            if positive or not any(isinstance(arg, Call) for arg in args):
                self._use(relation)
                return _name(relation), args, positive
        self._parts += 1
        name, head = f"part {self._parts}", ordered(variables_of([formula]))
        self.define(name, head, formula, Atom(rows(self._context, instances, head), head))
        return name, head, positive

    def _use(self, relation: Coin | Opaque) -> None:
        if isinstance(relation, Coin):
            self._coins[relation] = None
        elif relation not in self._seen:
            self._seen.add(relation)
            self._waiting.append(relation)
