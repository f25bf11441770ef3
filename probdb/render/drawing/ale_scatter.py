"""The scatter plots of a covariate, as SVG: each experiment's activation in a cluster against its number."""

from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from probdb.arrays.types import Floats
from probdb.render.text import printable

_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 308, 28, 192
_LONGEST_LABEL = 40


def scatter_plots(table: Mapping[str, list[Any]], summary: Mapping[str, Any]) -> list[str]:
    clusters, xs, ys = (np.array(table[name]) for name in ("cluster", "value", "activation"))
    names, label = np.array(table["experiment"], object), summary["covariate"][:_LONGEST_LABEL]
    return [
        _plot(f"Cluster {number}", label, *(column[clusters == number] for column in (xs, ys, names)))
        for number in np.unique(clusters)
    ]


def _plot(title: str, label: str, xs: Floats, ys: Floats, names: Any) -> str:
    x_ticks, y_ticks = (MaxNLocator(4, steps=[1, 2, 5]).tick_values(own.min(), own.max()) for own in (xs, ys))

    def x_of(value: float) -> str:
        return f"{np.interp(value, (x_ticks[0], x_ticks[-1]), [_LEFT + 6, _RIGHT - 6]):.1f}"

    def y_of(value: float) -> str:
        return f"{np.interp(value, (y_ticks[0], y_ticks[-1]), [_BOTTOM - 6, _TOP]):.1f}"

    def text(x: object, y: object, words: str, anchor: str = "middle", more: str = "") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}"{more}>{escape(printable(words))}</text>'

    line = np.polynomial.Polynomial.fit(xs, ys, 1)
    along = [x for x in np.linspace(xs.min(), xs.max(), 200) if y_ticks[0] <= line(x) <= y_ticks[-1]]
    ends = "L".join(f"{x_of(x)} {y_of(line(x))}" for x in along[:1] + along[-1:])
    parts = [
        text(_LEFT, 16, title, "start", ' font-weight="600"'),
        f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}" fill="none" stroke="#4a525c"/>',
        *(text(x_of(tick), _BOTTOM + 15, f"{tick:.6g}".replace("-", "−")) for tick in x_ticks),
        *(text(_LEFT - 5, y_of(tick), f"{tick:.3g}", "end", ' dy="4"') for tick in y_ticks),
        text((_LEFT + _RIGHT) / 2, _BOTTOM + 33, label),
        text(-(_TOP + _BOTTOM) / 2, 12, "Mean modelled activation", more=' transform="rotate(-90)"'),
        *(
            f'<circle cx="{x_of(x)}" cy="{y_of(y)}" r="3" fill="#1f5fa8" fill-opacity=".55">'
            f"<title>{escape(printable(name))}</title></circle>"
            for x, y, name in zip(xs, ys, names, strict=True)
        ),
        f'<path d="M{ends}" stroke="#c2410c" stroke-width="1.5"/>',
    ]
    head = 'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 320 232" font-family="sans-serif" font-size="11"'
    return f"<svg {head}>{''.join(parts)}</svg>\n"
