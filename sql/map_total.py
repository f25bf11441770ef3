"""A map's `VoxelSum` as SQL over the stored edges of the corpus's spheres. map_total.sql has the method."""

import math
from functools import cache
from pathlib import Path
from string import Template

from probdb.plan.nodes import VoxelSum
from probdb.sql.edges import NUMBERED_STUDIES, Edges
from probdb.sql.quoting import identifier
from probdb.sql.selects import enclosed, numbered


def edges_of(total: VoxelSum) -> Edges | None:
    """None if the sum is not over plain spheres round the corpus's peaks."""
    if len(total.neighbourhoods) != 1:
        return None
    spheres = total.neighbourhoods[0].spheres
    radius = spheres.corpus_radius
    if spheres.weight or spheres.made_from or radius is None or not math.isfinite(radius):
        return None
    return Edges(radius, spheres.closed)


def map_total(total: VoxelSum, terms: str) -> str:
    """`terms` is the query of `total.terms`."""
    edges = edges_of(total)
    assert edges
    [neighbourhood] = total.neighbourhoods
    columns = [f"t0.c{place}" for place in range(total.picks, len(total.terms.types))]
    keys, values = columns[: total.keys], columns[total.keys :]
    # Where a row is needed even if its sums are 0, a further part counts the terms.
    parts = values if total.sparse and values else [*values, "1e0"]
    fields = ", ".join(f"k{place} := {key}" for place, key in enumerate(keys or ["TRUE"]))
    long_terms = (
        f"SELECT t0.c{neighbourhood.group[0]} AS study, struct_pack({fields}) AS keys, "
        f"unnest(range({len(parts)})) AS part, unnest([{', '.join(parts)}]) AS value\n"
        f"FROM {enclosed(terms)} AS t0"
    )
    lanes = _template().substitute(
        terms=enclosed(long_terms),
        numbered_studies=enclosed(NUMBERED_STUDIES),
        edges=identifier(edges.name),
        units="t0.inside" if neighbourhood.positive else "(t1.units - t0.inside)",
    )
    outputs = [
        *(f"t0.{axis}" for axis in "xyz"),
        *(f"struct_extract(t0.keys, 'k{place}')" for place in range(total.keys)),
        *(f"sum(CASE WHEN t0.part = {place} THEN t0.value ELSE 0 END)" for place in range(len(values))),
    ]
    return f"SELECT {numbered(outputs)}\nFROM {enclosed(lanes)} AS t0\nGROUP BY t0.x, t0.y, t0.z, t0.keys"


@cache
def _template() -> Template:
    lines = Path(__file__).with_suffix(".sql").read_text(encoding="utf-8").splitlines()
    return Template(
        "\n".join(line.removeprefix("    ") for line in lines if not line.lstrip().startswith("--"))
    )
