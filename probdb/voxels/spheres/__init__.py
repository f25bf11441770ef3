"""Spheres round peaks, as runs of consecutive voxels."""
