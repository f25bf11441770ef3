"""A result with intervals from many random subsamples of its studies.

`estimates` makes a row keep its place in every subsample. `intervals` evaluates that plan for blocks of
subsamples, with the scheme and the reducer of `stats/subsampling`.
"""
