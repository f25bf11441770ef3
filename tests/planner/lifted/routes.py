"""The ways to have probdb answer a program."""

import time
import warnings
from dataclasses import replace

import pyarrow as pa

from probdb import compilation
from probdb.answering.answer import answer
from probdb.engine.failures import guarded
from probdb.errors import Error
from probdb.plan.nodes import CANCELLED
from probdb.planner.target import SQL_ONLY, Target
from probdb.sql.functions import called_in


def rows_of(table):
    return sorted(() if table.column_names == ["holds"] else tuple(row.values()) for row in table.to_pylist())


def agree(found, expected, *, absolute=0.0):
    def close(one, other):
        return one == other or (
            {type(one), type(other)} <= {int, float} and abs(one - other) <= 1e-9 * abs(other) + absolute
        )

    pairs = zip(found, expected, strict=True)
    return len(found) == len(expected) and all(len(a) == len(b) and all(map(close, a, b)) for a, b in pairs)


def add_tables(db, program):
    for relation in program.tables:
        columns = zip(*(rule.head for rule in relation.rules), strict=True)
        table = {f"k{place}": list(column) for place, column in enumerate(columns)}
        options = {}
        if relation.probabilistic:
            table["p"] = [rule.weight for rule in relation.rules]
            options = {"probability" if relation.choice_keys is None else "choice": "p"}
        db.add_table(relation.name, pa.table(table), **options)


def by_plan(db, text, params):
    return db.query(text, params).to_arrow()


def rules_used(db, text, params):
    """The planner's rules that fire for the program. Leaving out any other changes nothing."""
    with db.session() as session, warnings.catch_warnings(action="ignore"):
        program = compilation.checked_program(session, compilation.Question(text, params))
        return sorted(compilation.planned(session, program, Target(eager=True)).rules)


def without(rule):
    def route(db, text, params):
        with db.session() as session:
            target = Target(eager=True, without=frozenset({rule}))
            return answer(session, compilation.Question(text, params), target).to_arrow()

    route.__name__ = f"without_{rule}"
    return route


by_lineage = without("lift")


def by_shortcuts(db, text, params):
    """With the rewrites that only large tables get otherwise."""
    with db.session() as session:
        return answer(session, compilation.Question(text, params), Target(eager=True)).to_arrow()


def by_long_decimals(db, text, params):
    with db.session() as session:
        return answer(session, compilation.Question(text, params), Target(subtraction=False)).to_arrow()


def by_sql(db, text, params):
    return db.sql(db.explain(text, params, sql=True)).to_arrow()


def by_macro(db, text, params):
    """The parameters are left open, and given only when the SQL runs."""
    with db.session() as session:
        question = compilation.Question(text)
        program = compilation.checked_program(session, question, open_parameters=True)
        # One that nothing gives a type to is taken for text, so a number has to be given at once.
        untyped = {each.name for each in program.parameters if each.type == "VARCHAR"}
        if given := {name: params[name] for name in untyped if not isinstance(params[name], str)}:
            program = compilation.checked_program(
                session, replace(question, params=given), open_parameters=True
            )
        sql = compilation.standalone_sql(compilation.planned(session, program, SQL_ONLY, lasting=True))
        session.provide_functions(called_in(sql))
        session.connection.execute(f"CREATE OR REPLACE MACRO asked({', '.join(params)}) AS TABLE {sql}")
        with guarded(session.connection, time.monotonic() + 60):
            return session.connection.sql(
                f"FROM asked({', '.join(map(repr, params.values()))})"
            ).to_arrow_table()


def outcome(route, db, text, params):
    """The rows or the error; None where the route does not apply."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return rows_of(route(db, text, params))
        except Error as error:
            is_sql = route in (by_sql, by_macro)
            return (
                None if is_sql and ("no SQL form" in error.message or CANCELLED in error.message) else error
            )
