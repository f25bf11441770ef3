"""Spheres around peaks, as runs of consecutive voxels."""
