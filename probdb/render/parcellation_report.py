"""The page of a parcellation."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from probdb.arrays.types import Ints
from probdb.render.anatomy import anatomy_of
from probdb.render.drawing.parts import draw_parts
from probdb.render.significance import ALPHA
from probdb.render.space import Space
from probdb.render.text import html_table

_NAMES_OF_A_PART = 8


def report(
    made: Mapping[str, Any],
    space: Space,
    voxels: Ints,
    labels: Mapping[int, Ints],
    measures: pa.Table,
    decoding: pa.Table,
) -> str:
    """`labels` has the part of each of the `voxels`, for each number of parts."""
    grid, anatomy = space.grid(), anatomy_of(space)
    xyz, passing = grid.coordinates()[voxels], [row for row in decoding.to_pylist() if row["q_value"] < ALPHA]

    def described(count: int, part: int) -> dict[str, Any]:
        own = xyz[labels[count] == part]
        found = [row for row in passing if (row["parts"], row["part"]) == (count, part)]
        return {
            "volume": len(own) * float(np.prod(grid.step)),
            "centre": ", ".join(f"{round(mm)}" for mm in own.mean(axis=0)),
            "regions": anatomy.regions.shares(own) if anatomy else "",
            "goes_with": found[:_NAMES_OF_A_PART],
        }

    divisions = {
        count: {
            "picture": b64encode(draw_parts(grid, voxels, own).to_bytes("png", 200)).decode(),
            "parts": [described(count, part) for part in range(1, count + 1)],
        }
        for count, own in labels.items()
    }
    environment = Environment(loader=PackageLoader("probdb.render"), autoescape=True, trim_blocks=True)
    return environment.get_template("parcellation.html").render(
        title=f"Parts of {made['region']}",
        made=made,
        measures=Markup(html_table(measures, len(measures))),
        divisions=divisions,
        is_decoded=bool(decoding.num_columns),
    )
