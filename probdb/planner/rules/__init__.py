"""Rewrites of a whole program, before it is planned."""
