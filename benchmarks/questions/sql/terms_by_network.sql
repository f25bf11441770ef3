WITH given AS (
    SELECT DISTINCT network, study
    FROM reported_peaks JOIN region_voxels USING (x, y, z) JOIN network_regions USING (region)
    WHERE scheme = $scheme
),
uses AS (SELECT term, study FROM term_weights WHERE weight >= 0.001),
sizes AS (SELECT network, count(*) AS size FROM given GROUP BY network),
terms AS (SELECT term, count(*) AS used FROM uses GROUP BY term),
pairs AS (SELECT term, network, count(*) AS n FROM uses JOIN given USING (study) GROUP BY ALL)
SELECT term, network, coalesce(n, 0) / size, coalesce(n, 0),
    (used - coalesce(n, 0)) / ((SELECT count(*) FROM studies) - size)
FROM terms CROSS JOIN sizes LEFT JOIN pairs USING (term, network)
