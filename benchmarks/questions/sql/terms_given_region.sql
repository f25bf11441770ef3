WITH given AS (
    SELECT DISTINCT study FROM reported_peaks JOIN region_voxels USING (x, y, z) WHERE region = $region
)
SELECT term, count(*) / (SELECT count(*) FROM given)
FROM term_weights JOIN given USING (study) WHERE weight >= 0.001 GROUP BY term
