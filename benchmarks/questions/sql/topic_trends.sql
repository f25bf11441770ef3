WITH given AS (
    SELECT DISTINCT study, year
    FROM reported_peaks JOIN region_voxels USING (x, y, z) JOIN network_regions USING (region) JOIN studies USING (study)
    WHERE scheme = $scheme AND network = $network
),
sizes AS (SELECT year, count(*) AS size FROM given GROUP BY year),
sums AS (SELECT topic, year, sum(prob) AS total FROM topic_loadings JOIN given USING (study) GROUP BY ALL)
SELECT topic, year, total / size FROM sums JOIN sizes USING (year)
