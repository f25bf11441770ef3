"""Infers one type for each column and each variable, as a fixpoint in which integers may widen to reals."""

from collections import deque
from collections.abc import Iterable, Mapping

from probdb.errors import Error
from probdb.language.clauses import AnyOf, Clause, Compare, Condition, Definition, Match, Value, parts_of
from probdb.language.expressions import TOO_LARGE, UNKNOWN, Terms, comparable, described, noun, wider
from probdb.language.parameters import INTEGERS
from probdb.language.parsing.syntax import Constant, Name
from probdb.language.schema import Schema
from probdb.logic.terms import INT, TYPE_OF, Const, Param

Columns = dict[str, list[str]]


def infer_types(
    definitions: Mapping[str, Definition],
    components: Iterable[list[str]],
    schema: Schema,
    parameters: Mapping[str, Const | Param],
) -> tuple[Columns, dict[Clause, Terms]]:
    columns = {name: _types_of_facts(definition) for name, definition in definitions.items()}
    terms: dict[Clause, Terms] = {}
    for component in components:
        clauses = [clause for name in component for clause in definitions[name].clauses]
        readers: dict[str, list[Clause]] = {name: [] for name in component}
        for clause in clauses:
            terms[clause] = Terms(clause, schema, parameters, {})
            for name in readers.keys() & {atom.relation for atom, _ in clause.reads()}:
                readers[name].append(clause)
        pending, waiting = deque(clauses), set(clauses)
        while pending:
            clause = pending.popleft()
            waiting.remove(clause)
            _type_variables(terms[clause], columns)
            if _widen_head(terms[clause], columns[clause.owner.name]):
                pending.extend(reader for reader in readers[clause.owner.name] if reader not in waiting)
                waiting.update(readers[clause.owner.name])
    return columns, terms


def _types_of_facts(definition: Definition) -> list[str]:
    types = [UNKNOWN] * len(definition.head.args)
    for index, column in enumerate(zip(*(fact.head.args for fact in definition.facts), strict=True)):
        for constant in column:
            assert isinstance(constant, Constant)
            type_ = TYPE_OF[type(constant.value)]
            if type_ == INT and constant.value not in INTEGERS:
                raise definition.error(constant.at, *TOO_LARGE)
            if type_ != types[index]:
                if not comparable(types[index], type_):
                    raise _mixed_column(definition, index, constant, type_, types[index])
                types[index] = wider(types[index], type_)
    return types


def _widen_head(terms: Terms, types: list[str]) -> bool:
    before = list(types)
    for index, value in enumerate(terms.clause.head):
        type_ = terms.type(value)
        if not comparable(types[index], type_):
            raise _mixed_column(terms.clause.owner, index, value, type_, types[index])
        types[index] = wider(types[index], type_)
    return types != before


def _mixed_column(definition: Definition, index: int, value: Value, found: str, known: str) -> Error:
    message = (
        f"{described(value)} is {noun(found)}, but argument {index + 1} of {definition.name}"
        f" is {noun(known)} in another statement"
    )
    return definition.error(value.at, message, "A column has one type. Text has quotes; a number has none.")


def _type_variables(terms: Terms, columns: Columns) -> None:
    """An atom types its variables; an equality types only those that atoms may leave unbound."""
    clause, types = terms.clause, terms.variables
    equalities: list[tuple[str, Value]] = []
    for literal, depth in clause.literals:
        if isinstance(literal, Match):
            column_types = literal.table.types if literal.table else columns[literal.relation]
            for arg, type_ in zip(literal.args, column_types, strict=True):
                if isinstance(arg, Name) and clause.negations.get(arg.name, 0) == depth:
                    types[arg.name] = wider(types.get(arg.name, UNKNOWN), type_)
        elif isinstance(literal, Compare) and literal.operator == "==":
            for one, other in ((literal.left, literal.right), (literal.right, literal.left)):
                if isinstance(one, Name) and clause.negations.get(one.name, 0) == depth:
                    equalities.append((one.name, other))
    if not equalities:
        return
    matched = _always_matched(clause.body if clause.given is None else clause.given)
    equalities = [(name, value) for name, value in equalities if name not in matched]
    changed = True
    while changed:
        changed = False
        for name, value in equalities:
            known = types.get(name, UNKNOWN)
            types[name] = wider(known, terms.type(value))
            changed |= types[name] != known
        equalities.reverse()  # a chain then settles in two rounds, whichever way it is written


def _always_matched(condition: Condition) -> set[str]:
    names: set[str] = set()
    for part in parts_of(condition):
        if isinstance(part, Match):
            names.update(arg.name for arg in part.args if isinstance(arg, Name))
        elif isinstance(part, AnyOf):
            names |= set.intersection(*map(_always_matched, part.parts))
    return names
