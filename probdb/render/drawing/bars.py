"""Ranked bars, with intervals and grades of evidence: a panel for each group."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from probdb.errors import Error
from probdb.render.drawing.colours import BLUE, GRADE_COLOURS, RED
from probdb.render.drawing.figure import Options, Picture, lettering, name_of, new_picture
from probdb.render.roles import Roles
from probdb.stats.evidence_maps import GRADES

_BARS, _BARS_PER_PANEL, _MAX_BARS, _MAX_PANELS = 20, 10, 100, 8
_AGAINST, _NULL = "lower than otherwise", "for null"
_IN_A_COMPARISON = {_AGAINST: "higher in the second set", "in the other studies": "in the second set"}
_COLOURS: dict[str, Any] = {
    **{grade: GRADE_COLOURS(number) for number, grade in reversed(list(enumerate(GRADES[1:])))},
    GRADES[0]: "0.78",
    _NULL: "#ece3d0",
    _AGAINST: "#e9a27c",
}
_OTHERWISE: dict[str, Any] = {"marker": "D", "ms": 3.2, "mfc": "white", "mec": "black", "mew": 0.6, "ls": ""}


def draw_bars(
    frame: pd.DataFrame, roles: Roles, keys: list[str], value: str, options: Options, compares: bool
) -> Picture:
    """If the result `compares` two conditions, a panel has the best rows of each."""
    options.allow("bars", "value", "label", "top")
    if options.top is not None and not (isinstance(options.top, int) and 1 <= options.top <= _MAX_BARS):
        raise Error(f"top is a number of bars from 1 to {_MAX_BARS}, not {options.top!r}")
    groups = _panel_keys(frame, keys)
    by_evidence = bool(z_score := roles.find("z_score")) and options.value is None
    rank = frame[z_score] if by_evidence else frame[value].abs()
    ranked = frame.loc[rank.sort_values(ascending=False, kind="stable").index]
    parts = list(ranked.groupby(groups, dropna=False, observed=True)) if groups else [((), ranked)]
    top = options.top or (_BARS_PER_PANEL if groups else _BARS)
    lowest = top // 2 if compares and by_evidence else 0
    tops = [pd.concat([part.head(top - lowest), part[top - lowest :].tail(lowest)]) for _, part in parts]
    across = 2 if len(parts) > 3 else 1
    slots = [max(map(len, tops[first : first + across])) for first in range(0, len(tops), across)]
    height = 0.17 * sum(slots) + 0.4 * len(slots) + 0.8 + 0.25 * bool(options.title)
    picture = new_picture(height, 4.2 + 1.8 * across)
    panels = list(picture.subplots(len(slots), across, sharex=True, squeeze=False, height_ratios=slots).flat)
    items, legend = [key for key in keys if key not in groups], {}
    for axes, (name, part), rows in zip(panels, parts, tops, strict=False):
        rows = rows if by_evidence else rows.sort_values(value, ascending=False, kind="stable")
        legend.update(_draw_panel(axes, rows, roles, items, value, signed=bool((frame[value] < 0).any())))
        axes.set_ylim(slots[panels.index(axes) // across] - 0.4, -0.6)
        axes.set_title(lettering(name_of(dict(zip(groups, name, strict=True))), 60 // across))
        if len(rows) < len(part):
            note = f"{len(rows)} of {len(part):,}" + ", by evidence" * by_evidence
            axes.set_title(note, loc="right", size=6.5, weight="normal", color="0.35")
    for axes in panels[len(parts) :]:
        axes.set_axis_off()
    for axes in panels[len(parts) - across : len(parts)]:
        axes.set_xlabel(options.axis_label(value))
        axes.tick_params(labelbottom=True)
    if legend:
        names = [
            *(name for name in _COLOURS if name in legend),
            *(name for name in legend if name not in _COLOURS),
        ]
        words = [f"evidence: {name}" if name in (*GRADES, _NULL) else name for name in names]
        words = [_IN_A_COMPARISON.get(word, word) if compares else word for word in words]
        picture.legend([legend[name] for name in names], words, loc="outside lower center", ncols=3)
    return picture


def _panel_keys(frame: pd.DataFrame, keys: list[str]) -> list[str]:
    """All keys but the one with the most values, if they make a few panels of several rows."""
    fewer = sorted(keys, key=lambda key: (frame[key].nunique(), -keys.index(key)))[:-1]
    count = len(frame[fewer].drop_duplicates()) if fewer else 0
    return [key for key in keys if key in fewer] if count <= min(_MAX_PANELS, len(frame) / 2) else []


def _draw_panel(
    axes: Axes, rows: pd.DataFrame, roles: Roles, items: list[str], value: str, signed: bool
) -> dict[str, Any]:
    """Gives the entries that the legend needs."""
    places, legend = np.arange(len(rows)), dict[str, Any]()
    colours = [RED if signed and number > 0 else BLUE for number in rows[value]]
    if grades := roles.find("grade"):
        signs = rows[z_score] if (z_score := roles.find("z_score")) else np.ones(len(rows))
        shades = [_shade(str(grade), sign) for grade, sign in zip(rows[grades], signs, strict=True)]
        colours = [_COLOURS[shade] for shade in shades]
        legend.update({shade: Patch(color=_COLOURS[shade]) for shade in shades})
    axes.barh(places, rows[value].where(np.isfinite(rows[value])), height=0.72, color=colours)
    if bounds := roles.interval(value):
        for colour, width in (("white", 1.9), ("black", 0.9)):
            axes.hlines(places, rows[bounds[0]], rows[bounds[1]], color=colour, lw=width)
        legend["95% interval"] = Line2D([], [], color="black", lw=0.9)
    if value == roles.find("prob") and (otherwise := roles.find("prob_otherwise")):
        (legend["in the other studies"],) = axes.plot(rows[otherwise], places, **_OTHERWISE)
    names = [name_of(row) for row in rows[items].to_dict("records")] if items else [""] * len(rows)
    axes.set_yticks(places, [lettering(name, 40, 1) for name in names], size=7.5)
    axes.tick_params(axis="y", length=0)
    axes.axvline(0, color="black", lw=0.6)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", color="0.9", lw=0.5)
    axes.set_axisbelow(True)
    return legend


def _shade(grade: str, sign: float) -> str:
    """Strong evidence that a probability is lower must not look like evidence that it is higher."""
    if grade in GRADES[1:]:
        return _AGAINST if sign < 0 else grade
    return _NULL if grade.endswith(_NULL) else GRADES[0]
