"""A program with its parameters and options, as every interface passes it on.

An option is declared here and nowhere else. The keywords of `db.query`, the flags of the command line, the
arguments of `datalog(...)`, the fields of the HTTP API and a result's provenance are all made from these
records. `answering/answer.py` acts on them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, Self, get_args

from probdb.errors import Error, did_you_mean


def _option(default: object, description: str, metavar: str | None = None) -> Any:
    return field(default=default, metadata={"description": description, "metavar": metavar})


@dataclass(frozen=True, kw_only=True)
class PlanOptions:
    """The options that shape the plan, and so also hold for `explain` and for a live object."""

    relation: str = _option("ans", "The relation that is the result.")
    evidence: bool = _option(False, "Append the evidence columns.")
    without_rules: str | None = _option(None, "Plan without these rules, separated by commas.", "RULES")

    @property
    def rules_left_out(self) -> frozenset[str]:
        return frozenset((self.without_rules or "").replace(",", " ").split())


@dataclass(frozen=True, kw_only=True)
class Options(PlanOptions):
    """The further options apply only where probdb itself runs the plan."""

    subsamples: int | None = _option(None, "Add 95% intervals from N random subsamples of the studies.", "N")
    fraction: float | None = _option(None, "The share of studies in each subsample; by default 0.5.")
    permutations: int | None = _option(None, "Add family-wise p-values from N permutations of a test.", "N")
    correction: str | None = _option(
        None,
        "What makes a finding: FWE by cluster-size, cluster-mass or voxel (any single row), or fdr. "
        "By default fdr; with permutations, cluster-size for a map and voxel for a table.",
        "KIND",
    )
    alpha: float | None = _option(None, "The corrected level; by default 0.05.", "P")
    cluster_p: float | None = _option(
        None, "The one-sided level at which clusters form; by default 0.001.", "P"
    )
    positive_only: bool = _option(False, "Let only positive associations count in the permutations.")
    worlds: int | None = _option(None, "Estimate what has no safe plan from N sampled worlds.", "N")
    seed: int | None = _option(None, "Fixes what is drawn at random; by default 0.")
    pure_sql: bool = _option(False, "Use SQL in place of the spatial kernels.")


OPTIONS = {option.name: option for option in fields(Options)}
PLAN_OPTIONS = {option.name: option for option in fields(PlanOptions)}
CORRECTION_OPTIONS = ("permutations", "correction", "alpha", "cluster_p", "positive_only")


def option_type(name: str) -> Any:
    """The type of an option that is given: str, bool, int or float."""
    return next(iter(get_args(OPTIONS[name].type)), OPTIONS[name].type)


def whole_number(name: str, value: object, least: int) -> int:
    """The value of an option, which messages call `name`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise Error(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


@dataclass(frozen=True)
class Question(Options):
    """`file` is the program's name in messages."""

    text: str
    params: Mapping[str, Any] = field(default_factory=dict)
    file: str | None = None

    @classmethod
    def of(cls, text: str, params: Mapping[str, Any] | None, options: Mapping[str, Any]) -> Self:
        """From the arguments of a call such as `db.query`."""
        for name in options.keys() - OPTIONS.keys() - {"file"}:
            hint = did_you_mean(name, OPTIONS) or f"The options are {', '.join(OPTIONS)}."
            raise Error(f"a query has no option {name!r}", hint=hint)
        return cls(text, params or {}, **options)

    @classmethod
    def recorded_in(cls, provenance: Mapping[str, Any]) -> Self:
        options = {name: provenance[name] for name in OPTIONS if name in provenance}
        return cls(provenance["program"], provenance["parameters"], **options)

    @property
    def is_permuted(self) -> bool:
        """A family-wise correction asks for permutations, even without their number."""
        return self.permutations is not None or self.correction not in (None, "fdr")

    def options(self) -> dict[str, Any]:
        """The relation, whether there is evidence, and those of the other options that were given."""
        values = {name: getattr(self, name) for name in OPTIONS}
        always = ("relation", "evidence")
        return {k: value for k, value in values.items() if k in always or value != OPTIONS[k].default}

    def require_only_a_plan(self, user: str) -> None:
        for name in self.options().keys() - PLAN_OPTIONS.keys():
            raise Error(f"{user} has no option {name}, which applies only when probdb runs the program")
