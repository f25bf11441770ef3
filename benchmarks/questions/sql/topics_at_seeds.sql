WITH given AS (
    SELECT DISTINCT seed, study
    FROM peaks, (VALUES ('fusiform', -42, -56, -16), ('amygdala', 22, -2, -18), ('motor', -38, -22, 56)) t(seed, a, b, c)
    WHERE sqrt((x - a) * (x - a) + (y - b) * (y - b) + (z - c) * (z - c)) <= 8
),
sizes AS (SELECT seed, count(*) AS size FROM given GROUP BY seed),
sums AS (SELECT topic, seed, sum(prob) AS total FROM topic_loadings JOIN given USING (study) GROUP BY ALL)
SELECT topic, seed, total / size FROM sums JOIN sizes USING (seed)
