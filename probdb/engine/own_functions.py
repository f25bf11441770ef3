"""Python functions that a connection's rules and SQL can call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any

from probdb.errors import Error
from probdb.language.words import AGGREGATES, KEYWORDS, function_name
from probdb.logic.terms import BOOL, INT, REAL, TEXT, TYPE_NAMES
from probdb.plan.operators import OPERATORS
from probdb.sql.functions import FUNCTIONS

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

_TYPES = {name: sql for sql, name in TYPE_NAMES.items()}
_RESERVED = {*AGGREGATES, *KEYWORDS, *OPERATORS, *FUNCTIONS, "unless_false", "datalog", "prob", "try"}
_LONGEST_SHOWN = 200


@dataclass(frozen=True)
class OwnFunction:
    """With `arrays`, the function takes a NumPy array for each argument, and else one row's values."""

    name: str
    function: Callable[..., Any]
    arguments: tuple[str, ...]
    result: str
    arrays: bool

    def create(self, connection: "DuckDBPyConnection", *, replace: bool) -> None:
        def on_columns(*columns: "pa.ChunkedArray") -> "pa.Array":
            return self._values(columns)

        # DuckDB counts the parameters.
        parameters = [
            Parameter(f"a{place}", Parameter.POSITIONAL_ONLY) for place in range(len(self.arguments))
        ]
        vars(on_columns)["__signature__"] = Signature(parameters)
        if replace:
            connection.remove_function(self.name)
        options: dict[str, Any] = {"type": "arrow", "null_handling": "special"}
        connection.create_function(self.name, on_columns, list(self.arguments), self.result, **options)

    def _values(self, columns: Sequence["pa.ChunkedArray"]) -> "pa.Array":
        """NULL where an argument is, as with SQL's own functions."""
        import numpy as np
        import pyarrow as pa

        known = np.logical_and.reduce([column.is_valid().to_numpy() for column in columns])
        given = [column.filter(known) for column in columns]
        if not known.any():
            values = []
        elif self.arrays:
            values = self._called([np.array(column) for column in given])
        else:
            values = list(map(self._called, zip(*(column.to_pylist() for column in given), strict=True)))
        return self._typed(values, len(given[0])).take(pa.array(np.cumsum(known) - 1, mask=~known))

    def _called(self, arguments: Sequence[Any]) -> Any:
        try:
            return self.function(*arguments)
        except Exception as error:
            shown = "..." if self.arrays else ", ".join(map(repr, arguments))[:_LONGEST_SHOWN]
            raise _failure(f"{self.name}({shown}) raised {type(error).__name__}: {error}") from error

    def _typed(self, values: Any, count: int) -> "pa.Array":
        import pyarrow as pa

        wanted = {INT: pa.int64(), REAL: pa.float64(), TEXT: pa.string(), BOOL: pa.bool_()}[self.result]
        problem = f"{self.name} must give one {TYPE_NAMES[self.result]} value for each row"
        try:
            column = pa.array(values)
            if len(column) != count:
                raise _failure(f"{problem}, but gave {len(column):,} for {count:,} rows")
            if _kind(column.type) not in (_kind(wanted), "null"):
                raise _failure(f"{problem}, but gave {column.drop_null()[0].as_py()!r}"[:_LONGEST_SHOWN])
            return column.cast(wanted, safe=self.result != REAL)
        except (pa.ArrowException, OverflowError, TypeError) as error:
            raise _failure(f"{problem}: {error}") from error


def own_function(
    name: str, function: Callable[..., Any], arguments: Sequence[str], result: str, arrays: bool
) -> OwnFunction:
    """The arguments of `add_function`, checked."""
    if not (isinstance(name, str) and name.isidentifier() and name.isascii() and name[0] != "_"):
        hint = "Use letters, digits and _, and start with a letter."
        raise Error(f"{name!r} can't be the name of a function", hint=hint)
    if not callable(function):
        raise Error(f"{name} must be a function, not {type(function).__name__}")
    if not isinstance(arguments, list | tuple) or not arguments:
        hint = "Write ['real'] for one argument. For a constant, use a $parameter."
        raise Error(f"the argument types of {name} must be a list of at least one type", hint=hint)
    for each in (*arguments, result):
        if not isinstance(each, str) or each not in _TYPES:
            raise Error(f"{each!r} is no type", hint=f"The types are {', '.join(map(repr, _TYPES))}.")
    return OwnFunction(
        function_name(name), function, tuple(map(_TYPES.__getitem__, arguments)), _TYPES[result], arrays
    )


def require_free(name: str, connection: "DuckDBPyConnection") -> None:
    query = """SELECT function_name FROM duckdb_functions() WHERE function_type NOT LIKE 'table%'
        UNION SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category != 'unreserved'"""
    taken = {other.lower() for (other,) in connection.execute(query).fetchall()}
    if name.lower() in taken | _RESERVED:
        raise Error(f"{name} has a meaning already, in SQL or in the language", hint="Choose another name.")


def _kind(kind: "pa.DataType") -> str:
    import pyarrow as pa

    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return "number"
    return str(kind).removeprefix("large_")


def _failure(message: str) -> Error:
    return Error(f"the function {message}")
