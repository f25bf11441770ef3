"""The evidence columns, from the expected counts of a 2×2 table. The tests themselves are SQL functions."""

from dataclasses import dataclass
from typing import NamedTuple

from probdb.logic.terms import TEXT, Call, Term, Var
from probdb.plan.scalars import ONE, ZERO, added, at_most_one, positive, product, real, test, when

_LEAST_DISPERSION = 1e-9
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Side:
    """The sums over studies of one side's probability and, unless that is always 0 or 1, of its powers."""

    sums: tuple[Var, ...]

    @property
    def count(self) -> Term:
        return self.sums[0]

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


def evidence(k: Term, event: Side, given: Side, total: Term, stratified: Moments | None) -> dict[str, Term]:
    """All columns but the q-value. A score test also gives its moments, which only permutations ask for."""
    m, n = event.count, given.count
    lrt = real("lrt", k, n, m, total)
    dispersion = product([_dispersion(event, total), _dispersion(given, total)])
    if stratified:
        z = real("score_z", real("-", k, stratified.expected), stratified.variance, stratified.third)
        w = product([z, z])
    else:
        excess = real("-", product([k, total]), product([n, m]))
        w = real("/", lrt, dispersion)
        z = product([when(test("<", excess, ZERO), -1, ONE), real("sqrt", w)])
    log10_p = real("chi2_log10_p", w)
    log10_jab = real(
        "log10_jab10", w, real("greatest", ONE, real("/", _information(k, n, m, total), dispersion))
    )
    if stratified:  # without variance there is no evidence either way
        log10_jab = when(positive(stratified.variance), log10_jab, ZERO)
    otherwise = at_most_one(real("/", _cell(real("-", m, k)), real("-", total, n)))
    return {
        "prob": at_most_one(real("/", k, n)),
        "count_both": k,
        "count_given": n,
        "count_event": m,
        "count_total": total,
        "prob_otherwise": when(test("<", n, total), otherwise, float("nan")),
        "lrt": lrt,
        "dispersion": dispersion,
        "z_score": z,
        "p_value": real("pow", 10, log10_p),
        "log10_p": log10_p,
        "log10_bfb": real("log10_bfb", log10_p),
        "log10_jab": log10_jab,
        "grade": Call("evidence_grade", (log10_jab,), TEXT),
    } | ({"variance": stratified.variance, "third_moment": stratified.third} if stratified else {})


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
