"""Finds what each relation's name stands for: the program's statements, a stored table, or the prelude."""

from dataclasses import dataclass, field

from probdb.errors import did_you_mean
from probdb.language.clauses import Definition
from probdb.language.options import Options
from probdb.language.parameters import Parameters
from probdb.language.parsing.brackets import is_bracket
from probdb.language.parsing.syntax import Call, Name, Statement, Tree
from probdb.language.prelude import prelude
from probdb.language.schema import Schema, Table
from probdb.language.source import Source
from probdb.logic.program import Kind
from probdb.logic.span import Span


@dataclass
class Namespace:
    """`definitions` starts with the program's own, and gains the others as they are looked up."""

    source: Source
    schema: Schema
    parameters: Parameters
    options: Options
    definitions: dict[str, Definition] = field(default_factory=dict)
    in_order: list[Definition] = field(default_factory=list)

    def add_program(self, tree: Tree) -> None:
        grouped: dict[str, list[Statement]] = {}
        for statement in tree.statements:
            grouped.setdefault(statement.head.name, []).append(statement)
        for name, statements in grouped.items():
            self._add(Definition(name, statements, self.source))

    def find(self, name: str, reader: Definition, at: int) -> Definition | Table | None:
        """What an atom of `reader` reads. A program can't hide the tables that the prelude is built on."""
        if reader.table or not (reader.is_users or name in prelude()[0]):
            return self.schema.table(name)
        found = self.definitions.get(name)
        if found is None:
            table = self.schema.table(name)
            if table and not table.weight:
                return table
            found = self.define(name, reader.blame or reader.source.span(at))
        if found and found.is_users and not reader.is_users:
            reader.replaced = reader.replaced or found.span(found.head.at)
        return found

    def define(self, name: str, blame: Span) -> Definition | None:
        """Any relation as a definition, a stored table too."""
        if name in self.definitions:
            return self.definitions[name]
        if table := self.schema.table(name):
            return self._add(Definition(name, [_over(table)], self.source, blame, table))
        statements, source = prelude()
        return self._add(Definition(name, statements[name], source, blame)) if name in statements else None

    def near(self, name: str) -> str | None:
        public = (other for other in prelude()[0] if not other.startswith("_"))
        own = (other.name for other in self.in_order if other.is_users and not is_bracket(other.name))
        return did_you_mean(name, dict.fromkeys([*own, *self.schema.table_names(), *public]))

    def _add(self, definition: Definition) -> Definition:
        self.definitions[definition.name] = definition
        self.in_order.append(definition)
        return definition


def columns_of(table: Table) -> tuple[str, ...]:
    """The columns of a table's relation."""
    return tuple(column for column in table.columns if column != table.weight)


def _over(table: Table) -> Statement:
    """`T(a, b) :: p :- T(a, b, p)`, or the same without a weight."""
    variables = {column: Name(f"{column}#{index}", 0) for index, column in enumerate(table.columns)}
    head = Call(table.name, tuple(variables[column] for column in columns_of(table)), 0)
    body = Call(table.name, tuple(variables.values()), 0)
    if table.weight is None:
        return Statement(Kind.PLAIN, head, None, body)
    return Statement(Kind.CHOICE if table.choice else Kind.COIN, head, variables[table.weight], body)
