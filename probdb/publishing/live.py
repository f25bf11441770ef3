"""A program as the query of a view or a table macro."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

from sqlglot import exp

from probdb import compilation
from probdb.answering.answer import provenance
from probdb.answering.roles import roles_of
from probdb.engine.session import Session
from probdb.errors import Error, ProbdbWarning, warn
from probdb.language import prelude_relations
from probdb.language.parameters import Default
from probdb.logic.node import walk
from probdb.logic.program import Program
from probdb.logic.terms import BOOL, INT, REAL, TEXT, Call, Const, Param, Scalar
from probdb.plan.nodes import (
    KernelCheck,
    NearestJoin,
    Plan,
    RegionOverlap,
    Select,
    Source,
    Table,
    Union,
    VoxelMap,
    VoxelSum,
    tables_in,
)
from probdb.plan.properties import columns_of
from probdb.plan.scalars import test
from probdb.planner.target import SQL_ONLY, Target
from probdb.publishing.assumptions import assumptions
from probdb.publishing.descriptions import described
from probdb.publishing.edges import DEFAULT_EDGES, keep_edges, lacks_default_edges
from probdb.publishing.records import recorded_parameters
from probdb.question import Question
from probdb.sql.edges import Edges
from probdb.sql.expressions import Tree, literal
from probdb.sql.map_total import edges_of
from probdb.sql.statement import checked, is_in_recursion, to_sql
from probdb.store import Published
from probdb.store.change import Change

_READERS: dict[str, Callable[[Any], Scalar]] = {
    INT: int,
    REAL: float,
    TEXT: str,
    BOOL: lambda value: str(value).strip().lower() == "true",
}
_MAPS = Target(eager=True, matrices=False)
_SLOW = (
    "this live plan joins voxels with peaks{}, which is slow for many of both. Only a map of plain "
    "spheres round the reported peaks, at a fixed or a default radius, has a fast form; a stored result is "
    "always fast."
)


def _planned(session: Session, program: Program, question: Question, target: Target) -> Plan:
    return compilation.planned(
        session, program, replace(target, without=question.rules_left_out), lasting=True
    )


def sql_plan(session: Session, program: Program, question: Question) -> tuple[Plan, set[Edges]]:
    """A plan without kernels, and the edges that its maps read."""
    _refuse_own_functions(session, program)
    # If a map is seeded by a region, joining that region with the peaks leaves the map as the only kernel.
    for target in (_MAPS, replace(_MAPS, joins_regions=True)):
        plan = _planned(session, program, question, target)
        # SQL checks the probabilities that the plan reads; only a kernel could check those of other voxels.
        plan = replace(
            plan, checks=tuple(check for check in plan.checks if not isinstance(check, KernelCheck))
        )
        spatial = _spatial(plan)
        edges = [edges_of(node) if isinstance(node, VoxelSum) else None for node in spatial]
        if all(edges) and not any(map(is_in_recursion, spatial)):
            return plan, set(filter(None, edges))
    return _planned(session, program, question, SQL_ONLY), set()


def standalone_sql(session: Session, program: Program, question: Question) -> str:
    """A map reads the stored edges of its radius, if the database has them."""
    plan, edges = sql_plan(session, program, question)
    if any(each.name not in session.snapshot.tables for each in edges):
        if DEFAULT_EDGES in edges and lacks_default_edges(session.snapshot):
            warn("this SQL is slow, as the database has no index for maps yet; `probdb refresh` adds it")
        plan = _planned(session, program, question, SQL_ONLY)
    return compilation.standalone_sql(plan)


def live_object(session: Session, question: Question, name: str) -> Published:
    """The question's parameters stay open, and its values are their defaults."""
    question.require_only_a_plan("a live object")
    compilation.checked_program(session, question, open_parameters=True)
    program = _open_program(session, question, {})
    plan, edges = sql_plan(session, program, question)
    is_fast = bool(edges)
    if not is_fast:
        plan, edges = _fast_at_default_radius(session, program, question, plan)
    tree = compilation.standalone_statement(plan)
    read = compilation.tables_read(plan)
    if own := [table for table in read if table in session.own_tables]:
        raise Error(
            f"a live object can't read {own[0]}, which only this connection has",
            hint="Store the table with load_table, or publish a stored result.",
        )
    if not is_fast and _spatial(_planned(session, program, question, Target())):
        warn(_SLOW.format(" at any other radius than its default" if edges else ""))
    _make_room(tree, plan.parameters)
    uses = sorted({*read, *(table for each in edges for table in each.tables)})
    record = {"test": None} | provenance(session, question, program, plan)
    record |= {"edges": {each.name: asdict(each) for each in edges}}
    record |= recorded_parameters(question) | {"prelude": _from_the_prelude(program)}
    record["roles"] = roles_of(session, program)
    record["columns"] = list(zip(plan.columns or ("holds",), plan.result.types, strict=True))
    parameters = {
        each.name: to_sql(literal(_default(each, question), each.type))
        if each.name in question.params
        else None
        for each in plan.parameters
    }
    live = Published(name, record, tuple(uses), "", query=to_sql(tree), parameters=parameters)
    return replace(live, provenance=record | {"assumptions": list(assumptions(session.snapshot, live))})


def store_live(change: Change, live: Published, *, replace_old: bool) -> None:
    if live.provenance["edges"].keys() - change.tables.keys():  # they come first, as the plan must bind
        keep_edges(change, live)
    change.publish_live(live, replace_old=replace_old)
    if live.name in change.tables:
        change.tables[live.name] = described(change.tables[live.name], live)


def _refuse_own_functions(session: Session, program: Program) -> None:
    for rule in (rule for relation in program.relations.values() for rule in relation.rules):
        for node in walk(*rule.parts):
            if isinstance(node, Call) and node.function in session.own_functions:
                message = f"other clients can't call {node.function}, a Python function of this connection"
                raise rule.span.error(message, "Write it with := instead, or publish a stored result.")


def _open_program(session: Session, question: Question, fixed: Mapping[str, Scalar]) -> Program:
    params = {key: Default(value) for key, value in question.params.items()} | dict(fixed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ProbdbWarning)  # the first check gave them, and those on the defaults
        return compilation.checked_program(session, replace(question, params=params), open_parameters=True)


def _fast_at_default_radius(
    session: Session, program: Program, question: Question, general: Plan
) -> tuple[Plan, set[Edges]]:
    """Two plans in one. A macro's arguments are constants, so DuckDB drops the other before it runs."""
    maps = _spatial(_planned(session, program, question, _MAPS))
    read = walk(
        *(each.spheres.centres for node in maps if isinstance(node, VoxelMap) for each in node.neighbourhoods)
    )
    radii = [node for node in read if isinstance(node, Param) and node.name in question.params]
    if not radii:
        return general, set()
    defaults = {each.name: _default(each, question) for each in radii}
    fast, edges = sql_plan(session, _open_program(session, question, defaults), question)
    if not edges:
        return general, set()
    is_default = test("and", *(test("==", each, Const(defaults[each.name], each.type)) for each in radii))
    branches = (
        Select((Source(checked(plan.result, plan.checks)),), columns_of(plan.result), (guard,))
        for plan, guard in ((fast, is_default), (general, test("not", is_default)))
    )
    return replace(general, result=Union(tuple(branches), distinct=False), checks=()), edges


def _from_the_prelude(program: Program) -> list[str]:
    """A table that is loaded later under one of these names takes the relation's place."""
    return sorted(relation.name for relation in prelude_relations() if relation.name in program.relations)


def _spatial(plan: Plan) -> list[Table]:
    tables = tables_in(checked(plan.result, plan.checks))
    return [node for node in tables if isinstance(node, VoxelMap | RegionOverlap | NearestJoin)]


def _default(parameter: Param, question: Question) -> Scalar:
    return _READERS.get(parameter.type, str)(question.params[parameter.name])


def _make_room(tree: Tree, parameters: tuple[Param, ...]) -> None:
    """In a macro with a parameter t1, DuckDB would read t1.c0 as a field of it."""
    taken: dict[str, str] = {}
    for parameter in parameters:
        if (other := taken.setdefault(parameter.name.lower(), parameter.name)) != parameter.name:
            raise Error(
                f"${other} and ${parameter.name} differ only in letter case, which SQL ignores",
                hint="Rename one of them.",
            )
    for node in tree.find_all(exp.Column, exp.TableAlias):
        key = "table" if isinstance(node, exp.Column) else "this"
        if (alias := node.text(key)) in taken:
            node.set(key, exp.Identifier(this=f"{alias}#", quoted=True))
