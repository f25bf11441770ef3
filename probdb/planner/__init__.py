"""From a checked program to a plan. `pipeline.py` has the passes, and `rules.py` lists every rewrite."""
