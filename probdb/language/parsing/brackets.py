"""Gives each `PROB[...]` and `AGGREGATE[...]` of a body a rule of its own, and reads that rule in its place.

    ans(t, p) :- Known(t) & PROB[A(t, s) // B(s)] = p

becomes the two rules below. In place of H stands the bracket's text, so that messages show what was written.

    ans(t, p) :- Known(t) & H(t, p)
    H(t, PROB) :- A(t, s) // B(s)
"""

import re
from collections.abc import Iterable

from probdb.language.parsing.syntax import (
    Bracket,
    Call,
    Connective,
    Name,
    Node,
    Quantified,
    Statement,
    Tree,
    occurrences,
)
from probdb.language.parsing.syntax_errors import BRACKETS
from probdb.language.source import Source
from probdb.language.words import AGGREGATES, MEASURES, function_name
from probdb.logic.program import Kind

_SHOWN = re.compile(r"[^%#]{,70}")  # in a relation's name, # starts the part that is not shown


def without_brackets(tree: Tree, source: Source) -> Tree:
    if "[" not in source.text:
        return tree
    rewriter = _Rewriter(source)
    written = [rewriter.statement(statement) for statement in tree.statements]
    return tree._replace(statements=(*rewriter.hidden.values(), *written))


def is_bracket(relation: str) -> bool:
    return relation.startswith(("PROB", "MARG", "AGGREGATE")) and "[" in relation


def _with_sides(rule: Statement, sides: Iterable[Node | None]) -> Statement:
    body, given, versus = [*sides, None, None][:3]
    return rule._replace(body=body, given=given, versus=versus)


class _Rewriter:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.hidden: dict[str, Statement] = {}

    def statement(self, rule: Statement, around: Iterable[str] = ()) -> Statement:
        """`around` has the variables that the rule shares with the one in whose bracket it stands."""
        if not rule.body:
            return rule
        outputs = occurrences(filter(None, (rule.head, rule.weight)))
        sides = [side for side in (rule.body, rule.given, rule.versus) if side]
        return _with_sides(rule, self.together(sides, {*around, *outputs}))

    def together(self, parts: list[Node], outside: set[str]) -> list[Node]:
        """Parts that must all hold, and so share their variables."""
        counts = occurrences(parts)

        def rewritten(part: Node) -> Node:
            if not isinstance(part, Bracket | Connective | Quantified):
                return part
            return self.condition(part, outside.union(counts - occurrences([part])))

        return list(map(rewritten, parts))

    def condition(self, node: Node, outside: set[str]) -> Node:
        """`outside` has the variables that stand around the node, and not just in another bracket."""
        match node:
            case Connective("&", args):
                return node._replace(args=tuple(self.together(list(args), outside)))
            case Connective(_, args):
                return node._replace(args=tuple(self.condition(arg, outside) for arg in args))
            case Quantified(names, body):
                return node._replace(body=self.condition(body, outside | {name.name for name in names}))
            case Bracket():
                return self.bracket(node, outside)
        return node

    def bracket(self, node: Bracket, outside: set[str]) -> Call:
        *keys, result = node.args
        computed = node.computed
        if isinstance(computed, Call) and function_name(computed.name) not in AGGREGATES:
            raise self.source.error(computed.at, f"{computed.name} is no aggregate", BRACKETS)
        shared = set() if isinstance(computed, Call) else outside - MEASURES.keys()
        if isinstance(result, Name):
            shared.discard(result.name)
        rule = Statement(Kind.PLAIN, Call("", (*keys, computed), node.at))
        rule = self.statement(_with_sides(rule, node.sides), shared)
        keys += [Name(name, node.at) for name in occurrences(rule.nodes[1:]) if name in shared]
        name = self.name(node)
        self.hidden[name] = rule._replace(head=Call(name, (*keys, computed), node.at))
        return Call(name, (*keys, result), node.at, result.depth + 1)

    def name(self, node: Bracket) -> str:
        text = " ".join(self.source.text[node.at : node.end].split())
        shown = _SHOWN.findall(text)[0]
        name = text if shown == text else f"{shown.rstrip()} ...{text[-1]}"
        if name in self.hidden:
            span = self.source.span(node.at)
            return f"{name} of line {span.line}, column {span.column}"
        return name
