"""Compiled kernels over a mask's voxels. They know nothing of plans."""
