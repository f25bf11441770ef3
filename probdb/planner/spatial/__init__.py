"""Recognises the voxels near a study's peaks, so that they need not be listed."""
