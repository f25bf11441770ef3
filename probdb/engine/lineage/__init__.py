"""Exact probabilities of the atoms of a ground program, for the parts of a query with no safe plan.

The way in is `stage`. The compiler's process imports this package too, and starts faster without NumPy.
"""
