"""Null distributions, corrections and resampling. They know nothing of Datalog."""
