"""Reads a body as a flat join, however the user divided it into quantifiers, helpers and named values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from probdb.logic import formulas as f
from probdb.logic.formulas import Atom, Defined, Equal, Exists, Formula, Test, conjoin, conjuncts
from probdb.logic.program import Kind
from probdb.logic.terms import ANY, Aggregate, Term, Var, replace_terms
from probdb.plan.scalars import has_aggregate, may_be_null, test
from probdb.planner.context import Context, remembered
from probdb.planner.lifted.simplify import simplify
from probdb.planner.lower.subjects import GroupBy
from probdb.planner.relations.definitions import definition
from probdb.planner.spheres import InSphere, unfolded

_DEEPEST_HELPER = 3
_SHORT_LIST = 100


class Reading(NamedTuple):
    """The conjuncts of a body, with quantifiers opened and definitions such as `d == a - b` put in."""

    parts: tuple[Formula, ...]
    names: Mapping[Var, Term]  # what stands for each variable that was defined

    def term(self, term: Term) -> Term:
        return replace_terms(term, self.names)


def readings(context: Context, body: Formula, *, spheres: bool = False) -> Iterator[Reading]:
    """The body as written, and then with its helpers that list pairs, and maybe its spheres, unfolded."""

    def meaning(part: Formula) -> Formula | None:
        match part:
            case Atom(InSphere()) if spheres:
                return unfolded(part)
            case Atom(Defined(name), args) if lists_pairs(context, part) and ANY not in args:
                return definition(context, context.program.relations[name], set()).of(args)
        return None

    yield (reading := _opened(context, [body], {}))
    for _ in range(_DEEPEST_HELPER):
        if not any(found := list(map(meaning, reading.parts))):
            return
        parts = [new or old for new, old in zip(found, reading.parts, strict=True)]
        yield (reading := _opened(context, parts, reading.names))


@remembered
def lists_pairs(context: Context, part: Formula, depth: int = _DEEPEST_HELPER) -> bool:
    """Whether it reads a relation whose one rule joins a relation with itself, or compares two relations."""
    if not (depth and isinstance(part, Atom) and isinstance(part.relation, Defined)):
        return False
    relation = context.program.relations[part.relation.name]
    if relation.probabilistic or relation.cycle or relation.facts or len(relation.rules) != 1:
        return False
    (rule,) = relation.rules
    if rule.kind is not Kind.PLAIN or any(map(has_aggregate, rule.head)):
        return False
    parts = conjuncts(rule.body)
    atoms = [each for each in parts if isinstance(each, Atom)]
    if sum(not _is_short_list(context, atom) for atom in atoms) < min(len(atoms), 2):
        return any(lists_pairs(context, atom, depth - 1) for atom in atoms)
    is_self_join = len({atom.relation for atom in atoms}) < len(atoms)
    compares = len(atoms) > 1 and any(all(not p.variables <= a.variables for a in atoms) for p in parts)
    return is_self_join or compares or any(lists_pairs(context, atom, depth - 1) for atom in atoms)


def _is_short_list(context: Context, atom: Atom) -> bool:
    """A few facts, such as seeds, make few pairs with any other relation."""
    if context.target.eager or not isinstance(atom.relation, Defined):
        return False
    relation = context.program.relations[atom.relation.name]
    return not relation.rules and len(relation.facts) <= _SHORT_LIST


def _opened(context: Context, waiting: list[Formula], names: Mapping[Var, Term]) -> Reading:
    parts = []
    for formula in waiting:
        if isinstance(formula, Exists):
            fresh = {variable: context.fresh(variable.label, variable.type) for variable in formula.bound}
            waiting.append(f.substitute(formula.body, fresh))
        elif conjuncts(formula) != (formula,):
            waiting += conjuncts(formula)
        else:
            parts.append(formula)
    while found := _named_value(parts):
        part, variable, value = found
        parts = [f.substitute(other, {variable: value}) for other in parts if other is not part]
        parts += [Test(test("present", value))] * may_be_null(value)
        names = {variable: value} | {old: replace_terms(new, {variable: value}) for old, new in names.items()}
    return Reading(conjuncts(conjoin(parts)), names)


def _named_value(parts: Sequence[Formula]) -> tuple[Formula, Var, Term] | None:
    in_atoms = {arg for part in parts if isinstance(part, Atom) for arg in part.args}
    for part in parts:
        if isinstance(part, Equal) and isinstance(variable := part.left, Var) and part.right.variables:
            is_free = isinstance(part.right, Var) or variable not in in_atoms
            if is_free and variable.type == part.right.type and variable not in part.right.variables:
                return part, variable, part.right
    return None


def over_bindings(context: Context, node: GroupBy) -> Iterator[GroupBy]:
    """The same groups and aggregates for each reading of the body, with every count as one of bindings.

    A variable that the counted ones determine, as a voxel determines its value in a map, changes no count.
    So it is left free, where it can link the body's parts.
    """
    for reading in readings(context, node.body):
        counted, aggregates = set[frozenset[Var]](), []
        for each in node.aggregates:
            is_distinct = each.function == "count" and each.args
            args = () if is_distinct else tuple(map(reading.term, each.args))
            aggregates.append(Aggregate(each.function, args, each.type))
            if each.function not in ("min", "max"):
                terms = list(
                    map(reading.term, [*node.group, *each.args] if is_distinct else node.body.variables)
                )
                known = determined(context, reading.parts, (term for term in terms if isinstance(term, Var)))
                if not f.variables_of(terms) <= known:
                    return
                counted.add(known)
        if len(counted) > 1 or any(may_be_null(arg) for each in node.aggregates for arg in each.args):
            return
        body = conjoin(reading.parts)
        body = simplify(f.keeping(body, *counted)) if counted else body
        if body.variables.issuperset(*counted or [()]):
            yield GroupBy(body, tuple(map(reading.term, node.group)), tuple(aggregates))


def determined(context: Context, parts: Sequence[Formula], known: Iterable[Var]) -> frozenset[Var]:
    """These variables, and all that have only one value for each of their bindings."""
    known = frozenset(known)
    for atom in parts:
        if isinstance(atom, Atom) and not atom.variables <= known and context.is_table(atom.relation):
            fixed = [at for at, arg in enumerate(atom.args) if arg is not ANY and arg.variables <= known]
            more = {arg for arg in atom.args if isinstance(arg, Var)} - known
            if more and context.properties.unique(context.table(atom.relation), frozenset(fixed)):
                return determined(context, parts, known | more)
    return known
