"""The statistics of an ALE, on experiments and a mask."""
