"""A scatter plot of two groups or two columns, and lines along a number."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from probdb.errors import Error, LimitError
from probdb.render.drawing.colours import BLUE, PALETTE
from probdb.render.drawing.figure import Options, Picture, lettering, name_of, new_picture
from probdb.render.roles import Roles

_MAX_SERIES, _NAMED_POINTS = 20, 12


def two_groups(frame: pd.DataFrame, keys: list[str]) -> str | None:
    """The key that has two values, each of which goes with the same things."""
    for key in reversed(keys):
        others = [other for other in keys if other != key]
        if others and frame[key].nunique() == 2 and frame.duplicated(others).any():
            return key
    return None


def draw_scatter(frame: pd.DataFrame, roles: Roles, keys: list[str], value: str, options: Options) -> Picture:
    if options.x and options.y:
        options.allow("scatter of two columns", "x", "y", "colour")
        x, y, comparable = options.x, options.y, _are_comparable(frame[options.x], frame[options.y])
        bounds = [*roles.interval(x), *roles.interval(y)]
        labels = options.axis_label(x), options.axis_label(y)
    else:
        options.allow("scatter of two groups", "value", "label", "colour")
        if not (group := two_groups(frame, keys)):
            raise Error(
                "a scatter plot needs a column that has two groups",
                hint="Or name two columns of numbers, as in plot(x='a', y='b').",
            )
        keys = [key for key in keys if key != group]
        (first, one), (second, other) = frame.groupby(group, observed=True)
        frame = one.merge(other, on=keys, suffixes=("", " (y)"))
        x, y, comparable = value, f"{value} (y)", True
        bounds = [name + suffix for suffix in ("", " (y)") for name in roles.interval(value)]
        word = options.axis_label(value)
        labels = (
            f"{word}: {lettering(name_of({group: first}))}",
            f"{word}: {lettering(name_of({group: second}))}",
        )
    classes = [key for key in keys if frame[key].nunique() <= min(_MAX_SERIES, len(frame) / 2)]
    colour = options.colour or next(iter(classes), None)
    picture = new_picture(4.2, 5.8 if colour else 4.4)
    axes = picture.subplots()
    series = _series(frame, [colour] if colour else [])
    for (_, rows), shade, marker in zip(series, PALETTE if colour else [BLUE], cycle("os^D"), strict=False):
        if len(bounds) == 4:
            left, right, bottom, top = (rows[name] for name in bounds)
            axes.hlines(rows[y], left, right, color=shade, lw=0.5, alpha=0.35)
            axes.vlines(rows[x], bottom, top, color=shade, lw=0.5, alpha=0.35)
        many = len(frame) > 5000
        look: dict[str, Any] = (
            {"ms": 1, "mew": 0, "alpha": 0.3} if many else {"ms": 4, "mec": "white", "mew": 0.3}
        )
        axes.plot(rows[x], rows[y], marker, color=shade, rasterized=many, **look)
    if comparable:
        low, high = min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])
        axes.set(xlim=(low, high), ylim=(low, high), aspect="equal")
        axes.axline((low, low), slope=1, color="0.5", lw=0.7, ls="--", zorder=1)
    if keys and len(frame) <= _NAMED_POINTS:
        for row in frame.to_dict("records"):
            name = lettering(name_of({key: row[key] for key in keys}), 24, 1)
            axes.annotate(name, (row[x], row[y]), (4, 2), textcoords="offset points", size=6.5)
    axes.set(xlabel=labels[0], ylabel=labels[1])
    _legend(axes, [name for name, _ in series if colour])
    return picture


def draw_lines(frame: pd.DataFrame, roles: Roles, keys: list[str], value: str, options: Options) -> Picture:
    options.allow("lines", "value", "label", "x")
    along = options.x or numeric_key(frame, keys)
    if along is None:
        raise Error(
            "lines need a column of numbers to run along", hint="Name one, as in plot('lines', x='year')."
        )
    if frame.duplicated(list({*keys, along})).any():
        raise Error(
            f"several rows of one line have the same {along}",
            hint="Aggregate them, name another value column, or ask for a scatter plot.",
        )
    picture = new_picture(3.4, 5.6)
    axes = picture.subplots()
    series = _series(frame.sort_values(along), [key for key in keys if key != along])
    for (_, rows), shade in zip(series, PALETTE, strict=False):
        axes.plot(rows[along], rows[value], "o-" if len(rows) <= 30 else "-", color=shade, lw=1.2, ms=2.5)
        if bounds := roles.interval(value):
            low, high = rows[bounds[0]], rows[bounds[1]]
            axes.fill_between(rows[along], low, high, color=shade, alpha=0.18, lw=0)
    if pd.api.types.is_integer_dtype(frame[along]):
        axes.locator_params(axis="x", integer=True)
    if frame[along].min() > 0 and frame[along].max() > 200 * frame[along].min():
        axes.set_xscale("log")
    axes.set(xlabel=lettering(along.replace("_", " ")), ylabel=options.axis_label(value))
    if frame[value].min() < 0 < frame[value].max():
        axes.axhline(0, color="0.3", lw=0.6)
    axes.grid(color="0.92", lw=0.5)
    _legend(axes, [name for name, _ in series if name])
    return picture


def numeric_key(frame: pd.DataFrame, keys: list[str]) -> str | None:
    numbers = [key for key in keys if frame[key].dtype.kind in "iuf"]
    return max(numbers, key=lambda key: frame[key].nunique(), default=None)


def _are_comparable(one: pd.Series, other: pd.Series) -> bool:
    """Whether both lie in much the same range, so that the line of equality says something."""
    overlap = min(one.max(), other.max()) - max(one.min(), other.min())
    whole = max(one.max(), other.max()) - min(one.min(), other.min())
    return bool(np.isfinite(whole) and overlap > whole / 3)


def _series(frame: pd.DataFrame, keys: list[str]) -> list[tuple[str, pd.DataFrame]]:
    if not keys:
        return [("", frame)]
    groups = frame.groupby(keys, dropna=False, observed=True)
    if groups.ngroups > _MAX_SERIES:
        raise LimitError(
            f"{', '.join(keys)} has {groups.ngroups:,} values, and a picture tells {_MAX_SERIES} apart",
            hint="Ask for fewer.",
        )
    return [(name_of(dict(zip(keys, name, strict=True))), rows) for name, rows in groups]


def _legend(axes: Axes, names: list[str]) -> None:
    if names:
        labels = [lettering(name, 28) for name in names]
        axes.legend(axes.lines[: len(names)], labels, loc="center left", bbox_to_anchor=(1.02, 0.5))
