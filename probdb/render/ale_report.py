"""The self-contained page of an ALE, made from its summary, tables and figure."""

import math
from base64 import b64encode
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from probdb.data_loaders.wording import counted


def report(summary: Mapping[str, Any], tables: Mapping[str, Mapping[str, list[Any]]], figure: bytes) -> str:
    environment = Environment(
        loader=PackageLoader("probdb.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=_number,
        power=power_of_ten,
        counted=counted,
        log10=math.log10,
        name=lambda path: PurePath(path).name,
    )
    rows = {
        name: [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
        for name, table in tables.items()
    }
    template = environment.get_template("ale_contrast.html" if "first" in summary else "ale_single.html")
    return template.render(s=summary, outcome=outcome(summary), figure=b64encode(figure).decode(), **rows)


def outcome(summary: Mapping[str, Any]) -> str:
    """The result in a sentence or two."""
    count = summary["clusters"]
    found = counted(count, "cluster") if count else "No cluster"
    level = {
        "cluster-size": "cluster-level FWE correction by size",
        "cluster-mass": "cluster-level FWE correction by mass",
        "voxel": "voxel-level FWE correction",
        "fdr": "FDR correction",
    }[summary["correction"]]
    survive = f"survive{'' if count > 1 else 's'} {level} at {summary['alpha']:g}."
    if "first" not in summary:
        return f"{found} {survive}"
    shared = counted(summary["conjunction_clusters"], "cluster")
    return f"{found} of the contrast {survive} The conjunction has {shared}."


def _number(value: float | None, form: str = ",g") -> str:
    return "" if value is None else format(value, form).replace("-", "−")


def power_of_ten(log10_value: float) -> Markup:
    """A probability from its logarithm, which is right even where the probability underflows."""
    if log10_value > -3.01:
        return Markup("{:.2g}").format(10**log10_value)
    mantissa, carry = f"{10 ** (log10_value % 1):.1e}".split("e")
    return Markup("{} × 10<sup>{}</sup>").format(mantissa, _number(math.floor(log10_value) + int(carry), "d"))
