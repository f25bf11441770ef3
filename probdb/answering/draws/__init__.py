"""A plan's tables in many draws at once. A draw gives each study a weight, as a subsample does.

`variation` finds the tables that depend on the studies. `evaluation` hands them to the array executor, and to
`by_draw`, which works in SQL, where arrays can't express them.
"""
