"""The studies behind a row of a result.

A choice picks one study, so P(A & B) is the sum over the studies s of P(A & B, and the choice is s).
The rule that gave the row is asked again with the row's keys filled in and s in its head.
"""

import math
import operator
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from probdb.answering.answer import sources_of
from probdb.answering.roles import is_computed
from probdb.compilation import checked_program, planned
from probdb.engine.execution import Execution
from probdb.engine.session import Session
from probdb.errors import Error, did_you_mean, warn
from probdb.logic.formulas import Atom, Defined, Formula, conjoin, conjuncts, equal, substitute
from probdb.logic.program import Kind, Program, Relation, Rule, asking
from probdb.logic.terms import REAL, TEXT, Const, Measure, Term, Var, replace_terms
from probdb.planner.target import Target
from probdb.question import Question
from probdb.render import columns
from probdb.render.roles import Role
from probdb.render.rows import by_position, scratch
from probdb.render.text import cell
from probdb.results.result import Result
from probdb.settings import Limits


def studies_behind(
    result: Result, row: int | Mapping[str, Any], shares: Callable[[Question, dict[str, Any]], Result]
) -> Result:
    """`shares` is `shares_of`, on a folder or on a server."""
    made = result.provenance if isinstance(result, Result) else {}
    if "program" not in made or "row" in made:
        raise Error("only the answer to a Datalog program can list its studies")
    values = _one_row(result, row)
    listed = shares(Question.recorded_in(made), values)
    if made["sources"] != listed.provenance["sources"]:
        warn("the database has had a load since this result was made; the shares are those of its data now")
    naming = result.roles.having(Role.KEY, Role.COORDINATE, Role.LABEL, Role.VALUE)
    keys = {name: value for name, value in values.items() if name in naming}
    # The shares are exact, and come from no test.
    untested = {name: value for name, value in made.items() if name not in ("test", "chance", "estimate")}
    return Result(listed.to_arrow(), result.space, {**untested, "row": keys}, ordered=True)


def shares_of(session: Session, question: Question, values: Mapping[str, Any]) -> Result:
    """The studies behind the row of the question's answer that has these values."""
    program = checked_program(session, question)
    relation = program.relations[program.result]
    known = [values.get(name) for name in relation.columns]  # a cluster's row has only some of its map's
    for name, kind, value in zip(relation.columns, relation.types, known, strict=True):
        if value is not None and isinstance(value, str) != (kind == TEXT):
            raise Error(f"the row has {name} = {value!r}, but that column holds values of type {kind}")
    queries = list(dict.fromkeys(_queries(program, relation, known)))
    if len(queries) != 1:
        names = ", ".join(dict.fromkeys(name for name, _, _ in queries))
        raise relation.span.error(
            f"the row rests on several probabilities (of {names})"
            if queries
            else "the row rests on no PROB rule whose keys it shows",
            "Make the relation with the PROB rule the result, and name one of its rows.",
        )
    plan = planned(session, _by_study(program, *queries[0][1:]), Target(matrices=False))
    limits = Limits.from_environment()
    with Execution(session, plan, limits, time.monotonic() + limits.seconds) as execution:
        shares = execution.result()
    return Result(
        _described(session, shares), session.snapshot, {"sources": sources_of(session)}, ordered=True
    )


def _one_row(result: Result, row: int | Mapping[str, Any]) -> dict[str, Any]:
    """By its place among the best rows, from 0, or by the values of enough of its columns."""
    if not hasattr(row, "items"):
        if not hasattr(row, "__index__") or not 0 <= operator.index(row) < len(result):
            raise Error(f"there is no row {row!r}: the result has {len(result):,}, counted from 0")
        return dict(result.head(operator.index(row) + 1).slice(operator.index(row)).to_pylist()[0])
    table, wanted = result.to_arrow(), dict(row.items())
    for name in wanted:
        if name not in result.columns:
            hint = did_you_mean(name, result.columns) or f"It has {', '.join(result.columns)}."
            raise Error(f"the result has no column {name!r}", hint=hint)
    with scratch() as connection:
        places = [f"c{result.columns.index(name)}" for name in wanted]
        tests = " AND ".join(f"{place} = cast_to_type(?::VARCHAR, {place})" for place in places) or "true"
        query = f"{by_position(connection, table)} WHERE {tests} ORDER BY ALL LIMIT 2"
        found = connection.execute(query, [str(value) for value in wanted.values()]).fetchall()
    said = ", ".join(f"{name} = {value}" for name, value in wanted.items())
    if not found:
        texts = [name for name in wanted if columns.is_text(table[name].type)]
        near = (did_you_mean(str(wanted[name]), table[name].unique().to_pylist()) for name in texts)
        raise Error(f"the result has no row with {said}", hint=next(filter(None, near), None))
    if len(found) > 1:
        name, one, other = next(
            cells for cells in zip(result.columns, *found, strict=True) if cells[1] != cells[2]
        )
        raise Error(
            f"several rows have {said or 'that'}",
            hint=f"Give {name} too: {cell(one)}, {cell(other)} or another.",
        )
    return dict(zip(result.columns, found[0], strict=True))


def _queries(program: Program, relation: Relation, values: list[Any]) -> Iterator[tuple[str, Rule, Formula]]:
    """Each PROB rule that the tuple comes from, and its two sides with the keys in place. None is unknown."""
    for rule in relation.rules if not relation.cycle else ():
        pairs = [
            (term, Const(float(value) if term.type == REAL else value, term.type))
            for term, value in zip(rule.head, values, strict=True)
            if value is not None
            and not is_computed(term)
            and not (isinstance(value, float) and math.isnan(value))
        ]
        if any(isinstance(term, Const) and term.value != value.value for term, value in pairs):
            continue
        known: dict[Var, Term] = {term: value for term, value in pairs if isinstance(term, Var)}
        if rule.kind is Kind.QUERY:
            if len(pairs) == sum(not is_computed(term) for term in rule.head):
                sides = [rule.body, *filter(None, [rule.given]), *(equal(*pair) for pair in pairs)]
                yield relation.name, rule, substitute(conjoin(sides), known)
        elif rule.kind is Kind.PLAIN and not any(map(is_computed, rule.head)):
            for atom in _atoms(rule.body):
                arguments = [replace_terms(argument, known) for argument in atom[1]]
                inner = [argument.value if isinstance(argument, Const) else None for argument in arguments]
                yield from _queries(program, program.relations[atom[0]], inner)


def _atoms(formula: Formula) -> Iterator[tuple[str, tuple[Term, ...]]]:
    """The program's relations that must hold for the formula to, with their arguments."""
    for part in conjuncts(formula):
        if isinstance(part, Atom) and isinstance(part.relation, Defined):
            yield part.relation.name, part.args


def _by_study(program: Program, rule: Rule, both: Formula) -> Program:
    picks = {
        arguments[0]
        for name, arguments in _atoms(both)
        if program.relations[name].choice_keys == 0 and len(arguments) == 1
    }
    if len(picks) != 1:
        raise rule.span.error(
            "this rule does not rest on one choice of a study, so no study has a share of it",
            "End it with `& SelectedStudy(s)`.",
        )
    return asking(program, Rule(Kind.QUERY, (), both, rule.span), [*picks, Measure("prob", REAL)])


def _described(session: Session, shares: pa.Table) -> pa.Table:
    with scratch(private=True) as connection:
        session.snapshot.attach(connection, ["studies"])
        return connection.sql(
            f"""SELECT c0 AS study, c1 / fsum(c1) OVER () AS share, year, title, authors, journal, doi
                FROM ({by_position(connection, shares)}) LEFT JOIN studies ON study = c0::VARCHAR
                WHERE c1 > 0 ORDER BY round(ln(c1), 9) DESC, c0"""
        ).to_arrow_table()
