"""The evidence columns, from the expected counts of a 2×2 table. The tests themselves are SQL functions."""

from dataclasses import dataclass

from probdb.logic.terms import TEXT, Call, Term, Var
from probdb.plan.scalars import ONE, ZERO, added, at_most_one, product, real, test, when

_LEAST_DISPERSION = 1e-9


@dataclass(frozen=True)
class Side:
    """The sum over studies of one side's probability and, unless that is always 0 or 1, of its square."""

    sums: tuple[Var, ...]

    @property
    def count(self) -> Term:
        return self.sums[0]


def evidence(
    k: Term, event: Side, given: Side, total: Term, stratified: tuple[Term, Term] | None
) -> dict[str, Term]:
    """All columns but the q-value. `stratified` has the expected count of both sides, and its variance."""
    m, n = event.count, given.count
    lrt = real("lrt", k, n, m, total)
    dispersion = product([_dispersion(event, total), _dispersion(given, total)])
    if stratified:  # Cochran–Mantel–Haenszel
        expected, variance = stratified
        excess = real("-", k, expected)
        w = when(test(">", variance, ZERO), real("/", product([excess, excess]), variance), ZERO)
    else:
        excess = real("-", product([k, total]), product([n, m]))
        w = real("/", lrt, dispersion)
    log10_p = real("chi2_log10_p", w)
    log10_jab = real(
        "log10_jab10", w, real("greatest", ONE, real("/", _information(k, n, m, total), dispersion))
    )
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
        "z_score": product([when(test("<", excess, ZERO), -1, ONE), real("sqrt", w)]),
        "p_value": real("pow", 10, log10_p),
        "log10_p": log10_p,
        "log10_bfb": real("log10_bfb", log10_p),
        "log10_jab": log10_jab,
        "grade": Call("evidence_grade", (log10_jab,), TEXT),
    }


def stratum_terms(event: Side, given: Side, size: Term) -> tuple[Term, Term]:
    """One stratum's share of the expected count of both sides, and of its variance."""

    def spread(side: Side) -> Term:
        return _cell(real("-", side.sums[-1], real("/", product([side.count, side.count]), size)))

    variance = real("/", product([spread(event), spread(given)]), real("greatest", real("-", size, ONE), ONE))
    return real("/", product([event.count, given.count]), size), variance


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
