-- (1 + x) ln(1 + x) − x: half the deviance of a cell that holds 1 + x times its expected count of 1.
CREATE MACRO _cell_deviance(x) AS invoke(lambda _x: CASE
    WHEN abs(_x) < 3e-3 THEN _x * _x * (5e-1 - _x * (1e0 / 6e0 - _x * (1e0 / 12e0 - _x * 5e-2)))
    WHEN _x > -1e0 THEN (1e0 + _x) * ln(1e0 + _x) - _x
    ELSE 1e0
END, x);

-- total / 2 times the G statistic of a 2×2 table. Each cell is off its expected count by
-- ±determinant / total, and no term is negative, so nothing cancels close to independence.
CREATE MACRO _table_deviance(determinant, n, not_n, m, not_m) AS invoke(lambda _d:
    n * (m * _cell_deviance(_d / n / m) + not_m * _cell_deviance(-_d / n / not_m))
    + not_n * (m * _cell_deviance(-_d / not_n / m) + not_m * _cell_deviance(_d / not_n / not_m)),
    determinant
);

-- The likelihood-ratio (G) statistic of the 2×2 table in which k of total studies have both events,
-- n the condition and m the outcome.
CREATE MACRO lrt(k, n, m, total) AS invoke(lambda _k, _n, _m, _total: CASE
    WHEN isfinite(_k + _n + _m + _total) AND least(_k, _n - _k, _m - _k, _total - _n - _m + _k) >= -1e-9 * _total
    THEN CASE
        WHEN least(_n, _m, _total - _n, _total - _m) > 1e-300 * _total THEN 2e0 / _total * _table_deviance(
            _k * ((_total - _n) - (_m - _k)) - (_n - _k) * (_m - _k), _n, _total - _n, _m, _total - _m
        )
        ELSE 0e0
    END
    ELSE _refuse(
        'lrt', 'the counts must have 0 <= k <= n, k <= m and n + m - k <= total',
        [_k, _n, _m, _total], _k + _n + _m + _total
    )
END, k::DOUBLE, n::DOUBLE, m::DOUBLE, total::DOUBLE);

-- The z score of a sum s whose null distribution has mean 0, variance v and third moment k. In the long
-- tail it is the signed root of the deviance of a Poisson variable with that skewness, and in the short
-- tail s / √v. It is 0 where v is 0.
CREATE MACRO score_z(s, v, k) AS invoke(lambda _s, _v, _k: CASE
    WHEN _v > 0e0 AND isfinite(_s + _v + _k) THEN _s / sqrt(_v) * invoke(lambda _u: CASE
        WHEN _u <= 0e0 THEN 1e0
        WHEN _u < 3e-3 THEN sqrt(1e0 - _u * (1e0 / 3e0 - _u * (1e0 / 6e0 - _u * 1e-1)))
        ELSE sqrt(2e0 * ((1e0 + 1e0 / _u) * ln(1e0 + _u) - 1e0) / _u)
    END, _s / _v * (_k / _v))
    WHEN _v = 0e0 AND isfinite(_s + _k) THEN 0e0
    ELSE _refuse('score_z', 'the arguments must be finite, and v at least 0', [_s, _v, _k], _s + _v + _k)
END, s::DOUBLE, v::DOUBLE, k::DOUBLE);

-- n (total − n) / total: the sum of the squares of n ones among total studies, once they are centred.
CREATE MACRO _centred_squares(n, total) AS n::DOUBLE * (total::DOUBLE - n::DOUBLE) / greatest(total::DOUBLE, 1e-300);

-- The same sum of cubes.
CREATE MACRO _centred_cubes(n, total) AS
    _centred_squares(n, total) * (total::DOUBLE - 2e0 * n::DOUBLE) / greatest(total::DOUBLE, 1e-300);

-- The z score of the stratified test, from one row per stratum with the counts that lrt takes: k of its
-- total studies have both events, n the condition and m the outcome.
-- kind: aggregate
CREATE MACRO stratified_z(k, n, m, total) AS score_z(
    sum(invoke(lambda _k, _n, _m, _total: CASE
        WHEN isfinite(_k + _n + _m + _total) AND least(_k, _n - _k, _m - _k, _total - _n - _m + _k) >= -1e-9 * _total
        THEN _k - _n * _m / greatest(_total, 1e-300)
        ELSE _refuse(
            'stratified_z', 'the counts must have 0 <= k <= n, k <= m and n + m - k <= total',
            [_k, _n, _m, _total], _k + _n + _m + _total
        )
    END, k::DOUBLE, n::DOUBLE, m::DOUBLE, total::DOUBLE)),
    sum(CASE
        WHEN k IS NULL OR total::DOUBLE <= 1e0 THEN 0e0
        ELSE _centred_squares(n, total) * _centred_squares(m, total) / (total::DOUBLE - 1e0)
    END),
    sum(CASE
        WHEN k IS NULL OR total::DOUBLE <= 2e0 THEN 0e0
        ELSE _centred_cubes(n, total) * _centred_cubes(m, total) * total::DOUBLE
            / ((total::DOUBLE - 1e0) * (total::DOUBLE - 2e0))
    END)
);

-- The stratum of a study with this many distinct peaks: 1 + ⌊ln peaks / ln 1.25⌋, and 0 for none.
-- returns: BIGINT
CREATE MACRO peak_count_band(peaks) AS invoke(lambda _c: CASE
    WHEN _c >= 1e0 AND isfinite(_c) THEN 1e0 + floor(ln(_c) / ln(1.25e0))
    WHEN _c = 0e0 THEN 0e0
    WHEN NOT isnan(_c) THEN _refuse('peak_count_band', 'peaks must be 0, or at least 1', _c, _c)
END, peaks::DOUBLE)::BIGINT;

-- The surprise of a p-value in bits: −log2 p.
CREATE MACRO surprise(p) AS invoke(lambda _p: CASE
    WHEN _p > 0e0 AND _p <= 1e0 THEN 0e0 - log2(_p)
    WHEN _p = 0e0 THEN 'inf'::DOUBLE
    ELSE _refuse_p('surprise', _p)
END, p::DOUBLE);

-- The rows of a table or view with a Benjamini–Hochberg q_value. A NULL or NaN p is no test.
-- kind: table
CREATE MACRO fdr(source, p_column) AS TABLE
WITH _given AS (
    FROM query(concat('SELECT *, "', replace(p_column, '"', '""'), '"::DOUBLE AS _p FROM query_table(''',
        replace(source, '''', ''''''), ''')'))
), _ranked AS (
    /* count(*) FILTER (…) OVER () takes quadratic time in DuckDB 2.0. NaN and NULL sort last. */
    SELECT *, count(CASE WHEN _p <= 1e0 THEN 1 END) OVER () AS _tests,
        row_number() OVER (ORDER BY _p ASC NULLS LAST) AS _rank
    FROM _given
)
SELECT COLUMNS(lambda _c: lower(_c) NOT IN ('_p', '_tests', '_rank', 'q_value')), CASE
    WHEN _p BETWEEN 0e0 AND 1e0 THEN min(_p * _tests / _rank) OVER (ORDER BY _rank DESC ROWS UNBOUNDED PRECEDING)
    ELSE _refuse_p('fdr', _p)
END AS q_value
FROM _ranked;
