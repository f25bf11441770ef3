"""Derive the rational functions in sql/macros/normal.sql. Run it to print them with their errors."""

import mpmath as mp


def fit(points, top, bottom, rounds=5):
    """P / Q close to (x, y) in relative error, by least squares reweighted with the last Q (Q(0) = 1)."""
    denominator = [mp.mpf(1)]
    for _ in range(rounds):
        rows, targets = [], []
        for x, y in points:
            weight = 1 / (y * mp.polyval(denominator[::-1], x))
            rows.append([weight * x**i for i in range(top + 1)])
            rows[-1] += [-weight * y * x**i for i in range(1, bottom + 1)]
            targets.append(weight * y)
        columns = list(zip(*rows, strict=True))
        gram = mp.matrix([[mp.fdot(a, b) for b in columns] for a in columns])
        solution = list(mp.lu_solve(gram, mp.matrix([mp.fdot(a, targets) for a in columns])))
        numerator, denominator = solution[: top + 1], [mp.mpf(1), *solution[top + 1 :]]
    error = max(
        abs(mp.polyval(numerator[::-1], x) / mp.polyval(denominator[::-1], x) / y - 1) for x, y in points
    )
    return numerator, denominator, error


def nodes(count=90):
    """Chebyshev nodes in (0, 1)."""
    return [(1 - mp.cospi((i + mp.mpf(0.5)) / count)) / 2 for i in range(count)]


def ln_two_tails(z):
    return mp.log(mp.erfc(z / mp.sqrt(2)))


def tail_slope():
    """R in erfc(z / √2) = exp(−z² / 2) / (1 + z R(z)), for every z ≥ 0."""
    scores = [3 * t / (1 - t) for t in nodes()]
    return [(z, mp.expm1(-z * z / 2 - ln_two_tails(z)) / z) for z in scores]


def quantile_ratio():
    """W / s⁴ against s = √(−ln p), down to the smallest double."""
    scores = [mp.expm1(t * mp.log(40)) for t in nodes()]
    return [(mp.sqrt(-ln_two_tails(z)), (z / ln_two_tails(z)) ** 2) for z in scores]


if __name__ == "__main__":
    mp.mp.dps = 120
    for points, top, bottom in [(tail_slope, 7, 7), (quantile_ratio, 11, 13)]:
        numerator, denominator, error = fit(points(), top, bottom)
        print(points.__name__, "relative error", mp.nstr(error, 2))
        for coefficients in numerator, denominator:
            print(", ".join(f"{float(c):.16e}" for c in coefficients))
