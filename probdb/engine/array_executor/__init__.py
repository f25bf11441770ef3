"""Runs the nodes of `plan/arrays.py` for a block of draws. An ordinary query is one draw of all studies.

`sums` reads each total's terms once and weights them by the draws. `sides` reads the rows and the voxels of
an `ArraySelect` once, and `cells` computes on their cross product. `executor` puts these together.
"""
