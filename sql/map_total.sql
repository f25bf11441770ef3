-- A sum over studies at each voxel, from the stored edges of each study's runs of voxels: add a study's
-- value where a run starts, subtract it where it stops, and take a running sum.
--
-- Subtracting reals would leave noise where a map is 0, so each value is a whole number of some unit, a
-- power of 2. Values of like size share a unit, and make one map of whole numbers: a lane.
-- A value keeps 36 bits or more; beside values of the other sign, which may cancel it, all 53.
-- Infinities and NaN are their own units. A slot is a lane in its high bits and a voxel in its low ones.
--
-- Every column is qualified, as a macro's parameter would take the place of a bare name.
WITH "sized#" AS (
    SELECT t0.*, CASE WHEN isfinite(t0.value) THEN floor(log2(abs(t0.value))) END AS size
    FROM $terms AS t0
    WHERE t0.value <> 0
), "ranged#" AS (
    SELECT
        t0.*,
        max(t0.size) OVER (PARTITION BY t0.keys, t0.part) AS largest,
        CASE WHEN count(DISTINCT t0.value > 0) OVER (PARTITION BY t0.keys, t0.part) = 1 THEN 26 ELSE 10 END AS width
    FROM "sized#" AS t0
), "scaled#" AS (
    SELECT
        t0.*,
        CASE
            WHEN t0.size IS NULL THEN t0.value
            ELSE pow(2, greatest(t0.largest - 61 - t0.width * floor((t0.largest - t0.size) / t0.width), -1074))
        END AS unit
    FROM "ranged#" AS t0
), "counted#" AS MATERIALIZED (
    SELECT
        t0.*,
        dense_rank() OVER (ORDER BY t0.keys, t0.part, t0.unit) * 4294967296 AS lane,
        CASE WHEN t0.size IS NULL THEN 1 ELSE CAST(t0.value / t0.unit AS BIGINT) END AS units
    FROM "scaled#" AS t0
), "lanes#" AS (
    SELECT t0.lane, t0.keys, t0.part, t0.unit, sum(t0.units) AS units
    FROM "counted#" AS t0
    GROUP BY t0.lane, t0.keys, t0.part, t0.unit
), "signed#" AS (
    SELECT CAST(t1.number * t2.sign AS INTEGER) AS number, t0.lane, t0.units * t2.sign AS units
    FROM "counted#" AS t0
    JOIN $numbered_studies AS t1 ON t0.study = t1.study
    CROSS JOIN (VALUES (1), (-1)) AS t2(sign)
), "steps#" AS (
    SELECT t1.lane + t0.place AS slot, sum(t1.units) AS units
    FROM $edges AS t0
    JOIN "signed#" AS t1 ON t0.number = t1.number
    GROUP BY t1.lane + t0.place
), "levels#" AS (
    -- Every run stops within its lane, so one running sum serves all lanes. It holds until the next step.
    SELECT
        t0.slot & 4294967295 AS place,
        t0.slot - (t0.slot & 4294967295) AS lane,
        lead(t0.slot) OVER (ORDER BY t0.slot) AS following,
        sum(t0.units) OVER (ORDER BY t0.slot) AS inside
    FROM (SELECT t0.slot, t0.units FROM "steps#" AS t0 UNION ALL SELECT t0.lane, 0 FROM "lanes#" AS t0) AS t0
), "sums#" AS (
    SELECT
        t1.keys,
        t1.part,
        CAST($units AS DOUBLE) * t1.unit AS value,
        unnest(range(t0.place, least(t0.following - t0.lane, (SELECT count(*) FROM voxels)))) AS place
    FROM "levels#" AS t0
    JOIN "lanes#" AS t1 ON t0.lane = t1.lane
    WHERE $units <> 0
), "places#" AS (
    SELECT t0.x, t0.y, t0.z, row_number() OVER (ORDER BY t0.x, t0.y, t0.z) - 1 AS place
    FROM voxels AS t0
)
SELECT t1.x, t1.y, t1.z, t0.keys, t0.part, t0.value
FROM "sums#" AS t0
JOIN "places#" AS t1 ON t0.place = t1.place
