"""Deterministic formulas as joins. A random atom here stands for the relation's possible tuples."""

from collections.abc import Sequence

from probdb.logic.formulas import (
    FALSE,
    TRUE,
    And,
    Atom,
    Equal,
    Exists,
    Formula,
    Not,
    Or,
    Test,
    conjoin,
    conjuncts,
    disjoin,
    exists,
    gives,
    is_safe,
    keeping,
    ordered,
    substitute,
    variables_of,
)
from probdb.logic.node import per_node
from probdb.logic.terms import ANY, REAL, Call, Term, Var, const
from probdb.plan.nodes import Table, Union, Values
from probdb.plan.scalars import may_be_null, test
from probdb.planner.context import Context
from probdb.planner.lower.block import Block
from probdb.planner.lower.subjects import Join, Negation
from probdb.planner.spheres import InSphere, has_sphere, unfolded


def rows(context: Context, formula: Formula, outputs: Sequence[Term], *, distinct: bool = True) -> Table:
    """The outputs for each binding that makes the formula true, and gives none of them NULL."""
    needed = variables_of(outputs)
    formula = context.normalise(keeping(formula, needed))
    body = formula.body if isinstance(formula, Exists) else formula
    if isinstance(body, Or):
        parts = [rows(context, part, outputs, distinct=False) for part in body.parts]
        return union(parts, tuple(output.type for output in outputs), distinct=distinct)
    block = Block(context)
    require(block, body)
    if not needed <= block.known:  # Simplifying drops a variable only from a formula that never holds.
        block.is_empty = True
    for output in filter(may_be_null, outputs):
        block.keep(test("present", output))
    return block.select(outputs, distinct=distinct)


def estimated_rows(context: Context, atom: Atom) -> float:
    plain = Atom(atom.relation, tuple(ANY if isinstance(arg, Call) else arg for arg in atom.args))
    return context.properties.rows(rows(context, plain, ordered(plain.variables), distinct=False))


def union(parts: Sequence[Table], types: tuple[str, ...], *, distinct: bool) -> Table:
    kept = tuple(part for part in parts if part is not Values((), types))
    if not kept:
        return Values((), types)
    listed = [part for part in kept if isinstance(part, Values)]
    if len(listed) == len(kept) and REAL not in types:  # in SQL, NaN equals itself
        together = [row for part in listed for row in part.rows]
        return Values(tuple(dict.fromkeys(together) if distinct else together), types)
    return kept[0] if len(kept) == 1 and not distinct else Union(kept, distinct)


def require(block: Block, formula: Formula) -> None:
    """Keep and extend the block's rows so that the formula holds. A row may come out several times."""
    parts = _prepared(block, formula)
    while parts and not block.is_empty:
        known = block.known
        part = parts[0] if isinstance(parts[0], Atom) else min(parts, key=lambda each: _rank(each, known))
        if _rank(part, known) < _STUCK:
            parts.remove(part)
            parts += _add(block, part)
        else:
            loose = _loosened(conjoin(parts), known)
            assert gives(loose, known) > known, "a formula is not range-restricted"
            require(block, loose)


_STUCK = 5
_stands_alone = per_node(is_safe)


def _rank(part: Formula, known: frozenset[Var]) -> int:
    """Joins come before lookups, so that DuckDB is free to order them."""
    if isinstance(part, Atom):
        return 0
    if isinstance(part, Exists | Or) and _has_atom(part) and _stands_alone(part):
        return 2
    if not is_safe(part, known):
        return _STUCK
    if not _has_atom(part):
        return 1 if isinstance(part, Equal) or part.variables <= known else 4
    return 3 if part.variables <= known else 4


def _prepared(block: Block, formula: Formula) -> list[Formula]:
    """The conjuncts, with those quantifiers opened that need their neighbours' variables."""
    context = block.context
    parts: list[Formula] = []
    waiting = list(reversed(conjuncts(formula)))
    while waiting:
        part = waiting.pop()
        if part in block.holding:
            continue
        block.holding[part] = None
        if has_sphere(part) and (summed := context.normalise(part)) is not part:
            waiting += reversed(conjuncts(summed))
        elif isinstance(part, Atom) and isinstance(part.relation, InSphere):
            waiting += reversed(conjuncts(unfolded(part)))
        elif isinstance(part, Exists) and (has_sphere(part) or not _stands_alone(part)):
            names = {variable: context.fresh(variable.label, variable.type) for variable in part.bound}
            waiting += reversed(conjuncts(substitute(part.body, names)))
        else:
            parts.append(part)
    block.is_empty |= FALSE in parts
    parts = context.choose(Join(block, parts)) or parts
    return sorted(parts, key=lambda part: isinstance(part, Atom) and _is_listed(context, part))


def _is_listed(context: Context, atom: Atom) -> bool:
    """A program's own facts come last, where they may be mere conditions on stored columns."""
    return isinstance(context.table(atom.relation), Values)


def _add(block: Block, part: Formula) -> list[Formula]:
    unknown = part.variables - block.known
    match part:
        case Atom(relation, args):
            return block.join(block.context.table(relation), args)
        case Equal(Var() as variable, value) if variable in unknown:
            block.bind(variable, value)
        case Equal(value, Var() as variable) if variable in unknown:
            block.bind(variable, value)
        case Exists() | Or() if unknown:
            return block.join(*_subquery(block, part))
        case Exists() | Or() if _has_atom(part) and _stands_alone(part):
            block.attach(*_subquery(block, part, distinct=False), "semi")
        case Not(body) if fails := block.context.choose(Negation(block, body)):
            block.keep(fails)
        case Not(Atom() | Exists() as body) if not has_sphere(body):
            block.attach(*_subquery(block, body, distinct=False), "anti")
        case _:
            block.keep(holds(block, part))
    return []


def holds(block: Block, formula: Formula) -> Term:
    """A Boolean for a formula whose variables are all known. NULL counts as false."""
    match formula:
        case Equal(left, right):
            return test("==", left, right)
        case Test(term):
            return term
        case And(parts) | Or(parts):
            if not parts:
                return const(formula is TRUE)
            return test("and" if isinstance(formula, And) else "or", *(holds(block, part) for part in parts))
        case Not(body):
            return block.context.choose(Negation(block, body)) or test("not", holds(block, body))
        case Atom(InSphere()):
            return holds(block, unfolded(formula))
    (marker,), _ = block.lookup(*_subquery(block, formula, marked=True))
    return test("present", marker)


def _subquery(
    block: Block, formula: Formula, *, distinct: bool = True, marked: bool = False
) -> tuple[Table, tuple[Term, ...]]:
    """A table of the formula, and the terms that its columns are matched with."""
    context = block.context
    if isinstance(formula, Atom):
        args = tuple(dict.fromkeys(arg for arg in formula.args if arg is not ANY and arg.variables))
        variables = tuple(context.fresh("argument", arg.type) for arg in args)
        names = dict(zip(args, variables, strict=True))
        formula = Atom(formula.relation, tuple(names.get(arg, arg) for arg in formula.args))
    else:
        args = variables = ordered(formula.variables)
        if not _stands_alone(formula):
            bindings = block.bindings(variables)
            branches = formula.parts if isinstance(formula, Or) else (formula,)
            formula = disjoin(conjoin([bindings, branch]) for branch in branches)
    outputs = (*variables, const(True)) if marked else variables
    return rows(context, formula, outputs, distinct=distinct), args


def _loosened(formula: Formula, known: frozenset[Var]) -> Formula:
    """A weaker formula that limits the same variables, without the parts that need others."""
    limited = gives(formula, known)
    if formula.variables <= limited and not isinstance(formula, And):
        return formula
    match formula:
        case And(parts):
            kept = []
            while known != limited:
                part = next(part for part in parts if gives(part, known) != known)
                kept.append(_loosened(part, known))
                known = gives(part, known)
            return conjoin(kept)
        case Or(parts):
            branches = [_loosened(part, known) for part in parts]
            return disjoin(keeping(branch, limited) for branch in branches)
        case Exists(bound, body):
            return exists(bound, _loosened(body, known.difference(bound)))
        case Atom(relation, args):
            return Atom(relation, tuple(arg if arg.variables <= limited else ANY for arg in args))
    return TRUE


@per_node
def _has_atom(formula: Formula) -> bool:
    return isinstance(formula, Atom) or any(map(_has_atom, formula.subformulas))
