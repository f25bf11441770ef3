"""A checked program: typed, safe and stratified, with the prelude's relations that it uses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Literal

from probdb.logic.formulas import Defined, Formula
from probdb.logic.node import Node, walk
from probdb.logic.span import Span
from probdb.logic.terms import INT, REAL, TEXT, Param, Scalar, Term, Var

# The evidence columns, in their order in a result.
EVIDENCE = {
    "count_both": REAL,
    "count_given": REAL,
    "count_event": REAL,
    "count_total": INT,
    "prob_otherwise": REAL,
    "lrt": REAL,
    "dispersion": REAL,
    "z_score": REAL,
    "p_value": REAL,
    "log10_p": REAL,
    "q_value": REAL,
    "log10_bfb": REAL,
    "log10_jab": REAL,
    "grade": TEXT,
}

# The prelude's relation behind the default strata: PeakCountBand, as no program or table can replace it.
DEFAULT_STRATA = "_CorpusBand"

EMPTY_SIDE_HINT = (
    "A comparison needs studies on both sides. Check its names with `probdb search`, or widen it."
)


def empty_side(is_first: bool) -> str:
    return f"no study meets the condition {'before' if is_first else 'after'} versus"


class Kind(Enum):
    PLAIN = "plain"
    COIN = "::"
    CHOICE = ":~:"
    QUERY = "PROB"


@dataclass(frozen=True)
class Rule:
    """The variables of the rule as a whole are free in `body` and `given`; all others have an `Exists`.

    `Aggregate` terms stand only in `head` and `weight`, and `Measure` terms only in a QUERY's head.
    """

    kind: Kind
    head: tuple[Term, ...]
    body: Formula
    span: Span
    weight: Term | None = None  # of a COIN or a CHOICE; None for `uniform`
    given: Formula | None = None  # right of //
    with_zeros: bool = False
    stratified: bool = False  # whether its test compares studies within the program's strata
    versus: Formula | None = None  # the condition that `given` is compared with, and the choice of `given`

    @property
    def conditions(self) -> list[Formula]:
        """What stands right of //: nothing, one condition, or two that are compared."""
        return [condition for condition in (self.given, self.versus) if condition]

    def with_sides(self, change: Callable[[Formula], Formula]) -> "Rule":
        """The rule with a change to its body and to each condition."""
        given, versus = (side and change(side) for side in (self.given, self.versus))
        return replace(self, body=change(self.body), given=given, versus=versus)

    @property
    def parts(self) -> list[Term | Formula]:
        return [part for part in (*self.head, self.body, self.weight, self.given, self.versus) if part]


# Constants of the relation's types, and a weight in [0, 1], or None for a sure fact.
# A plain pair, as a program may list a million.
Fact = tuple[tuple[Scalar, ...], float | None]


@dataclass(frozen=True)
class Relation:
    name: str
    columns: tuple[str, ...]  # distinct names, as a result shows them
    types: tuple[str, ...]
    rules: tuple[Rule, ...]
    facts: tuple[Fact, ...]
    span: Span
    probabilistic: bool
    choice_keys: int | None = None  # for a choice, how many leading columns are its key
    cycle: tuple[str, ...] = ()  # if recursive, all relations of its strongly connected component


@dataclass(frozen=True)
class Probe:
    """A constant that deserves a warning unless a stored table holds it, or a column that may be `empty`.

    An `unquoted` probe is a variable that is used once, and deserves a warning if the column holds its name.
    One without a table has a second value: the constant of the program that it is named like.
    """

    kind: Literal["text", "voxel", "empty", "unquoted"]
    values: tuple[Scalar, ...]
    table: str
    columns: tuple[str, ...]
    where: tuple[tuple[str, Scalar], ...]  # the source that is in use, such as (("model", "LDA50"),)
    span: Span


@dataclass(frozen=True)
class Program:
    relations: Mapping[str, Relation]  # those that the result needs, each after those that it reads
    result: str
    dispersion: bool = True
    strata: str | None = None  # a deterministic relation of (study, stratum)
    atlas: str | None = None  # the one that .use names
    parameters: tuple[Param, ...] = ()  # those left open
    warnings: tuple[str, ...] = ()
    probes: tuple[Probe, ...] = ()


def asking(program: Program, rule: Rule, head: Sequence[Term]) -> Program:
    """The program whose result is the rule with another head."""
    names = tuple(term.label if isinstance(term, Var) else f"{place}#" for place, term in enumerate(head))
    types, rules = tuple(term.type for term in head), (replace(rule, head=tuple(head)),)
    relation = Relation("asked#", names, types, rules, (), rule.span, False)
    return replace(program, relations={**program.relations, relation.name: relation}, result=relation.name)


def names_in(*formulas: Node | None) -> list[str]:
    return [node.name for node in walk(*filter(None, formulas)) if isinstance(node, Defined)]


def reads(relation: Relation) -> list[str]:
    return names_in(*(formula for rule in relation.rules for formula in (rule.body, *rule.conditions)))
