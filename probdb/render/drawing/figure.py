"""What all pictures share: their options, their look and their files."""

import json
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from io import BytesIO
from numbers import Real
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from probdb.errors import Error
from probdb.render.text import cell

WIDTH = 7.2  # inches: two columns of a journal
STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "figure.titlesize": 10,
    "figure.titleweight": "bold",
    "figure.labelsize": 8,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
}
_WORDS = {
    "prob": "Probability",
    "z_score": "z score",
    "delta": "Difference",
    "p_value": "p value",
    "q_value": "q value",
    "log10_jab": "log10 JAB",
    "log10_bfb": "log10 BFB",
}


@dataclass(frozen=True)
class Options:
    """The arguments of `Result.plot`."""

    value: str | None = None
    title: str | None = None
    label: str | None = None
    top: int | None = None
    threshold: float | None = None
    centre: float | None = None
    max: float | None = None
    slices: Sequence[float] | None = None
    x: str | None = None
    y: str | None = None
    colour: str | None = None

    def __post_init__(self) -> None:
        for name in ("top", "threshold", "centre", "max"):
            if isinstance(value := getattr(self, name), bool) or not isinstance(value, Real | None):
                raise Error(f"{name} is a number, not {value!r}")

    def allow(self, kind: str, *names: str) -> None:
        for field in fields(self):
            if field.name not in ("title", *names) and getattr(self, field.name) is not None:
                raise Error(
                    f"{field.name} does not apply to this picture ({kind})",
                    hint=f"It takes {', '.join(names)} and title.",
                )

    def axis_label(self, column: str) -> str:
        return lettering(self.label or _WORDS.get(column, column.replace("_", " ")), 90)


class Picture(Figure):
    """A figure that shows itself in a notebook without pyplot, and saves its provenance."""

    provenance: Mapping[str, Any] = {}

    def savefig(self, fname: Any, **options: Any) -> None:
        form = options.get("format") or (
            Path(fname).suffix[1:].lower() if isinstance(fname, str | Path) else ""
        )
        record = json.dumps(dict(self.provenance), default=str)
        metadata = {
            "png": {"Description": record},
            "svg": {"Description": record, "Date": None},
            "pdf": {"Subject": record, "CreationDate": None},
        }
        if form in metadata:
            options.setdefault("metadata", metadata[form])
        with rc_context({**STYLE, "svg.hashsalt": "probdb", "pdf.fonttype": 42}):
            super().savefig(fname, **{"dpi": 300, **options})

    def to_bytes(self, form: str, dpi: int = 300) -> bytes:
        file = BytesIO()
        self.savefig(file, format=form, dpi=dpi)
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.to_bytes("png", 130)


def new_picture(height: float, width: float = WIDTH) -> Picture:
    return Picture(figsize=(width, height), layout="constrained", facecolor="white")


def lettering(value: Any, width: int = 40, lines: int = 2) -> str:
    """A value as a label. Matplotlib would read what stands between dollar signs as mathematics."""
    text = "\n".join(textwrap.wrap(cell(value), width, max_lines=lines, placeholder="…"))
    return text.replace("$", r"\$")


def name_of(keys: Mapping[str, Any]) -> str:
    """Text speaks for itself; a number needs its column's name."""
    return ", ".join(
        value if isinstance(value, str) else f"{key} = {cell(value)}" for key, value in keys.items()
    )
