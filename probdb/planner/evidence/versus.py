"""The test of `A // B versus C`.

With a, b and c the three probabilities in one study, the score is S = Σ a d. In each stratum,
d = (1 − λ) b − λ c, where λ is the first condition's share of the weight, so that d sums to 0. The moments
of a are weighted by w = b² + c², since both conditions may raise it. All of this is written in sums over the
studies whose terms don't depend on λ, so a subsample only has to reweight them.
"""

from dataclasses import dataclass
from typing import NamedTuple

from probdb.logic.formulas import Atom, Formula, Not, ordered
from probdb.logic.program import EMPTY_SIDE_HINT, empty_side
from probdb.logic.terms import REAL, Aggregate, Term, Var, const
from probdb.plan.nodes import Check, Table
from probdb.plan.scalars import ONE, ZERO, added, positive, product, real, test, when
from probdb.planner.evidence import statistics
from probdb.planner.evidence.statistics import Score, Side
from probdb.planner.evidence.studies import Event, Studies, Sums
from probdb.planner.lifted import circuit as c
from probdb.planner.lower.block import Block, selected
from probdb.planner.lower.joins import rows
from probdb.planner.lower.probabilities import probability_table
from probdb.planner.lower.subjects import Summand

# A stratum counts for S and V, and for K, if its effective number of studies is above these.
_LEAST_FOR_VARIANCE, _LEAST_FOR_SKEWNESS = 1.5, 2.5
_ROUNDING = 1e-12


@dataclass(frozen=True)
class _Condition:
    """`listed` is the same event as a table, in which `chance` is its probability in the study."""

    alone: Event
    with_left: Event
    listed: c.Circuit
    chance: Term

    @property
    def numbers(self) -> tuple[Var, ...]:
        return ordered(self.chance.variables)


class _Stratum(NamedTuple):
    """What a stratum's S, V and K need of the two conditions."""

    share: Term  # λ
    weight: Term  # Σ w
    for_variance: Term  # V / m₂
    for_third: Term  # K / m₃
    size: Term  # all its studies


def against_another(studies: Studies, block: Block) -> dict[str, Term]:
    """Fills the block with a row for each test, and gives the evidence columns."""
    left = studies.event("the left side", studies.rule.body, studies.choice)
    first, second = (
        _condition(studies, formula, name)
        for formula, name in zip(studies.rule.conditions, ("the first", "the second"), strict=True)
    )
    event = studies.sums(left, 2 if studies.context.program.dispersion else 1).join(block)
    sides = []
    for condition in (first, second):
        sums = studies.sums(condition.alone, 2)
        studies.context.checks.append(_has_studies(studies, sums, condition is first))
        sides.append(sums.join(block))
        block.keep(positive(sides[-1].count))
    size = studies.sums(studies.everyone).join(block).count
    counts = [studies.sums(condition.with_left).lookup(block)[0] for condition in (first, second)]
    block.keep(positive(added(counts)))
    found, _ = block.lookup(_scores(studies, left, first, second), studies.variables)
    score = Score(*(real("coalesce", value, ZERO) for value in found))
    return statistics.comparison(counts, sides, event, size, score)


def _condition(studies: Studies, formula: Formula, name: str) -> _Condition:
    alone = studies.event(f"{name} condition", formula)
    with_left = studies.event(f"the left side and {name} condition", studies.rule.body, formula)
    if c.is_sure(alone.circuit):
        return _Condition(alone, with_left, alone.circuit, ONE)
    variables, chance = ordered({*studies.picks, *alone.keys}), studies.context.fresh("chance", REAL)
    table = probability_table(studies.context, alone.circuit, variables)
    return _Condition(alone, with_left, c.Leaf(Atom(table, (*variables, chance))), chance)


def _has_studies(studies: Studies, sums: Sums, is_first: bool) -> Check:
    context = studies.context
    some = selected(context, sums.table, (*sums.keys, *sums.values), [const(1)], positive(sums.values[0]))
    faults = rows(context, Not(Atom(some, (const(1),))), [const("")])
    return Check(
        faults, "each condition has studies", empty_side(is_first), EMPTY_SIDE_HINT, studies.rule.span
    )


def _scores(studies: Studies, left: Event, first: _Condition, second: _Condition) -> Table:
    """For each test, its `Score`."""
    block, within = Block(studies.context), studies.strata()
    a = studies.sums(left.within(within), 3).join(block)
    stratum = _Stratum(*_strata(studies, first, second, within).join(block).sums)
    ab, ac = (studies.sums(each.with_left.within(within)).lookup(block)[0] for each in (first, second))
    weighted = [_weighted(studies, left, each, within, len(a.sums)).lookup(block) for each in (first, second)]
    means = [real("/", added(pair), stratum.weight) for pair in zip(*weighted, strict=True)]
    m2, m3 = Side(tuple(means)).centred(ONE)
    plain = real("/", a.centred(stratum.size)[0], stratum.size)
    score = Score(
        real("-", ab, product([stratum.share, added([ab, ac])])),
        product([stratum.for_variance, real("greatest", m2, plain)]),
        product([stratum.for_third, m3]),
    )
    sums = [Aggregate("sum", (term,), REAL) for term in score]
    return block.select([*studies.variables, *sums], group=studies.variables, distinct=False)


def _weighted(studies: Studies, left: Event, condition: _Condition, within: Atom, powers: int) -> Sums:
    """The sums of a b², a² b² and so on."""
    event = Event(c.both([left.circuit, condition.listed]), ordered({*left.keys, *condition.alone.keys}))
    summands = [Summand(n + 1, product([condition.chance] * 2)) for n in range(powers)]
    return studies.sums_of(event.within(within), summands, condition.numbers)


def _strata(studies: Studies, first: _Condition, second: _Condition, within: Atom) -> Sums:
    """A `_Stratum` for each one that counts."""
    block = Block(studies.context)
    (b1, b2, b3, b4), (c1, c2, c3, c4) = (
        studies.sums(each.alone.within(within), 4).join(block).powers(4) for each in (first, second)
    )
    size = studies.sums(studies.everyone.within(within)).join(block).count
    keys = ordered({*first.alone.keys, *second.alone.keys})
    overlap = Event(c.both([first.listed, second.listed, studies.everyone.circuit]), keys).within(within)
    mixed = [
        Summand(1, product([*[first.chance] * i, *[second.chance] * j]))
        for i, j in ((1, 1), (2, 1), (1, 2), (2, 2))
    ]
    bc, bbc, bcc, bbcc = studies.sums_of(overlap, mixed, (*first.numbers, *second.numbers)).lookup(block)
    share, rest = (real("/", count, added([b1, c1])) for count in (b1, c1))
    weight = added([b2, c2])
    n = real("/", product([weight, weight]), added([b4, real("*", 2, bbcc), c4]))
    gross = added([product([rest, rest, b2]), product([share, share, c2])])
    squares = real("-", gross, product([real("*", 2, share), rest, bc]))
    cubes = real(
        "-",
        product([rest, added([product([rest, rest, b3]), product([real("*", 3, share), share, bcc])])]),
        product([share, added([product([share, share, c3]), product([real("*", 3, rest), rest, bbc])])]),
    )
    # Conditions that agree in the stratum must have no variance at all, whatever rounding leaves.
    differ = test("<", real("*", _ROUNDING, gross), squares)
    for holds in (positive(b1), positive(c1), test("<", _LEAST_FOR_VARIANCE, n), differ):
        block.keep(holds)
    pairs = real("/", n, real("-", n, ONE))
    triples = when(test("<", _LEAST_FOR_SKEWNESS, n), product([pairs, real("/", n, real("-", n, 2))]), ZERO)
    values = _Stratum(share, weight, product([squares, pairs]), product([cubes, triples]), size)
    table = block.select([*overlap.keys, *values], distinct=False)
    return Sums(table, overlap.keys, tuple(studies.context.fresh(name, REAL) for name in values._fields))
