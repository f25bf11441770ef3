"""The SQL functions: macros in `macros/*.sql`, which need no extension and no Python.

The `--` lines before a macro describe it. Among them, `-- kind:`, `-- returns:` and `-- role: helper`
mark one that is not a public scalar function of type DOUBLE. A leading underscore marks a helper too.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from probdb.sql.portable import without_invoke
from probdb.sql.quoting import literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MACRO = re.compile(r"((?:^-- [^\n]*\n)+)CREATE MACRO (\w+)\(([^)]*)\) AS\s(.*?);$", re.MULTILINE | re.DOTALL)
_TAG = re.compile(r"-- (kind|returns|role): (.*)\n")


@dataclass(frozen=True)
class Function:
    """One macro. Its `kind` is scalar, aggregate or table, and `result_type` a SQL type or TABLE."""

    name: str
    parameters: tuple[str, ...]
    description: str
    kind: str
    result_type: str
    public: bool
    body: str

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.parameters)})"


def _read(path: Path) -> Iterator[Function]:
    for comment, name, parameters, body in _MACRO.findall(path.read_text(encoding="utf-8")):
        tags = dict(_TAG.findall(comment))
        kind = tags.get("kind", "scalar")
        yield Function(
            name=name,
            parameters=tuple(parameters.split(", ")),
            description=" ".join(line.removeprefix("-- ") for line in _TAG.sub("", comment).splitlines()),
            kind=kind,
            result_type=tags.get("returns", "TABLE" if kind == "table" else "DOUBLE"),
            public=tags.get("role") != "helper" and not name.startswith("_"),
            body=body,
        )


FUNCTIONS: dict[str, Function] = {
    function.name: function
    for path in sorted(Path(__file__).with_name("macros").glob("*.sql"))
    for function in _read(path)
}


def called_in(sql: str) -> set[str]:
    """The names of the functions here that a piece of SQL may call."""
    return FUNCTIONS.keys() & re.findall(r'\b(\w+)"?\s*\(', sql.lower())


def with_dependencies(names: Iterable[str]) -> list[Function]:
    """The named functions and those that they call, each after its callees. Other names are skipped."""
    ordered: dict[str, Function] = {}

    def visit(name: str) -> None:
        if name in FUNCTIONS and name not in ordered:
            for callee in sorted(called_in(FUNCTIONS[name].body)):
                visit(callee)
            ordered[name] = FUNCTIONS[name]

    for name in names:
        visit(name.lower())
    return list(ordered.values())


def catalog_script() -> str:
    """SQL that creates every function with its description, on DuckDB 1.4.2 or later."""
    statements = []
    for function in with_dependencies(FUNCTIONS):
        target = "MACRO TABLE" if function.kind == "table" else "MACRO"
        statements.append(without_invoke(_definition(function)))
        statements.append(f"COMMENT ON {target} {function.name} IS {literal(function.description)};")
    return "\n".join(statements)


def create_functions(connection: "DuckDBPyConnection", names: Iterable[str] | None = None) -> None:
    """Create `names` and what they call, in their fastest form; or, for a catalog, run `catalog_script`.

    Functions that exist already stay as they are.
    """
    script = catalog_script() if names is None else "\n".join(map(_definition, with_dependencies(names)))
    if script:
        connection.execute(script)


def _definition(function: Function) -> str:
    return f"CREATE MACRO IF NOT EXISTS {function.signature} AS {function.body};"
