"""The prelude, parsed once."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from probdb.language.columns import column_names
from probdb.language.parsing.parser import parse
from probdb.language.parsing.syntax import Statement
from probdb.language.source import Source
from probdb.settings import Limits


@dataclass(frozen=True)
class PreludeRelation:
    name: str
    columns: tuple[str, ...]
    description: str

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.columns)})"


@cache
def prelude() -> tuple[dict[str, list[Statement]], Source]:
    """The statements of each relation, and their text."""
    path = Path(__file__).with_name("prelude.dl")
    tree, source = parse(path.read_text(encoding="utf-8"), path.name, Limits())
    statements: dict[str, list[Statement]] = {}
    for statement in tree.statements:
        statements.setdefault(statement.head.name, []).append(statement)
    return statements, source


@cache
def prelude_relations() -> tuple[PreludeRelation, ...]:
    """The public relations, each with the comment above it."""
    statements, source = prelude()

    def described(name: str) -> PreludeRelation:
        heads = [statement.head for statement in statements[name]]
        comment = source.text[: heads[0].at].splitlines()[-1]
        return PreludeRelation(name, column_names(heads, False), comment.removeprefix("% "))

    return tuple(described(name) for name in statements if not name.startswith("_"))
