"""Family-wise p-values for the tests behind a result, from permutations of their conditions.

`tracing` finds those tests. `family` asks a test's rule for its rows and for its two sides, and `null` gives
the z scores of permuted conditions. `corrected` makes the result's columns from their maxima.
"""
