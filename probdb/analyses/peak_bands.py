"""The prelude's `PeakCountBand`, for the analyses that run no Datalog program."""

# From the tables `studies` and `peaks`, in the order of the studies.
BANDS = """
SELECT study, peak_count_band(count(x)) AS band
FROM studies LEFT JOIN (SELECT DISTINCT study, x, y, z FROM peaks) USING (study)
GROUP BY study ORDER BY study
"""
