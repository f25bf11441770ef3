"""Formulas and terms in the language's own notation, for explanations."""

from probdb.logic.formulas import And, Atom, Equal, Exists, Formula, Not, Or, Test
from probdb.logic.terms import ARITHMETIC, ORDERINGS, Call, Const, Param, Term, Var


def spell(node: Formula | Term) -> str:
    match node:
        case Var():
            return node.label
        case Const(value):
            return repr(value)
        case Param(name):
            return f"${name}"
        case Call("cast", (arg,)) | Test(arg):
            return spell(arg)
        case Call("negate", (arg,)):
            return f"-{_inner(arg)}"
        case Call(sign, (left, right)) if sign in (*ARITHMETIC, *ORDERINGS, "!=", "precedes"):
            return f"{_inner(left)} {sign.replace('precedes', '<')} {_inner(right)}"
        case Call(name, args):
            return f"{name}({', '.join(map(spell, args))})"
        case Atom(relation, args):
            name = getattr(relation, "name", "rows").partition("#")[0]
            return f"{name}({', '.join(map(spell, args))})"
        case Equal(left, right):
            return f"{spell(left)} == {spell(right)}"
        case Not(Equal(left, right)):
            return f"{spell(left)} != {spell(right)}"
        case Not(body):
            return f"~{_inner(body)}"
        case And(parts):
            return (
                " & ".join(f"({spell(part)})" if isinstance(part, Or) else spell(part) for part in parts)
                or "true"
            )
        case Or(parts):
            return " | ".join(map(spell, parts)) or "false"
        case Exists(bound, body):
            return f"exists({', '.join(map(spell, bound))}; {spell(body)})"
    return "_"


def _inner(node: Formula | Term) -> str:
    compound = isinstance(node, And | Or | Test) or (isinstance(node, Call) and node.function in ARITHMETIC)
    return f"({spell(node)})" if compound else spell(node)
