"""Writes out what `name := value` and `name(u) := expression` stand for, wherever the name is used."""

from collections.abc import Mapping
from typing import NamedTuple

from probdb.errors import LimitError, did_you_mean
from probdb.language.parsing.lexer import too_deep
from probdb.language.parsing.syntax import (
    Abbreviation,
    Bracket,
    Call,
    Constant,
    Name,
    Node,
    Parameter,
    Quantified,
    Statement,
    Tree,
    Wildcard,
)
from probdb.language.parsing.syntax_errors import WEIGHTS
from probdb.language.source import Source
from probdb.language.words import KEYWORDS, MEASURES

_MOST_ADDED = 100_000  # nodes, beside one for each character of the program


def expanded(tree: Tree, source: Source, nesting: int) -> Tree:
    names = {each.head.name for each in tree.abbreviations}
    for statement in tree.statements:
        weight = statement.weight
        if isinstance(weight, Name) and weight.at < statement.head.at and weight.name not in names:
            raise source.error(weight.at, f"{weight.name} has no value", f"{WEIGHTS} Or define it with :=.")
        if statement.head.name in names:
            message = f"{statement.head.name} is a relation, and is also defined with :="
            raise source.error(statement.head.at, message, "Rename one of the two.")
    if not names:
        return tree
    expander = _Expander(tree, source, nesting)
    for each in tree.abbreviations:  # so that a fault shows even in one that is not used
        expander.node(each.head, _RULE, 0)
    settings = tuple(each._replace(value=expander.node(each.value, _RULE, 0)) for each in tree.settings)
    return Tree(tuple(map(expander.statement, tree.statements)), settings, ())


class _Place(NamedTuple):
    """The abbreviations that are being written out, and the last one's arguments as they stand in its use."""

    within: tuple[str, ...]
    arguments: Mapping[str, tuple[Node, "_Place"]]


_RULE = _Place((), {})


class _Expander:
    def __init__(self, tree: Tree, source: Source, nesting: int) -> None:
        self.source = source
        self.nesting = nesting
        self.room = _MOST_ADDED + len(source.text)
        self.known: dict[str, Abbreviation] = {}
        for each in tree.abbreviations:
            name, at = each.head.name, each.head.at
            if name in MEASURES or name in KEYWORDS:
                raise source.error(at, f"{name} has a meaning of its own", "Choose another name.")
            if self.known.setdefault(name, each) is not each:
                raise source.error(at, f"{name} is defined twice", "Keep one of the two.")
            arguments = _arguments(each.head)
            if len({arg.name for arg in arguments if isinstance(arg, Name)}) < len(arguments):
                hint = f"Write {name}(u, v) := an expression of u and v."
                raise source.error(at, "left of :=, the arguments are distinct variables", hint)

    def statement(self, statement: Statement) -> Statement:
        kind, head, *parts, listed = statement
        head = head._replace(args=tuple(self.node(arg, _RULE, 1) for arg in head.args))
        weight, body, given, versus = (part and self.node(part, _RULE, 0) for part in parts)
        return Statement(kind, head, weight, body, given, versus, listed)

    def node(self, node: Node, place: _Place, depth: int) -> Node:
        self.room -= 1
        if self.room < 0:
            hint = "Compute a value that is used many times in a rule, as in v == f(x)."
            raise self.source.error(node.at, "the uses of := make the program too long", hint, LimitError)
        if max(depth, len(place.within)) > self.nesting:
            raise too_deep(self.source, node.at, self.nesting)
        match node:
            case Name(name) if name in place.arguments:
                return self.node(*place.arguments[name], depth)
            case Name(name) | Call(name) if name in self.known:
                return self.use(node, place, depth)
            case Name(name) if place.within:
                hint = did_you_mean(name, [*place.arguments, *self.known]) or "Text stands in quotes."
                message = f"{name} is neither an argument of {place.within[-1]} nor defined with :="
                raise self.source.error(node.at, message, hint)
            case Quantified() | Bracket() | Wildcard() if place.within:
                raise self.source.error(node.at, ":= defines a value, which this is not", "Write a rule.")
            case Quantified(names, body):
                for each in (each for each in names if each.name in self.known):
                    raise self.source.error(
                        each.at, f"{each.name} is defined with :=", "Rename the variable."
                    )
                return node._replace(body=self.node(body, place, depth + 1))
            case Name() | Constant() | Parameter() | Wildcard():
                return node
        return node._replace(args=tuple(self.node(arg, place, depth + 1) for arg in node.args))

    def use(self, node: Name | Call, place: _Place, depth: int) -> Node:
        head, value = self.known[node.name]
        names = [arg.name for arg in _arguments(head) if isinstance(arg, Name)]
        if isinstance(node, Name) and isinstance(head, Call) and not place.within:
            return node  # a variable may be named like a function
        is_plain = isinstance(node, Name) or not (node.labels or node.keys)
        if type(node) is not type(head) or len(_arguments(node)) != len(names) or not is_plain:
            form = f"{head.name}({', '.join(names)})" if isinstance(head, Call) else head.name
            raise self.source.error(node.at, f"{node.name} is not used as it is defined", f"It is {form}.")
        if node.name in place.within:
            raise self.source.error(node.at, f"{node.name} is defined by itself", "Recursion needs rules.")
        arguments = {name: (arg, place) for name, arg in zip(names, _arguments(node), strict=True)}
        return self.node(value, _Place((*place.within, node.name), arguments), depth)._replace(at=node.at)


def _arguments(node: Name | Call) -> tuple[Node, ...]:
    return node.args if isinstance(node, Call) else ()
