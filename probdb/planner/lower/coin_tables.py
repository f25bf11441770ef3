"""The tables of coins and choices: each tuple with p and 1 − p, and the checks on those numbers."""

from collections.abc import Sequence
from functools import partial

from probdb.logic.formulas import Atom, conjoin
from probdb.logic.program import Relation, Rule
from probdb.logic.span import Span
from probdb.logic.terms import INT, REAL, TEXT, Aggregate, Call, Const, Term, Var, cast, const
from probdb.plan.nodes import CHOICE_SLACK, Check, Table, Values
from probdb.plan.scalars import ONE, ZERO, positive, real, test, when
from probdb.planner.context import Context, Statements
from probdb.planner.lifted.coins import Coin
from probdb.planner.lower.aggregation import aggregated
from probdb.planner.lower.block import selected
from probdb.planner.lower.bodies import head_table, typed_head
from probdb.planner.lower.joins import rows, union


def coin_name(relation: Relation, rule: Rule) -> str:
    """The name of the coin that one rule has to itself."""
    return f"{relation.name}#{relation.rules.index(rule)}"


def declare(context: Context, coin: Coin, statements: Statements) -> Coin:
    context.coins[coin] = statements
    context.recipes[coin] = partial(_coin_table, context, coin)
    return coin


def _coin_table(context: Context, coin: Coin) -> Table:
    statements = context.coins[coin]
    relation = statements.relation
    types = tuple(term.type for term in statements.head) if statements.head else relation.types
    columns = tuple(context.fresh("column", kind) for kind in types)
    if coin.choice_keys is not None and any(rule.weight is None for rule in statements.rules):
        return _uniform(context, members(context, coin), columns, coin.choice_keys)
    p = context.fresh("p", REAL)
    facts = tuple([(*values, 1.0 if weight is None else weight) for values, weight in statements.facts])
    weighted = (_weighted(context, statements, rule, columns) for rule in statements.rules)
    table = union([Values(facts, (*types, REAL)), *weighted], (*types, REAL), distinct=False)
    q, read = real("-", ONE, p), (*columns, p)
    if coin.choice_keys is not None:
        table = rows(context, Atom(table, read), read)
        _check_one_each(context, table, columns, relation, relation.span)
        _check_sum(context, table, columns, relation)
    elif len(statements.rules) + len(statements.facts) > 1 and not _is_keyed(context, table):
        # Several statements about one tuple are independent causes of it.
        merged = [*columns, Aggregate("prob_or", (p,), REAL), Aggregate("prob_and", (q,), REAL)]
        table = selected(context, table, read, merged, group=columns)
        read = (*read, q := context.fresh("q", REAL))
    return selected(context, table, read, [*columns, p, q], positive(p))


def members(context: Context, coin: Coin) -> Table:
    """The tuples of a uniform choice."""
    relation, rule = context.coins[coin].relation, context.coins[coin].rules[0]
    return head_table(context, rule, typed_head(relation, rule))


def no_pick(context: Context, choice: Coin) -> Table:
    """For each key, the probability that the choice picks nothing."""
    *columns, p, _ = (context.fresh("column", kind) for kind in context.table(choice).types)
    total, keys = Aggregate("sum", (p,), REAL), columns[: choice.choice_keys]
    rest = when(test("<", total, 1 - CHOICE_SLACK), real("-", ONE, total), ZERO)
    return selected(context, context.table(choice), [*columns, p], [*keys, rest], group=keys)


def _uniform(context: Context, tuples: Table, columns: tuple[Var, ...], keys: int) -> Table:
    size = context.fresh("size", INT)
    sizes = aggregated(context, Atom(tuples, columns), [*columns[:keys], Aggregate("count", (), INT)])
    share = real("/", ONE, size)
    body = conjoin([Atom(tuples, columns), Atom(sizes, (*columns[:keys], size))])
    return rows(context, body, [*columns, share, real("-", ONE, share)])


def _weighted(context: Context, statements: Statements, rule: Rule, columns: tuple[Var, ...]) -> Table:
    assert rule.weight is not None
    head = (cast(term, each.type) for term, each in zip(statements.head or rule.head, columns, strict=True))
    table = head_table(context, rule, (*head, weight := cast(rule.weight, REAL)))
    name = statements.relation.name
    if statements.relation.choice_keys is None:
        _check_one_each(context, table, columns, statements.relation, rule.span)
    is_sound = isinstance(weight, Const) and 0 <= float(weight.value) <= 1
    if not is_sound and not context.properties.is_probability(table, len(columns)):
        p = context.fresh("p", REAL)
        is_outside = test("not", test("and", test(">=", p, ZERO), test("<=", p, ONE)))
        faults = selected(
            context, table, [*columns, p], [_text(*_shown(name, columns), " gets ", p)], is_outside
        )
        subject = f"the numbers of {name} are from 0 to 1"
        message = "a probability must be a number from 0 to 1, but "
        hint = "Scale the expression, or add a condition that leaves such rows out."
        context.checks.append(Check(faults, subject, message, hint, rule.span))
    return table


def _is_keyed(context: Context, table: Table) -> bool:
    return context.properties.unique(table, frozenset(range(len(table.types) - 1)))


def _check_one_each(
    context: Context, table: Table, columns: tuple[Var, ...], relation: Relation, span: Span
) -> None:
    if _is_keyed(context, table):
        return
    p, low, high = (context.fresh("p", REAL) for _ in range(3))
    extremes = [Aggregate(name, (p,), REAL) for name in ("min", "max")]
    ranges = aggregated(context, Atom(table, (*columns, p)), [*columns, *extremes])
    text = _text(*_shown(relation.name, columns), " gets both ", low, " and ", high)
    faults = selected(context, ranges, [*columns, low, high], [text], test("<", low, high))
    sign, noun = ("::", "probabilities") if relation.choice_keys is None else (":~:", "weights")
    subject, message = f"no tuple of {relation.name} has two {noun}", f"a tuple has two {noun}: "
    hint = f"Combine them with an aggregate, as in {relation.name}(...) {sign} max(p) :- ..."
    context.checks.append(Check(faults, subject, message, hint, span))


def _check_sum(context: Context, table: Table, columns: tuple[Var, ...], relation: Relation) -> None:
    keys, p, total = columns[: relation.choice_keys], context.fresh("p", REAL), context.fresh("total", REAL)
    totals = aggregated(context, Atom(table, (*columns, p)), [*keys, Aggregate("sum", (p,), REAL)])
    text = _text(*(_shown(relation.name, keys, "; ...)") if keys else [relation.name]), " sum to ", total)
    faults = selected(context, totals, [*keys, total], [text], test(">", total, 1 + CHOICE_SLACK))
    subject = f"the weights of {relation.name} sum to at most 1"
    message = "the weights of a choice sum to at most 1, but those of "
    hint = "Divide them by their sum, or write `uniform`."
    context.checks.append(Check(faults, subject, message, hint, relation.span))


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
