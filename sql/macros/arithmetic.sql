/* A macro repeats its argument's expression at each use, so nested calls would grow exponentially.
   invoke(lambda _x: …, x) evaluates x once. Macros whose names start with an underscore may repeat an
   argument, and are given variables. */

-- An error for arguments outside a domain. `total` is their sum: if it is NULL or NaN, it passes through.
CREATE MACRO _refuse(caller, requirement, arguments, total) AS CASE
    WHEN NOT isnan(total) THEN error(concat(caller, ': ', requirement, ', but got ', arguments::VARCHAR))
    ELSE total
END;

-- An error for a p outside [0, 1].
CREATE MACRO _refuse_p(caller, p) AS _refuse(caller, 'p must be between 0 and 1', p, p);

-- ln(1 + x). The quotient undoes the rounding of 1 + x (Goldberg 1991, theorem 4).
CREATE MACRO _log1p(x) AS CASE
    WHEN x <= -1e0 THEN '-inf'::DOUBLE
    WHEN abs(x) < 1e-15 THEN x
    WHEN x > 1e0 THEN ln(1e0 + x)
    ELSE ln(1e0 + x) * (x / ((1e0 + x) - 1e0))
END;

-- ln(1 + x), accurate near 0. It is −inf at −1, and below, where rounding may take a negated probability.
-- role: helper
CREATE MACRO log1p(x) AS invoke(lambda _x: _log1p(_x), x::DOUBLE);

-- exp(x) − 1, accurate near 0.
-- role: helper
CREATE MACRO expm1(x) AS invoke(lambda _x: CASE
    WHEN abs(_x) < 1e-15 THEN _x
    WHEN abs(_x) < 5e-1 THEN 2e0 * sinh(5e-1 * _x) * exp(5e-1 * _x)
    ELSE exp(_x) - 1e0
END, x::DOUBLE);

-- The distance between two points.
CREATE MACRO euclidean(x1, y1, z1, x2, y2, z2) AS sqrt(
    (x1::DOUBLE - x2::DOUBLE) * (x1::DOUBLE - x2::DOUBLE)
    + (y1::DOUBLE - y2::DOUBLE) * (y1::DOUBLE - y2::DOUBLE)
    + (z1::DOUBLE - z2::DOUBLE) * (z1::DOUBLE - z2::DOUBLE)
);

-- The nearest of the voxel centres origin + k * step on one axis. A tie goes away from 0 mm.
-- role: helper
CREATE MACRO nearest_centre(mm, origin, step) AS CASE
    WHEN mm < 0e0 THEN ceil((mm::DOUBLE - origin) / step - 5e-1)
    ELSE floor((mm::DOUBLE - origin) / step + 5e-1)
END * step + origin + 0e0;

-- The probability that at least one of independent events happens: 1 − ∏(1 − p).
-- kind: aggregate
CREATE MACRO prob_or(p) AS 0e0 - expm1(sum(invoke(lambda _x: CASE
    WHEN _x BETWEEN -1e0 AND 0e0 THEN _log1p(_x)
    ELSE _refuse_p('prob_or', -_x)
END, -p::DOUBLE)));

-- The probability that all of independent events happen: ∏p.
-- kind: aggregate
CREATE MACRO prob_and(p) AS product(CASE
    WHEN p::DOUBLE BETWEEN 0e0 AND 1e0 THEN p::DOUBLE
    ELSE _refuse_p('prob_and', p::DOUBLE)
END);
