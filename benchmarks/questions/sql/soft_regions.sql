WITH reports AS (
    SELECT region, study, 1 - product(1 - weight / (SELECT max(weight) FROM region_voxels)) AS p
    FROM reported_peaks JOIN region_voxels USING (x, y, z) GROUP BY ALL
),
sizes AS (SELECT topic, sum(prob) AS size FROM topic_loadings GROUP BY topic),
sums AS (SELECT region, topic, sum(p * prob) AS total FROM reports JOIN topic_loadings USING (study) GROUP BY ALL)
SELECT region, topic, total / size FROM sums JOIN sizes USING (topic)
