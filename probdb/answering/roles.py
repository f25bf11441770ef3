"""The roles of a result's columns, from its checked program.

A column keeps the meaning that it has where its variable is bound, so a `Z_SCORE` is still one after later
rules have renamed it. A column that follows from the others (a functional dependency) is a value or a label,
and the rest of a rule with PROB or an aggregate are its keys.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from probdb.engine.session import Session
from probdb.logic.formulas import Atom, Defined, Equal, Stored, required, variables_of
from probdb.logic.program import Program, Relation, Rule
from probdb.logic.terms import INT, REAL, Aggregate, Anything, Call, Const, Measure, Term, Var, const
from probdb.render.roles import MEASURES, Meaning, Role
from probdb.store import Published, TableInfo

# The schema does not declare these: a voxel has one strongest region, and a region one network in a scheme.
_FURTHER_KEYS = {"region_voxels": ("atlas", "x", "y", "z"), "network_regions": ("atlas", "scheme", "region")}

_VALUE, _LABEL = Meaning(Role.VALUE), Meaning(Role.LABEL)
_Dependency = tuple[frozenset[Var], Var]


class _Columns(NamedTuple):
    """A meaning is None where the program does not tell. A dependency is (some columns, one they fix)."""

    meanings: Sequence[Meaning | None]
    dependencies: Sequence[tuple[Sequence[int], int]] = ()


def roles_of(session: Session, program: Program) -> dict[str, Meaning]:
    """By the name of the column, for those whose meaning the program tells."""
    tables, published = {**session.snapshot.tables, **session.own_tables}, session.snapshot.published
    derived: dict[str, _Columns] = {}

    def columns_of(atom: Atom) -> _Columns:
        match atom.relation:
            case Stored(name):
                return _stored(tables[name], atom, recorded_roles(published.get(name)))
            case Defined(name) if name in derived:
                return derived[name]
        return _Columns([None] * len(atom.args))  # a relation in the middle of its own recursion

    for name, relation in program.relations.items():  # each comes after those that it reads
        rules = [_of_rule(relation, rule, *_body(rule, columns_of)) for rule in relation.rules]
        derived[name] = rules[0] if len(rules) == 1 and not relation.facts else _union(relation, rules)
    result = program.relations[program.result]
    pairs = zip(result.columns, derived[result.name].meanings, strict=True)
    marginal = {"prob": MEASURES["prob"]} if result.probabilistic else {}
    return {name: meaning for name, meaning in pairs if meaning} | marginal


def recorded_roles(published: Published | None) -> dict[str, Meaning]:
    """Empty for what was published before roles were recorded."""
    recorded = published.provenance.get("roles", {}) if published else {}
    return {name: Meaning(*parts) for name, parts in recorded.items()}


def is_computed(term: Term) -> bool:
    """Whether it holds a measure or an aggregate, and so is not among the terms that a rule groups by."""
    return isinstance(term, Measure | Aggregate) or (
        isinstance(term, Call) and any(map(is_computed, term.args))
    )


def _stored(table: TableInfo, atom: Atom, recorded: Mapping[str, Meaning]) -> _Columns:
    names, keys = table.column_names, list(table.keys)
    if recorded and all(meaning != _VALUE for meaning in recorded.values()):  # a value may be a key in fact
        keys.append(tuple(name for name, m in recorded.items() if m.role in (Role.KEY, Role.COORDINATE)))
    if table.name in _FURTHER_KEYS and ("strongest" not in names or const(True) in atom.args):
        keys.append(_FURTHER_KEYS[table.name])
    axes = {axis: Meaning(Role.COORDINATE, axis) for axis in "xyz" if table.kind == "standard"}
    places = [[names.index(name) for name in key] for key in keys]
    return _Columns(
        [recorded.get(name) or axes.get(name) for name in names],
        [(key, place) for key in places for place in range(len(names)) if place not in key],
    )


def _body(
    rule: Rule, columns_of: Callable[[Atom], _Columns]
) -> tuple[dict[Term, Meaning], list[_Dependency]]:
    """The meaning of each variable that has one, and the dependencies between the variables."""
    meanings: dict[Term, Meaning] = {}
    dependencies = []
    literals = list(required(rule.body, *rule.conditions))
    for atom in (literal for literal in literals if isinstance(literal, Atom)):
        columns = columns_of(atom)
        for argument, meaning in zip(atom.args, columns.meanings, strict=True):
            if meaning and not (argument in meanings and meanings[argument].measure):
                meanings[argument] = meaning
        for places, place in columns.dependencies:
            if isinstance(fixed := atom.args[place], Var):
                arguments = [atom.args[each] for each in places]
                if not any(isinstance(argument, Anything) for argument in arguments):
                    dependencies.append((variables_of(arguments), fixed))
    for equal in (literal for literal in literals if isinstance(literal, Equal)):
        for one, other in (equal.left, equal.right), (equal.right, equal.left):
            if isinstance(one, Var):
                dependencies.append((other.variables, one))
                if isinstance(other, Var) and other in meanings:
                    meanings.setdefault(one, meanings[other])
    return meanings, dependencies


def _of_rule(
    relation: Relation, rule: Rule, bound: Mapping[Term, Meaning], dependencies: Sequence[_Dependency]
) -> _Columns:
    head = rule.head

    @cache
    def fixed_by(places: frozenset[int]) -> set[Term]:
        known = {head[place] for place in places}
        while found := {one for others, one in dependencies if one not in known and others <= known}:
            known |= found
        return known

    def without(places: frozenset[int], spare: int, needed: int) -> frozenset[int]:
        """Leaves out the `spare` column, if the `needed` one follows from the rest."""
        return places - {spare} if head[needed].variables <= fixed_by(places - {spare}) else places

    grouped = key = frozenset(place for place, term in enumerate(head) if not is_computed(term))
    for place in sorted(grouped, reverse=True):
        if bound.get(head[place], _VALUE).role != Role.COORDINATE:
            key = without(key, place, place)
    is_grouping = len(grouped) < len(head) or relation.probabilistic
    meanings: list[Meaning | None] = []
    fixing = []
    for place, term in enumerate(head):
        meaning = MEASURES.get(term.name) if isinstance(term, Measure) else bound.get(term)
        if place in key:
            if is_grouping and not (meaning and meaning.role == Role.COORDINATE):
                meaning = Meaning(Role.KEY)
            meanings.append(None if meaning == _LABEL else meaning)
            continue
        needed = key
        for spare in key if place in grouped else ():
            needed = without(needed, spare, place)
        fixing.append((sorted(needed), place))
        if not (meaning and meaning.measure and not meaning.of):
            # Constant text is left to be a key: it names the rows, as in ans('pain', x, y, z, PROB).
            meaning = _VALUE if term.type in (INT, REAL) else _LABEL if needed else None
        meanings.append(meaning)
    return _Columns(meanings, fixing)


def _union(relation: Relation, rules: Sequence[_Columns]) -> _Columns:
    """A column has the meaning that all rules give it. A measure may also be filled in with a constant."""
    meanings: list[Meaning | None] = []
    for place in range(len(relation.types)):
        given = [
            (rule.head[place], each.meanings[place]) for rule, each in zip(relation.rules, rules, strict=True)
        ]
        found = {meaning for term, meaning in given if not isinstance(term, Const)}
        meaning = found.pop() if len(found) == 1 else None
        meanings.append(None if meaning == _LABEL else meaning)
    return _Columns(meanings)
