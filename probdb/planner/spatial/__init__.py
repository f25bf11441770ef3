"""Rules that compute with the spheres round peaks, without listing every voxel with every study."""
