"""Benjamini–Hochberg on one column of a map. Its definition, `fdr` in SQL, sorts whole rows twice."""

import pyarrow as pa

from probdb.arrays.arrow import from_numpy, to_numpy
from probdb.stats.false_discovery import q_values


def with_q_values(rows: pa.Table, p_value: int) -> pa.Table:
    return rows.append_column(f"c{rows.num_columns}", from_numpy(q_values(to_numpy(rows.column(p_value)))))
