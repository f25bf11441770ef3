"""A schema to check programs against, and a way to read the checked rules."""

from dataclasses import replace

from probdb.engine.schema import DatabaseSchema
from probdb.language import Sources, check_program
from probdb.logic.formulas import And, Atom, Equal, Exists, Not, Or
from probdb.logic.terms import Aggregate, Call, Const, Measure, Param, Var
from probdb.store import Column, Store, TableInfo

ONE_OF_EACH = Sources(("aal",), (("aal", "lobe"),), ("lda",), ("words",), ("aal",), ("kinds",))


def table(name, **columns):
    return TableInfo(name, "user", tuple(Column(column, type_) for column, type_ in columns.items()))


TABLES = {
    "visits": table("visits", who="ENUM('a', 'b')", n="UTINYINT", cost="DECIMAL(9,2)", day="DATE"),
    "Belief": replace(table("Belief", item="VARCHAR", p="DOUBLE", size="INTEGER"), probability="p"),
    "Draw": replace(table("Draw", w="FLOAT", item="VARCHAR"), choice="w"),
}


def schema(sources=ONE_OF_EACH, tables=TABLES):
    made = DatabaseSchema(Store.memory().snapshot(), tables)
    made.sources = sources
    return made


SCHEMA = schema()


def check(text, **options):
    return check_program(text, SCHEMA, **options)


def result(text, **options):
    program = check(text, **options)
    return program.relations[program.result]


def show(node):
    match node:
        case Var(name) | Measure(name):
            return name
        case Const(value):
            return repr(value)
        case Param(name):
            return f"${name}"
        case Call(function, args) | Aggregate(function, args):
            return f"{function}({', '.join(map(show, args))})"
        case Atom(relation, args):
            return f"{relation.name}({', '.join(map(show, args))})"
        case Equal(left, right):
            return f"{show(left)} == {show(right)}"
        case And(parts):
            return " & ".join(map(show, parts)) or "true"
        case Or(parts):
            return f"({' | '.join(map(show, parts))})" if parts else "false"
        case Not(body):
            return f"~[{show(body)}]"
        case Exists(bound, body):
            return f"exists({', '.join(map(show, bound))}; {show(body)})"
    return show(node.term) if hasattr(node, "term") else "ANY"
