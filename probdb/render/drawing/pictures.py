"""Chooses the picture that fits a result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib import rc_context

from probdb.arrays.arrow import from_numpy
from probdb.arrays.types import Flags
from probdb.errors import Error, did_you_mean
from probdb.render import columns
from probdb.render.drawing.brains import MAX_PANELS, draw_brains
from probdb.render.drawing.figure import STYLE, Options, Picture, lettering
from probdb.render.drawing.surface import is_cortical
from probdb.render.maps import Maps, floats, key_columns, maps_of, numbered, region_column
from probdb.render.roles import Roles
from probdb.render.rows import best_first, with_plain_types
from probdb.render.significance import criterion_of
from probdb.render.space import Space

CHARTS, BRAINS = ("bars", "lines", "scatter"), ("slices", "glass", "surface")
_POINTS_OF_A_LINE, _POINTS_OF_A_SCATTER = 5, 30


def draw(
    table: pa.Table,
    space: Space,
    provenance: Mapping[str, Any],
    usual: str | None,
    kind: str | None,
    options: Options,
    in_large_clusters: Flags | None = None,
) -> Picture:
    """`usual` is the column that a brain shows unless the options name another."""
    if kind is not None and kind not in CHARTS + BRAINS:
        raise Error(f"there is no picture {kind!r}", hint=f"The kinds are {', '.join(CHARTS + BRAINS)}.")
    atlas = provenance.get("atlas")
    if options.title is None:
        options = replace(options, title=provenance.get("question"))
    for name in filter(None, (options.x, options.y, options.colour)):
        allowed = table.column_names if name == options.colour else columns.numbers(table)
        if name not in allowed:
            noun = "column" if name == options.colour else "column of numbers"
            raise Error(f"the result has no {noun} named {name!r}", hint=did_you_mean(name, allowed))
    if options.x or options.y or options.colour:
        kind = kind or ("lines" if options.x and not options.y else "scatter")
    if options.slices is not None:
        kind = kind or "slices"
    kind = kind or ("bars" if options.top is not None else _by_place(table, space, atlas, usual))
    with rc_context(STYLE):
        if kind in (*BRAINS, "regions"):
            value = columns.value_column(table, options.value, usual)
            notes: list[str] = []
            if value and options.threshold is None:
                table, notes = _findings(table, provenance, value, in_large_clusters)
            picture = _brains(maps_of(table, space, value, atlas), kind, options, notes)
        else:
            picture = _chart(table, kind, options, bool(provenance.get("versus")))
        if options.title:
            picture.suptitle(lettering(options.title, int(picture.get_figwidth() * 11)), x=0.01, ha="left")
    picture.provenance = provenance
    return picture


def _by_place(table: pa.Table, space: Space, atlas: str | None, usual: str | None) -> str | None:
    """Voxels and regions go on a brain, but many regions in two groups are better compared as points."""
    if Roles(table).coordinates():
        return "slices"
    region = region_column(table, space, atlas)
    regions = len(table[region[0]].unique()) if region else 0
    if not region or regions == 1 < table.num_rows:
        return None
    keys = key_columns(table, region[:1], columns.value_column(table, None, usual))
    sizes = [numbered(table, [key])[0].num_rows for key in keys]
    if 2 in sizes and table.num_rows > regions >= _POINTS_OF_A_SCATTER:
        return "scatter"
    return "regions" if numbered(table, keys)[0].num_rows <= MAX_PANELS else None


def _findings(
    table: pa.Table, provenance: Mapping[str, Any], value: str, in_large_clusters: Flags | None
) -> tuple[pa.Table, list[str]]:
    """The table with NaN for a value that is no finding, and a note that says so."""
    criterion, passing = criterion_of(table, provenance), in_large_clusters
    conditions = [] if passing is None else [f"a cluster of at least {provenance['min_cluster']:,g} mm³"]
    if criterion and value != criterion.column:
        conditions.insert(0, str(criterion))
        passing = criterion.passing(table) if passing is None else passing
    if passing is None:
        return table, []
    values = np.where(passing, floats(table, value), np.nan)
    field = table.field(value).with_type(pa.float64())
    table = table.set_column(table.column_names.index(value), field, from_numpy(values))
    said = " in ".join(conditions)
    return table, [
        f"Drawn {'where' if criterion else 'in'} {said}." if passing.any() else f"Nothing has {said}."
    ]


def _brains(maps: Maps, kind: str, options: Options, notes: list[str]) -> Picture:
    if kind == "regions":
        xyz = maps.indices @ maps.grid.affine[:3, :3].T + maps.grid.affine[:3, 3]
        kind = "surface" if len(xyz) and is_cortical(xyz) else "slices"
    return draw_brains(maps, kind, replace(options, threshold=options.threshold or None), notes)


def _chart(table: pa.Table, kind: str | None, options: Options, compares: bool) -> Picture:
    from probdb.render.drawing.bars import draw_bars
    from probdb.render.drawing.points import draw_lines, draw_scatter, numeric_key

    if kind == "lines" and options.y:
        options = replace(options, value=options.y, y=None)
    value = options.y or columns.value_column(table, options.value, "prob")
    if value is None or not table.num_rows:
        lacking = "column of numbers" if table.num_rows else "rows"
        raise Error(f"the result has no {lacking}, so there is nothing to draw", hint="Save it as a table.")
    keys = key_columns(table, (), value, strict=False)
    frame = with_plain_types(best_first(table)).to_pandas()
    decimals = [field.name for field in table.schema if pa.types.is_decimal(field.type)]
    frame = frame.astype(dict.fromkeys(decimals, float))
    for key in keys:
        if frame[key].dtype == object:
            frame[key] = frame[key].astype(str)
    along = numeric_key(frame, keys)
    if kind is None and along and frame[along].nunique() >= max(_POINTS_OF_A_LINE, *frame[keys].nunique()):
        kind = "lines"
    if kind in (None, "bars"):
        return draw_bars(frame, Roles(table), keys, value, options, compares)
    return (draw_lines if kind == "lines" else draw_scatter)(frame, Roles(table), keys, value, options)
