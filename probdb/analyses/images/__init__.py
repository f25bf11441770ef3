"""Analyses of whole maps: decoding an image, and dividing a region by what its voxels go with."""
