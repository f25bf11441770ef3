"""A result with intervals from many random subsamples of its studies.

`variation` finds what depends on the studies, and `estimates` makes a row keep its place in every subsample.
The array executor then computes a block of subsamples at once. `by_draw` does it in SQL for the plans that
arrays can't express. `intervals` puts these together with the scheme and the reducer of `stats/subsampling`.
"""
