"""One question as a hand-written script would answer it, from the database's files to a Parquet file.

It is the yardstick of `probdb run`, so it imports and reads only what its way of answering needs.
"""

import json
import sys
from pathlib import Path


def by_sql(folder: Path, name: str, params: dict[str, str], output: str) -> None:
    import duckdb

    query = Path(__file__).with_name("questions").joinpath("sql", f"{name}.sql").read_text(encoding="utf-8")
    for key, value in params.items():  # given as parameters, they would make DuckDB import pandas
        query = query.replace(f"${key}", f"'{value}'")
    duckdb.connect(folder / "catalog.duckdb", read_only=True).execute(f"COPY ({query}) TO '{output}'")


def by_numpy(folder: Path, name: str, params: dict[str, str], output: str) -> None:
    import numpy as np
    import questions_by_hand
    from plain_arrays import Arrays

    with np.errstate(divide="ignore", invalid="ignore"):
        getattr(questions_by_hand, name)(Arrays(folder), **params).rows().to_parquet(output)


if __name__ == "__main__":
    way, folder, name, params, output = sys.argv[1:]
    {"sql": by_sql, "numpy": by_numpy}[way](Path(folder), name, json.loads(params), output)
