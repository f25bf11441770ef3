"""A result in many random subsamples of its studies, from terms that are computed once.

`estimates` plans the program so that a row keeps its place in every subsample. `sums` weights each
study's terms by the subsamples of a block, and `joined_sums` adds up over strata. What the plan does with
those sums is run for the whole block: by `aligned` if it is arithmetic row by row, else by `by_draw`.
`tails` keeps what the percentiles need, and `intervals` puts it all together.
"""
