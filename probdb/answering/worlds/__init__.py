"""Estimates from sampled worlds, with their intervals."""
