"""A map's `VoxelSum` as SQL over the stored edges of the corpus's spheres. map_total.sql has the method."""

import math
from functools import cache
from pathlib import Path

import sqlglot
from sqlglot import exp

from probdb.plan.nodes import VoxelSum
from probdb.sql.edges import NUMBERED_STUDIES, Edges
from probdb.sql.expressions import Tree, name
from probdb.sql.selects import subquery


def edges_of(total: VoxelSum) -> Edges | None:
    """None if the sum is not over plain spheres round the corpus's peaks."""
    if len(total.neighbourhoods) != 1:
        return None
    spheres = total.neighbourhoods[0].spheres
    radius = spheres.corpus_radius
    if spheres.weight or spheres.made_from or radius is None or not math.isfinite(radius):
        return None
    return Edges(radius, spheres.closed)


def map_total(total: VoxelSum, terms: Tree) -> Tree:
    """`terms` is the query of `total.terms`."""
    edges = edges_of(total)
    assert edges
    [neighbourhood] = total.neighbourhoods
    columns = [f"t0.c{place}" for place in range(total.picks, len(total.terms.types))]
    keys, values = columns[: total.keys], columns[total.keys :]
    # Where a row is needed even if its sums are 0, a further part counts the terms.
    parts = values if total.sparse and values else [*values, "1e0"]
    fields = ", ".join(f"k{place} := {key}" for place, key in enumerate(keys or ["TRUE"]))
    long_terms = f"""
        SELECT t0.c{neighbourhood.group[0]} AS study, struct_pack({fields}) AS keys,
            unnest(range({len(parts)})) AS part, unnest([{", ".join(parts)}]) AS value
        FROM $terms AS t0"""
    lanes = _filled(
        _template(),
        terms=_filled(long_terms, terms=terms),
        numbered_studies=_filled(NUMBERED_STUDIES),
        edges=exp.Table(this=name(edges.name)),
        units=_filled("t0.inside" if neighbourhood.positive else "(t1.units - t0.inside)"),
    )
    outputs = [
        *(f"t0.{axis}" for axis in "xyz"),
        *(f"struct_extract(t0.keys, 'k{place}')" for place in range(total.keys)),
        *(f"sum(CASE WHEN t0.part = {place} THEN t0.value ELSE 0 END)" for place in range(len(values))),
    ]
    listed = ", ".join(f"{output} AS c{place}" for place, output in enumerate(outputs))
    return _filled(f"SELECT {listed} FROM $lanes AS t0 GROUP BY t0.x, t0.y, t0.z, t0.keys", lanes=lanes)


@cache
def _template() -> str:
    lines = Path(__file__).with_suffix(".sql").read_text(encoding="utf-8").splitlines()
    return "\n".join(line for line in lines if not line.lstrip().startswith("--"))


def _filled(sql: str, **trees: Tree) -> Tree:
    parsed = sqlglot.parse_one(sql, dialect="duckdb")
    for place in list(parsed.find_all(exp.Placeholder)):
        tree = trees[place.name]
        if not isinstance(table := place.parent, exp.Table):
            place.replace(tree.copy())
        elif isinstance(tree, exp.Table):
            place.replace(tree.this)
        else:
            table.replace(subquery(tree, table.alias))
    return parsed
