"""The evidence columns, from the expected counts of a 2×2 table. The tests themselves are SQL functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from probdb.logic.terms import REAL, TEXT, Term, const
from probdb.plan.operators import Statistic
from probdb.plan.scalars import ONE, ZERO, added, at_most_one, positive, product, real, test, when

_LEAST_DISPERSION = 1e-9
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Side:
    """The sums over studies of one side's probability and, unless that is always 0 or 1, of its powers."""

    sums: tuple[Term, ...]

    @property
    def count(self) -> Term:
        return self.sums[0]

    def powers(self, count: int) -> tuple[Term, ...]:
        """The sums of the first `count` powers."""
        return self.sums * count if len(self.sums) == 1 else self.sums[:count]

    def centred(self, size: Term) -> tuple[Term, Term]:
        """The sums of the squared and of the cubed deviations from the mean, among `size` studies."""
        mean = real("/", self.count, size)
        if len(self.sums) == 1:
            squares = product([mean, real("-", size, self.count)])
            return squares, product([squares, real("-", ONE, real("*", 2, mean))])
        _, squares, cubes = self.sums
        squared_mean = product([self.count, mean])
        # Equal probabilities must have no variance at all, whatever rounding leaves of the difference.
        spread = _cell(real("-", real("*", 1 - _ROUNDING, squares), squared_mean))
        return spread, real(
            "-", cubes, product([mean, real("-", real("*", 3, squares), real("*", 2, squared_mean))])
        )


class Moments(NamedTuple):
    """The mean, variance and third moment of the count of both sides, under permutation within strata."""

    expected: Term
    variance: Term
    third: Term


class Score(NamedTuple):
    """A sum whose mean is 0 under the null hypothesis, with its variance and third moment there."""

    value: Term
    variance: Term
    third: Term


def evidence(k: Term, event: Side, given: Side, total: Term, stratified: Moments | None) -> dict[str, Term]:
    """All columns but the q-value, for a condition against the rest of the studies."""
    m, n = event.count, given.count
    otherwise = at_most_one(real("/", _cell(real("-", m, k)), real("-", total, n)))
    dispersion = product([_dispersion(event, total), _dispersion(given, total)])
    score = stratified and Score(real("-", k, stratified.expected), stratified.variance, stratified.third)
    return {
        **_counts(k, n, m, total),
        "prob_otherwise": when(test("<", n, total), otherwise, float("nan")),
        **_test(k, n, m, total, dispersion, score),
    }


def comparison(
    both: Sequence[Term], conditions: Sequence[Side], event: Side, total: Term, score: Score
) -> dict[str, Term]:
    """The same for one condition against another. `both` has each one's count with the event."""
    counts = [side.count for side in conditions]
    chances = [at_most_one(real("/", k, n)) for k, n in zip(both, counts, strict=True)]
    # In the 2×2 table, a condition has as many studies as would give its mean the same precision.
    sizes = [real("/", product([side.count] * 2), side.powers(2)[1]) for side in conditions]
    cells = [product(pair) for pair in zip(chances, sizes, strict=True)]
    return {
        **_counts(both[0], counts[0], added(both), added(counts)),
        "prob_otherwise": chances[1],
        **_test(cells[0], sizes[0], added(cells), added(sizes), _dispersion(event, total), score),
    }


def _counts(k: Term, n: Term, m: Term, total: Term) -> dict[str, Term]:
    prob = at_most_one(real("/", k, n))
    return {"prob": prob, "count_both": k, "count_given": n, "count_event": m, "count_total": total}


def _test(k: Term, n: Term, m: Term, total: Term, dispersion: Term, score: Score | None) -> dict[str, Term]:
    """Without a score, the test is that of the 2×2 table. Only permutations ask for a score's moments."""
    lrt = _statistic("lrt", k, n, m, total)
    if score:
        z = _statistic("score_z", *score)
        w = product([z, z])
    else:
        excess = real("-", product([k, total]), product([n, m]))
        w = real("/", lrt, dispersion)
        z = product([when(test("<", excess, ZERO), -1, ONE), real("sqrt", w)])
    log10_p = _statistic("chi2_log10_p", w)
    log10_jab = _statistic(
        "log10_jab10", w, real("greatest", ONE, real("/", _information(k, n, m, total), dispersion))
    )
    if score:  # without variance there is no evidence either way
        log10_jab = when(positive(score.variance), log10_jab, ZERO)
    return {
        **({"variance": score.variance, "third_moment": score.third} if score else {}),
        "lrt": lrt,
        "dispersion": dispersion,
        "z_score": z,
        "p_value": _statistic("pow", const(10.0), log10_p),
        "log10_p": log10_p,
        "log10_bfb": _statistic("log10_bfb", log10_p),
        "log10_jab": log10_jab,
        "grade": Statistic("evidence_grade", (log10_jab,), TEXT),
    }


def stratum_moments(event: Side, given: Side, size: Term) -> Moments:
    """One stratum's share. The squares of one study and the cubes of two are 0, whatever the divisor."""
    (event_squares, event_cubes), (given_squares, given_cubes) = event.centred(size), given.centred(size)
    pairs = real("greatest", real("-", size, ONE), ONE)
    triples = product([pairs, real("greatest", real("-", size, 2), ONE)])
    return Moments(
        real("*", event.count, real("/", given.count, size)),
        real("*", event_squares, real("/", given_squares, pairs)),
        real("*", event_cubes, real("/", product([given_cubes, size]), triples)),
    )


def _dispersion(side: Side, total: Term) -> Term:
    """The variance of a side's probability, over that of a 0/1 outcome with the same mean."""
    if len(side.sums) == 1:
        return ONE
    mean = real("/", side.count, total)
    factor = real("/", real("-", real("/", side.sums[1], side.count), mean), real("-", ONE, mean))
    return when(test("and", test(">=", factor, _LEAST_DISPERSION), test("<", mean, ONE)), factor, ONE)


def _information(k: Term, n: Term, m: Term, total: Term) -> Term:
    """On the log odds ratio: 1 / Σ (1 / cell), of the observed or expected table, whichever gives more."""
    cells = [k, real("-", n, k), real("-", m, k), real("-", added([total, k]), added([n, m]))]
    observed = real("/", ONE, added(real("/", ONE, _cell(cell)) for cell in cells))
    margins = product([n, m, real("-", total, n), real("-", total, m)])
    return real("greatest", observed, real("/", margins, product([total] * 3)))


def _cell(count: Term) -> Term:
    return real("greatest", ZERO, count)


def _statistic(function: str, *args: Term) -> Term:
    return Statistic(function, args, REAL)
