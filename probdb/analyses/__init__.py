"""Whole analyses, built from queries and kernels."""
