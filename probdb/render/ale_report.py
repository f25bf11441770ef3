"""The self-contained page of an ALE run, made from each analysis's summary, tables and figures."""

import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import PurePath
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from probdb.data_loaders.wording import counted
from probdb.render.references import REFERENCES


@dataclass(frozen=True, eq=False)
class Section:
    """One analysis. `path` is its folder within the run's, `figure` is a PNG, and `plots` are SVG."""

    path: str
    summary: Mapping[str, Any]
    tables: Mapping[str, Mapping[str, list[Any]]]
    figure: bytes
    plots: Sequence[str] = ()

    @property
    def title(self) -> str:
        return title(self.summary)

    @property
    def outcome(self) -> str:
        return outcome(self.summary)

    @cached_property
    def rows(self) -> dict[str, list[dict[str, Any]]]:
        return {
            name: [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
            for name, table in self.tables.items()
        }


def report(sections: Sequence[Section]) -> str:
    """The page of the first section, with the others as its parts."""
    cited: set[str] = set()

    def cite(key: str) -> str:
        cited.add(REFERENCES[key][1])
        return REFERENCES[key][0]

    summaries = [section.summary for section in sections]
    sides = [own[side] for own in summaries if own["analysis"] == "contrast" for side in ("first", "second")]
    main_effects = {
        (own.get("by"), own["name"]): own for own in (*summaries, *sides) if own["analysis"] == "ale"
    }
    return (
        _environment()
        .get_template("ale/page.html")
        .render(
            sections=sections,
            main_effects=list(main_effects.values()),
            cite=cite,
            references=lambda: sorted(cited),
        )
    )


def title(summary: Mapping[str, Any]) -> str:
    column = f"{summary['by']}: " if "by" in summary else ""
    match summary["analysis"]:
        case "contrast":
            return f"{column}{summary['first']['name']} against {summary['second']['name']}"
        case "conjunction":
            return f"{column}conjunction of all groups"
        case "covariate":
            return f"Covariate {summary['covariate']}"
    if summary["name"]:
        return f"{column or 'Group '}{summary['name']}"
    return f"{'MKDA' if summary['radius'] else 'ALE'} meta-analysis"


def outcome(summary: Mapping[str, Any]) -> str:
    """The result in a sentence or two."""
    count = summary["clusters"]
    found = counted(count, "cluster") if count else "No cluster"
    if summary["analysis"] == "conjunction":
        return f"{found} {'are' if count > 1 else 'is'} common to all."
    level = {
        "cluster-size": "cluster-level FWE correction by size",
        "cluster-mass": "cluster-level FWE correction by mass",
        "voxel": "voxel-level FWE correction",
        "fdr": "FDR correction",
    }[summary["correction"]]
    against = summary["analysis"] == "ale" and summary["null"] == "literature"
    survive = f"survive{'' if count > 1 else 's'} {level} at {summary['alpha']:g}"
    survive += ", against the literature." if against else "."
    if summary["analysis"] != "contrast" or "by" in summary:
        return f"{found} {survive}"
    shared = counted(summary["conjunction_clusters"], "cluster")
    return f"{found} of the contrast {survive} The conjunction has {shared}."


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("probdb.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=_number, power=power_of_ten, counted=counted, log10=math.log10)
    environment.filters.update(
        name=lambda path: PurePath(path).name, base64=lambda data: b64encode(data).decode()
    )
    environment.filters.update(one_line=lambda markup: Markup(" ").join(markup.split()))
    return environment


def _number(value: float | None, form: str = ",g") -> str:
    return "" if value is None else format(value, form).replace("-", "−")


def power_of_ten(log10_value: float) -> Markup:
    """A probability from its logarithm, which is right even where the probability underflows."""
    if log10_value > -3.01:
        return Markup("{:.2g}").format(10**log10_value)
    mantissa, carry = f"{10 ** (log10_value % 1):.1e}".split("e")
    return Markup("{} × 10<sup>{}</sup>").format(mantissa, _number(math.floor(log10_value) + int(carry), "d"))
