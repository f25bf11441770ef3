"""Synthetic inputs, and a plain DuckDB client."""

import duckdb
import numpy as np
import pytest

AWKWARD = """it's "a"/b; DROP TABLE studies; -- <b>$x$</b>"""


def write_foci(path, seed, prefix="s"):
    random = np.random.default_rng(seed)
    lines = [
        f"{prefix}{study},{x},{y},{z},20"
        for study in range(12)
        for x, y, z in random.integers(-26, 27, (random.integers(1, 5), 3))
    ]
    path.write_text("\n".join(["study,x,y,z,subjects", *lines]))
    return path


def client(db, sql, params=None):
    with duckdb.connect(db.store.path / "catalog.duckdb", read_only=True) as connection:
        return connection.execute(sql, params).fetchall()


def assert_same(found, expected, rel=1e-9, abs=0):
    assert len(found) == len(expected) > 0
    for one, other in zip(sorted(map(tuple, found)), sorted(expected), strict=True):
        for a, b in zip(one, other, strict=True):
            assert a == b or a == pytest.approx(float(b), rel=rel, abs=abs, nan_ok=True), (one, other)


def rows(result):
    return list(zip(*(column.to_pylist() for column in result.to_arrow().columns), strict=True))
