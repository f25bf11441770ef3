"""The names that the language gives a meaning."""

from probdb.logic.program import EVIDENCE
from probdb.logic.terms import REAL

KEYWORDS = ("exists", "in", "uniform", "versus", "true", "false")
SETTINGS = (
    "atlas",
    "anatomy",
    "networks",
    "topics",
    "terms",
    "ontology",
    "radius",
    "topic_threshold",
    "dispersion",
    "strata",
)
AGGREGATES = (
    "count",
    "sum",
    "mean",
    "avg",
    "min",
    "max",
    "median",
    "percentile",
    "std",
    "corr",
    "prob_or",
    "prob_and",
    "rank",
)

# What a head may name in capitals: the column that it gives, and that column's type.
MEASURES = {
    "PROB": ("prob", REAL),
    "PROB_WITH_ZEROS": ("prob", REAL),
    **{name.upper(): (name, type_) for name, type_ in EVIDENCE.items()},
}


def function_name(written: str) -> str:
    """A function is written in lower case or in capitals, so that `Contains` stays a mistyped relation."""
    return written.lower() if written.isupper() else written
