"""Benjamini–Hochberg on one column of a map. Its definition, `fdr` in SQL, sorts whole rows twice."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.arrays.arrow import from_numpy, to_numpy


def with_q_values(rows: pa.Table, p_value: int) -> pa.Table:
    return rows.append_column(f"c{rows.num_columns}", from_numpy(q_values(to_numpy(rows.column(p_value)))))


def q_values(p: NDArray[Any]) -> NDArray[np.float64]:
    """NaN is no test, and stays NaN."""
    tests = np.flatnonzero(~np.isnan(p))
    order = tests[np.argsort(p[tests])]  # with a NaN among them, NumPy would sort at a third of the speed
    scaled = p[order] * len(tests) / np.arange(1, len(tests) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q
