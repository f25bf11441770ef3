"""The SQL functions on scalars, arrays and Series: `probdb.evidence.bfb(0.01)`.

Each call runs the macro itself, so Python and SQL can't disagree. Arguments broadcast as in NumPy.
`prob_or` and `prob_and` reduce all values to one, and `fdr(p)` gives the q-value of each p.
"""

import functools
import inspect
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.arrays.arrow import from_numpy
from probdb.duck import as_error, new_instance
from probdb.errors import Error, did_you_mean
from probdb.sql.functions import FUNCTIONS, Function, called_in, create_functions
from probdb.store.parquet import as_query

__all__ = [name for name, function in FUNCTIONS.items() if function.public]

_database = functools.cache(new_instance)
_setup_lock = threading.Lock()
_created: set[str] = set()


def select(query: str, **columns: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
    """The columns of `query`, which reads the flattened `columns` from the table `arguments`."""
    table = pa.table({name: from_numpy(values.ravel()) for name, values in columns.items()})
    with _cursor(called_in(query)) as cursor:
        cursor.execute(f"CREATE TEMP VIEW arguments AS {as_query(cursor, table)}")
        try:
            return dict(cursor.execute(query).fetchnumpy())
        except duckdb.InvalidInputException as error:
            raise as_error(error) from None


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in __all__:
        raise AttributeError(f"probdb.evidence has no function {name!r}. {did_you_mean(name, __all__) or ''}")
    globals()[name] = wrapper = _wrap(FUNCTIONS[name])
    return wrapper


def __dir__() -> list[str]:
    return __all__


def _cursor(functions: set[str]) -> duckdb.DuckDBPyConnection:
    with _setup_lock:
        create_functions(_database(), functions - _created)
        _created.update(functions)
        return _database().cursor()


def _wrap(function: Function) -> Callable[..., Any]:
    if function.name == "fdr":
        parameters: tuple[str, ...] = ("p",)
        description = "The Benjamini–Hochberg q-value of each p-value. A NaN is no test."
        query = (
            "WITH numbered AS (SELECT p, row_number() OVER () AS place FROM arguments)"
            " SELECT q_value AS value FROM fdr('numbered', 'p') ORDER BY place"
        )
    else:
        parameters, description = function.parameters, function.description
        query = f"SELECT {function.signature} AS value FROM arguments"
    signature = inspect.Signature(
        [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in parameters]
    )

    def call(*positional: Any, **named: Any) -> Any:
        arguments = signature.bind(*positional, **named).arguments
        columns = _broadcast(function.name, arguments)
        missing: Any = np.nan if function.result_type != "VARCHAR" else None
        result = select(query, **columns)["value"]
        values = np.where(result.mask, missing, result.data) if np.ma.isMaskedArray(result) else result
        if function.kind == "aggregate":
            return values.item()
        return _like(function.name, arguments, values.reshape(columns[parameters[0]].shape))

    call.__name__ = call.__qualname__ = function.name
    call.__doc__ = description
    vars(call)["__signature__"] = signature
    return call


def _broadcast(caller: str, arguments: Mapping[str, Any]) -> dict[str, NDArray[np.float64]]:
    arrays = {name: _numbers(caller, name, value) for name, value in arguments.items()}
    try:
        return dict(zip(arrays, np.broadcast_arrays(*arrays.values()), strict=True))
    except ValueError:
        shapes = ", ".join(f"{name} has {array.shape}" for name, array in arrays.items())
        raise Error(f"{caller}: the shapes don't broadcast: {shapes}") from None


def _numbers(caller: str, name: str, value: Any) -> NDArray[np.float64]:
    try:
        array = np.asanyarray(value)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype.name}")
        return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError, OverflowError) as error:
        raise Error(f"{caller}: {name} must hold real numbers ({error})") from None


def _like(caller: str, arguments: Mapping[str, Any], values: NDArray[Any]) -> Any:
    """`values` as the kind of thing that came in: a scalar, an array, or pandas with its labels."""
    pandas = sys.modules.get("pandas")
    labelled = [v for v in arguments.values() if pandas and isinstance(v, pandas.Series | pandas.DataFrame)]
    if not labelled or labelled[0].shape != values.shape:
        return values if values.ndim else values.item()
    first, *others = labelled
    for other in others:
        if other.ndim != first.ndim or not all(map(lambda a, b: a.equals(b), first.axes, other.axes)):
            raise Error(
                f"{caller}: the pandas arguments have different labels",
                hint="Align them first, or pass .to_numpy() to pair them by position.",
            )
    return type(first)(values, *first.axes, **({"name": caller} if first.ndim == 1 else {}))
