"""Arrow data as the tables of a plan, whose columns are named c0, c1 and so on."""

from collections.abc import Sequence

import pyarrow as pa

from probdb.arrays.arrow import from_numpy, from_values, to_numpy
from probdb.logic.terms import BOOL, INT, REAL, TEXT, Call, Const, Term
from probdb.plan.nodes import Column, Values
from probdb.plan.operators import Statistic
from probdb.stats.false_discovery import q_values

ARROW_TYPES = {INT: pa.int64(), REAL: pa.float64(), TEXT: pa.string(), BOOL: pa.bool_()}
_TYPE_TESTS = {REAL: pa.types.is_floating, INT: pa.types.is_integer, BOOL: pa.types.is_boolean}


def result_table(columns: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Table:
    return pa.Table.from_arrays(list(columns), [f"c{place}" for place in range(len(columns))])


def values_table(table: Values) -> pa.Table:
    """`table` has rows, and columns of the language's own types."""
    columns = zip(zip(*table.rows, strict=True), table.types, strict=True)
    return result_table([from_values(values, ARROW_TYPES[kind]) for values, kind in columns])


def constant_column(constant: Const, length: int) -> pa.ChunkedArray:
    one = from_values([constant.value], ARROW_TYPES[constant.type])
    return pa.chunked_array([pa.repeat(one[0], length)])


def plan_type(kind: pa.DataType) -> str:
    value = kind.value_type if pa.types.is_dictionary(kind) else kind
    return next((name for name, test in _TYPE_TESTS.items() if test(value)), TEXT)


def with_q_values(rows: pa.Table, p_value: int) -> pa.Table:
    """`FalseDiscovery` for a map. Its definition, `fdr` in SQL, sorts whole rows twice."""
    return result_table([*rows.columns, from_numpy(q_values(to_numpy(rows.column(p_value))))])


def picked_columns(rows: pa.Table, outputs: Sequence[Term]) -> pa.Table | None:
    """The outputs, if each is a column as it is, whole numbers as integers, or the grades of a column."""
    columns = []
    for output in outputs:
        match output:
            case Column(_, index, kind) if kind in ARROW_TYPES:
                columns.append(rows.column(index).cast(ARROW_TYPES[kind]))
            case Call(_, (Column(_, index),)) if rows.column(index).null_count or not len(rows):
                return None
            case Statistic("evidence_grade", (Column(_, index),)):
                from probdb.stats.on_arrays import SIGNED_GRADES, evidence_grade

                grades = from_numpy(evidence_grade(to_numpy(rows.column(index))))
                columns.append(from_values(SIGNED_GRADES, pa.string()).take(grades))
            case Call("cast", (Column(_, index, kind),)) if (kind, output.type) == (REAL, INT):
                try:
                    columns.append(rows.column(index).cast(pa.int64()))
                except pa.ArrowInvalid:  # SQL makes a fraction NULL
                    return None
            case _:
                return None
    return result_table(columns)
