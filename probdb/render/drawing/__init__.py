"""Plots and pictures of the brain."""
