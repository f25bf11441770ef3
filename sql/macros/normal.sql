/* The normal tail and its inverse, which DuckDB lacks. Both rational functions are least-squares fits
   to mpmath, made by tests/sql/fit_coefficients.py. */

-- exp(−z² / 2) / erfc(z / √2) for 0 ≤ z ≤ 1e30, within 2e-12.
CREATE MACRO _tail_divisor(z) AS invoke(lambda _z:
    1e0 + _z
    * (7.9788456080203807e-1 + _z * (1.2104282087435256e0 + _z * (8.6730330555320156e-1
        + _z * (3.7655242861157306e-1 + _z * (1.0681866962531858e-1 + _z * (1.9891998299169659e-2
        + _z * (2.2785731300769474e-3 + _z * 1.2719018892923148e-4)))))))
    / (1e0 + _z * (1.3458192939683136e0 + _z * (8.8660912774556644e-1
        + _z * (3.6085474918617361e-1 + _z * (9.7121576025789219e-2 + _z * (1.7285226040255473e-2
        + _z * (1.8990101104835551e-3 + _z * 1.0148308803207941e-4))))))),
    z
);

-- The upper tail of χ²(1), unchecked.
CREATE MACRO _chi2_p(w) AS CASE WHEN w > 1500e0 THEN 0e0 ELSE exp(-5e-1 * w) / _tail_divisor(sqrt(w)) END;

-- The χ²(1) statistic whose upper tail has this logarithm, for −745 ≤ ln_p ≤ 0, within 4e-12.
CREATE MACRO _ln_p_to_chi2(ln_p) AS invoke(lambda _s:
    _s * _s * _s * _s
    * (1.5707963267892910e0 + _s * (4.6996367614044692e0 + _s * (1.0471180037223634e1
        + _s * (1.5536389337295889e1 + _s * (1.7649626697089179e1 + _s * (1.4873764280376021e1
        + _s * (9.1621371611177516e0 + _s * (3.8229992734428371e0 + _s * (8.7728461025092175e-1
        + _s * (8.8735500789197064e-2 + _s * (3.2689703368231023e-3 + _s * 3.1378901107860648e-5)))))))))))
    / (1e0 + _s * (2.9918816847932916e0 + _s * (7.6661602724638582e0
        + _s * (1.2882653860217035e1 + _s * (1.7795335717599382e1 + _s * (1.9039723042038723e1
        + _s * (1.6439722677285697e1 + _s * (1.1093092031455742e1 + _s * (5.6711760613110807e0
        + _s * (2.0599340367545200e0 + _s * (4.4593431478439854e-1 + _s * (4.4464141095216521e-2
        + _s * (1.6345570434092471e-3 + _s * 1.5689329163249177e-5))))))))))))),
    sqrt(-ln_p)
);

-- p_to_chi2, with errors in the caller's name.
CREATE MACRO _p_to_chi2(caller, p) AS invoke(lambda _p: CASE
    WHEN _p > 0e0 AND _p <= 1e0 THEN _ln_p_to_chi2(ln(_p))
    WHEN _p = 0e0 THEN 'inf'::DOUBLE
    ELSE _refuse_p(caller, _p)
END, p::DOUBLE);

-- One step towards the w with w + ln(πw / 2) + 2 / w − 5 / w² = deviance, the far tail's expansion.
CREATE MACRO _far_tail_step(deviance, w) AS invoke(lambda _w:
    deviance - ln(_w) - ln(pi() / 2e0) - (2e0 - 5e0 / _w) / _w,
    w
);

-- The upper tail of χ² with one degree of freedom: the two-sided p-value of z = √w.
CREATE MACRO chi2_p(w) AS invoke(lambda _w: CASE
    WHEN _w BETWEEN 0e0 AND 'inf'::DOUBLE THEN _chi2_p(_w)
    ELSE _refuse('chi2_p', 'w must be at least 0', _w, _w)
END, w::DOUBLE);

-- log10 of chi2_p(w), also where that underflows.
CREATE MACRO chi2_log10_p(w) AS invoke(lambda _w: CASE
    WHEN _w BETWEEN 1e-10 AND 1e60 THEN -5e-1 * _w - ln(_tail_divisor(sqrt(_w)))
    WHEN _w BETWEEN 0e0 AND 1e-10 THEN 0e0 - sqrt(_w) * sqrt(2e0 / pi()) - _w / pi()
    WHEN _w > 1e60 THEN -5e-1 * _w
    ELSE _refuse('chi2_log10_p', 'w must be at least 0', _w, _w)
END, w::DOUBLE) / ln(10e0);

-- The inverse of chi2_p: the Wald statistic of a two-sided p-value.
CREATE MACRO p_to_chi2(p) AS _p_to_chi2('p_to_chi2', p);

-- The inverse of chi2_log10_p, also where p underflows.
CREATE MACRO log10_p_to_chi2(log10_p) AS invoke(lambda _l: CASE
    WHEN _l BETWEEN -323e0 AND 0e0 THEN _ln_p_to_chi2(_l * ln(10e0))
    WHEN _l < -1e30 THEN _l * ln(1e-2)
    WHEN _l < 0e0 THEN invoke(lambda _d:
        _far_tail_step(_d, _far_tail_step(_d, _far_tail_step(_d, _d))),
        _l * ln(1e-2)
    )
    ELSE _refuse('log10_p_to_chi2', 'log10_p must be at most 0', _l, _l)
END, log10_p::DOUBLE);

-- The upper tail of the standard normal distribution: the one-sided p-value of z.
CREATE MACRO z_to_p(z) AS invoke(lambda _x: CASE
    WHEN isnan(_x) THEN _x
    ELSE abs((_x < 0e0)::DOUBLE - 5e-1 * _chi2_p(_x * _x))
END, z::DOUBLE);

-- The inverse of z_to_p: the z score of a one-sided p-value.
CREATE MACRO p_to_z(p) AS invoke(lambda _p: CASE
    WHEN _p > 0e0 AND _p < 1e0 THEN CASE WHEN _p > 5e-1 THEN -1e0 ELSE 1e0 END
        * sqrt(_ln_p_to_chi2(ln(2e0 * CASE WHEN _p > 5e-1 THEN 1e0 - _p ELSE _p END)))
    WHEN _p = 0e0 THEN 'inf'::DOUBLE
    WHEN _p = 1e0 THEN '-inf'::DOUBLE
    ELSE _refuse_p('p_to_z', _p)
END, p::DOUBLE);
