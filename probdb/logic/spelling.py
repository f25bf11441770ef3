"""Formulas and terms in the language's own notation, for explanations."""

from collections.abc import Mapping
from types import MappingProxyType

from probdb.logic.formulas import And, Atom, Equal, Exists, Formula, Not, Or, Test
from probdb.logic.node import Node
from probdb.logic.terms import ARITHMETIC, ORDERINGS, Aggregate, Call, Const, Param, Term, Var

_SIGNS = {sign: sign for sign in (*ARITHMETIC, *ORDERINGS, "!=", "==")} | {
    "precedes": "<",
    "and": "&",
    "or": "|",
}


def spell(node: Formula | Term, names: Mapping[Node, str] = MappingProxyType({})) -> str:
    """`names` says what to call relations and terms that have no name of their own."""

    def listed(parts: tuple[Formula | Term, ...], between: str = ", ") -> str:
        return between.join(spell(part, names) for part in parts)

    def inner(part: Formula | Term) -> str:
        compound = isinstance(part, And | Or | Test) or (isinstance(part, Call) and part.function in _SIGNS)
        return f"({spell(part, names)})" if compound else spell(part, names)

    match node:
        case Var():
            return node.label
        case Const(value):
            return "NULL" if value is None else repr(value)
        case Param(name):
            return f"${name}"
        case Call("cast" | "and" | "or", (arg,)) | Test(arg):
            return spell(arg, names)
        case Call("not", (Call("==", args),)):
            return " != ".join(map(inner, args))
        case Call("not", (arg,)):
            return f"~{inner(arg)}"
        case Call("negate", (arg,)):
            return f"-{inner(arg)}"
        case Call(sign, args) if sign in _SIGNS:
            return f" {_SIGNS[sign]} ".join(map(inner, args))
        case Call(name, args) | Aggregate(name, args):
            return f"{name}({listed(args)})"
        case Atom(relation, args):
            name = names.get(relation) or str(getattr(relation, "name", type(relation).__name__))
            return f"{name.partition('#')[0]}({listed(args)})"
        case Equal(left, right):
            return listed((left, right), " == ")
        case Not(Equal(left, right)):
            return listed((left, right), " != ")
        case Not(body):
            return f"~{inner(body)}"
        case And(parts):
            return " & ".join(inner(p) if isinstance(p, Or) else spell(p, names) for p in parts) or "true"
        case Or(parts):
            return listed(parts, " | ") or "false"
        case Exists(bound, body):
            return f"exists({listed(bound)}; {spell(body, names)})"
    return names.get(node, "_")
