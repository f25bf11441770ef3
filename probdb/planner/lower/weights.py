"""The tables of coins and choices: each tuple with p and 1 − p, and the checks on those numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from probdb.logic.formulas import Atom, conjoin
from probdb.logic.program import Fact, Relation, Rule
from probdb.logic.span import Span
from probdb.logic.terms import INT, REAL, TEXT, Aggregate, Call, Const, Term, Var, cast, const
from probdb.plan.nodes import CHOICE_SLACK, Check, Table, Values
from probdb.plan.scalars import ONE, ZERO, has_aggregate, positive, real, test, when
from probdb.planner.lifted.coins import possible
from probdb.planner.lower.block import Block
from probdb.planner.lower.joins import union

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


@dataclass(frozen=True)
class Statements:
    """Statements of one relation that together make one coin per tuple, or one choice."""

    relation: Relation
    rules: tuple[Rule, ...]
    facts: tuple[Fact, ...] = ()
    head: tuple[Term, ...] | None = None  # in place of the one rule's own


def coin_table(planner: "Planner", statements: Statements) -> tuple[Table, list[Check]]:
    relation = statements.relation
    types = tuple(term.type for term in statements.head) if statements.head else relation.types
    columns = tuple(planner.fresh("column", kind) for kind in types)
    if relation.choice_keys is not None and any(rule.weight is None for rule in statements.rules):
        return _uniform(planner, members(planner, statements), columns, relation.choice_keys), []
    p = planner.fresh("p", REAL)
    checks: list[Check] = []
    parts = [
        Values(
            tuple([(*values, 1.0 if weight is None else weight) for values, weight in statements.facts]),
            (*types, REAL),
        )
    ]
    parts += [_weighted(planner, statements, rule, columns, checks) for rule in statements.rules]  # type: ignore[misc]
    table = union(parts, (*types, REAL), distinct=False)
    chances: list[Term] = [p, real("-", ONE, p)]
    if relation.choice_keys is not None:
        table = planner.rows(Atom(table, (*columns, p)), (*columns, p))
        checks += _one_each(planner, table, columns, relation, relation.span, "weights")
        checks.append(_at_most_one(planner, table, columns, relation))
    elif len(statements.rules) + len(statements.facts) > 1 and not _is_keyed(planner, table):
        block = Block(planner)
        block.join(table, (*columns, p))
        folds = [
            Aggregate(name, (chance,), REAL)
            for name, chance in zip(("prob_or", "prob_and"), chances, strict=True)
        ]
        table = block.select([*columns, *folds], group=columns, distinct=False)
        chances = [p, planner.fresh("q", REAL)]
    block = Block(planner)
    block.join(table, (*columns, *(chance for chance in chances if isinstance(chance, Var))))
    block.keep(positive(p))
    return block.select([*columns, *chances], distinct=False), checks


def members(planner: "Planner", statements: Statements) -> Table:
    """The tuples of a uniform choice."""
    return planner.rule_table(statements.relation, statements.rules[0])


def no_pick(planner: "Planner", choice: Table, keys: int) -> Table:
    """For each key, the probability that the choice picks nothing."""
    *columns, p, _ = (planner.fresh("column", kind) for kind in choice.types)
    total = Aggregate("sum", (p,), REAL)
    block = Block(planner)
    block.join(choice, (*columns, p))
    rest = when(test("<", total, 1 - CHOICE_SLACK), real("-", ONE, total), ZERO)
    return block.select([*columns[:keys], rest], group=columns[:keys], distinct=False)


def _uniform(planner: "Planner", tuples: Table, columns: tuple[Var, ...], keys: int) -> Table:
    size = planner.fresh("size", INT)
    sizes = planner.aggregated(Atom(tuples, columns), [*columns[:keys], Aggregate("count", (), INT)])
    share = real("/", ONE, size)
    body = conjoin([Atom(tuples, columns), Atom(sizes, (*columns[:keys], size))])
    return planner.rows(body, [*columns, share, real("-", ONE, share)])


def _weighted(
    planner: "Planner", statements: Statements, rule: Rule, columns: tuple[Var, ...], checks: list[Check]
) -> Table:
    assert rule.weight is not None
    head = (
        cast(term, column.type) for term, column in zip(statements.head or rule.head, columns, strict=True)
    )
    outputs = [*head, cast(rule.weight, REAL)]
    body = possible(planner.body(rule))
    table = (
        planner.aggregated(body, outputs) if any(map(has_aggregate, outputs)) else planner.rows(body, outputs)
    )
    name = statements.relation.name
    if statements.relation.choice_keys is None:
        checks += _one_each(planner, table, columns, statements.relation, rule.span, "probabilities")
    is_sound = isinstance(weight := outputs[-1], Const) and 0 <= float(weight.value) <= 1
    if not is_sound and not planner.properties.is_probability(table, len(columns)):
        block = Block(planner)
        block.join(table, (*columns, p := planner.fresh("p", REAL)))
        block.keep(test("not", test("and", test(">=", p, ZERO), test("<=", p, ONE))))
        faults = block.select([_text(*_shown(name, columns), " gets ", p)], distinct=False)
        hint = "Scale the expression, or add a condition that leaves such rows out."
        checks.append(
            Check(
                faults,
                f"the numbers of {name} are from 0 to 1",
                "a probability must be a number from 0 to 1, but ",
                hint,
                rule.span,
            )
        )
    return table


def _is_keyed(planner: "Planner", table: Table) -> bool:
    return planner.properties.unique(table, frozenset(range(len(table.types) - 1)))


def _one_each(
    planner: "Planner", table: Table, columns: tuple[Var, ...], relation: Relation, span: Span, noun: str
) -> list[Check]:
    if _is_keyed(planner, table):
        return []
    p, low, high = (planner.fresh("p", REAL) for _ in range(3))
    extremes = [Aggregate(name, (p,), REAL) for name in ("min", "max")]
    block = Block(planner)
    block.join(planner.aggregated(Atom(table, (*columns, p)), [*columns, *extremes]), (*columns, low, high))
    block.keep(test("<", low, high))
    faults = block.select(
        [_text(*_shown(relation.name, columns), " gets both ", low, " and ", high)], distinct=False
    )
    sign = "::" if relation.choice_keys is None else ":~:"
    hint = f"Combine them with an aggregate, as in {relation.name}(...) {sign} max(p) :- ..."
    return [
        Check(faults, f"no tuple of {relation.name} has two {noun}", f"a tuple has two {noun}: ", hint, span)
    ]


def _at_most_one(planner: "Planner", table: Table, columns: tuple[Var, ...], relation: Relation) -> Check:
    keys = columns[: relation.choice_keys]
    p, total = planner.fresh("p", REAL), planner.fresh("total", REAL)
    block = Block(planner)
    block.join(
        planner.aggregated(Atom(table, (*columns, p)), [*keys, Aggregate("sum", (p,), REAL)]), (*keys, total)
    )
    block.keep(test(">", total, 1 + CHOICE_SLACK))
    subject = _shown(relation.name, keys, "; ...)") if keys else [relation.name]
    faults = block.select([_text(*subject, " sum to ", total)], distinct=False)
    message = "the weights of a choice sum to at most 1, but those of "
    return Check(
        faults,
        f"the weights of {relation.name} sum to at most 1",
        message,
        "Divide them by their sum, or write `uniform`.",
        relation.span,
    )


def _shown(name: str, columns: Sequence[Var], end: str = ")") -> list[Term | str]:
    pieces: list[Term | str] = [f"{name}("]
    for place, column in enumerate(columns):
        quote = "'" if column.type == TEXT else ""
        pieces += [", " * bool(place) + quote, column, quote]
    return [*pieces, end]


def _text(*pieces: Term | str) -> Term:
    return Call(
        "concat", tuple(const(piece) if isinstance(piece, str) else piece for piece in pieces if piece), TEXT
    )
