"""Weights that fall with the distance from a peak."""
