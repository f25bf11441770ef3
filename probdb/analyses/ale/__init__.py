"""Activation likelihood estimation, from foci to a folder of results."""
