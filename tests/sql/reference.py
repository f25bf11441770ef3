"""Each scalar function by its definition, in mpmath, with arguments drawn from its whole domain."""

import mpmath as mp
import numpy as np


def chi2_p(w):
    return mp.erfc(mp.sqrt(w / 2))


def p_to_chi2(p):
    if p > 1e-30:
        return 2 * mp.erfinv(1 - p) ** 2
    return mp.findroot(lambda w: mp.log(chi2_p(w) / p), -2 * mp.log(p))


def bfb(p):
    return 1 / (-mp.e * p * mp.log(p)) if p < 1 / mp.e else mp.mpf(1)


def lrt(k, n, m, total):
    cells = [
        (k, n, m),
        (n - k, n, total - m),
        (m - k, total - n, m),
        (total - n - m + k, total - n, total - m),
    ]
    return 2 * sum(
        count * mp.log(count * total / (row * column)) for count, row, column in cells if count > 0
    )


def score_z(s, v, k):
    u = s * k / v**2
    return s / mp.sqrt(v) * (mp.sqrt(2 * ((1 + u) * mp.log1p(u) - u) / u**2) if u > 0 else 1)


def jab01(w, n):
    return mp.sqrt(n) * mp.exp(-w * (n - 1) / (2 * n))


def jab01_rule(p, n):
    return mp.sqrt(n) * (3 * p if p <= 0.1 else 4 * mp.cbrt(p * p) / 3 if p <= 0.5 else mp.root(p, 4))


def jab01_prior(w, se, density):
    return mp.exp(-w / 2) / (mp.sqrt(2 * mp.pi) * se * density)


def jab01_t(t, n1, n2):
    n, groups = (n1 * n2 / (n1 + n2), 2) if n2 else (n1, 1)
    w = (n1 + n2) * mp.log(1 + t * t / (n1 + n2 - groups))
    return jab01_prior(w, 1 / mp.sqrt(n), 1 / (mp.pi * (1 + t * t / n)))


def cells(k1, n1, k2, n2):
    counts = [k1, n1 - k1, k2, n2 - k2]
    return [count + 0.5 for count in counts] if 0 in counts else counts


def jab01_proportions(*groups):
    a, b, c, d = cells(*groups)
    effect, se = mp.log(a * d / (b * c)), mp.sqrt(1 / a + 1 / b + 1 / c + 1 / d)
    return jab01_prior((effect / se) ** 2, se, mp.npdf(effect))


def jab01_difference(*groups):
    a, b, c, d = cells(*groups)
    p1, p2 = a / (a + b), c / (c + d)
    se = mp.sqrt(p1 * (1 - p1) / (a + b) + p2 * (1 - p2) / (c + d))
    return jab01_prior(((p1 - p2) / se) ** 2, se, 1 - abs(p1 - p2))


def cases(count, seed=0):
    """For each function: its definition, and a column of about 4 · count values for each parameter."""
    random = np.random.default_rng(seed)

    def powers(*ranges):
        return np.concatenate([10 ** random.uniform(*span, 4 * count // len(ranges)) for span in ranges])

    def mixed(values):
        return random.permutation(values)

    sign = random.choice([-1, 1], 4 * count)
    near = 10 ** random.uniform(-15, -0.4, count)
    p = np.concatenate([powers((-300, 0), (-8, 0))[::2], 1 - near, 0.5 + near * sign[:count]])
    w = powers((-300, -8), (-12, 0), (0, 3.2), (2, 6))
    n = mixed(np.maximum(1, powers((-0.1, 0.3), (0, 9))))
    log10_p = -powers((-12, 0), (-1, 2.5), (2.4, 3), (3, 6))
    small = sign * powers((-300, -10), (-17, 0))
    subjects = [mixed(np.ceil(powers((0.01, 2), (1, 7)))) for _ in range(2)]
    successes = [random.binomial(size.astype(int), random.beta(0.5, 0.5, len(size))) for size in subjects]
    groups = [successes[0], subjects[0], successes[1], subjects[1]]
    return {
        "log1p": (mp.log1p, np.concatenate([small, -p, w])),
        "expm1": (mp.expm1, np.concatenate([small, sign * powers((-1, 2.8))])),
        "euclidean": (
            lambda *x: mp.norm([x[i] - x[i + 3] for i in range(3)]),
            *random.normal(0, 50, (6, count)),
        ),
        "nearest_centre": (
            lambda mm, origin, step: origin + step * mp.nint((mm - origin) / step),
            *random.normal(0, 50, (2, count)),
            random.uniform(0.5, 4, count),
        ),
        "lrt": (lrt, *tables(random, 4 * count)),
        "score_z": (score_z, sign * powers((-6, 4)), powers((-8, 6)), mixed(sign) * powers((-12, 6))),
        "chi2_p": (chi2_p, w),
        "chi2_log10_p": (
            lambda w: (mp.log1p(-mp.erf(mp.sqrt(w / 2))) if w < 1 else mp.log(chi2_p(w))) / mp.ln10,
            w,
        ),
        "p_to_chi2": (p_to_chi2, p),
        "log10_p_to_chi2": (lambda x: p_to_chi2(10**x), log10_p),
        "z_to_p": (lambda z: mp.ncdf(-z), sign * np.sqrt(w)),
        "p_to_z": (lambda p: mp.sign(0.5 - p) * mp.sqrt(p_to_chi2(2 * min(p, 1 - p))), p),
        "surprise": (lambda p: -mp.log(p, 2), p),
        "bfb": (bfb, p),
        "bfb_ale": (lambda p: bfb(p / 2), p),
        "log10_bfb": (lambda x: mp.log10(bfb(10**x)), log10_p),
        "posterior_bound": (lambda bf: bf / (1 + bf), powers((-300, 308), (-3, 3))),
        "jab01": (lambda p, n: jab01(p_to_chi2(p), n), p, n),
        "jab10": (lambda p, n: 1 / jab01(p_to_chi2(p), n), p, n),
        "log10_jab10": (lambda w, n: -mp.log10(jab01(w, n)), w, n),
        "jab01_bic": (lambda p, n: mp.sqrt(n) * mp.exp(-p_to_chi2(p) / 2), p, n),
        "jab01_rule": (jab01_rule, p, n),
        "jab01_prior": (jab01_prior, w, mixed(powers((-9, 3))), mixed(powers((-30, 3)))),
        "jab01_t": (jab01_t, sign * np.sqrt(w), subjects[0], subjects[1] * (mixed(sign) > 0)),
        "jab01_proportions": (jab01_proportions, *groups),
        "jab01_difference": (jab01_difference, *groups),
        "jab01_max": (mp.sqrt, n),
        "jab01_min": (lambda p: mp.exp(-p_to_chi2(p) / 2), p),
    }


def tables(random, count):
    """k, n, m and total: fractional tables of any shape, and whole ones as independent as they can be."""
    k, b, c, d = 10 ** random.uniform(-3, 5, (4, count)) * (random.random((4, count)) > 0.1)
    total = np.ceil(10 ** random.uniform(1, 8, count))
    n, m = np.ceil(total * random.uniform(0, 0.9, (2, count)))
    independent = [np.round(n * m / total), n, m, total]
    # Multiples of 2⁻²⁰ add up exactly, so no cell is negative.
    k, b, c, d = np.round(np.array([k, b, c, d]) * 2**20) / 2**20
    return np.concatenate([[k, k + b, k + c, k + b + c + d], independent], axis=1)
