WITH reports AS (
    SELECT DISTINCT label, study FROM reported_peaks JOIN region_voxels USING (x, y, z) JOIN regions USING (region)
),
pairs AS (
    SELECT a.label AS one, b.label AS given, count(*) AS n FROM reports a JOIN reports b USING (study) GROUP BY ALL
)
SELECT a.region, b.region AS given, n / max(n) OVER (PARTITION BY pairs.given)
FROM pairs JOIN regions a ON a.label = one JOIN regions b ON b.label = pairs.given
