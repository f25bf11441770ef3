"""Rewrites of sums and joins."""
