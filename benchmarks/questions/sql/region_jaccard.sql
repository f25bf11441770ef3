WITH reports AS (
    SELECT DISTINCT region, study
    FROM topic_loadings JOIN reported_peaks USING (study) JOIN region_voxels USING (x, y, z)
    WHERE topic = $topic AND prob > 0.05
),
sizes AS (SELECT region, count(*) AS size FROM reports GROUP BY region),
pairs AS (
    SELECT a.region AS one, b.region AS other, count(*) AS n FROM reports a JOIN reports b USING (study) GROUP BY ALL
)
SELECT one, other, n / (a.size + b.size - n) FROM pairs JOIN sizes a ON a.region = one JOIN sizes b ON b.region = other
