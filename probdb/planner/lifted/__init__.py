"""Lifted inference: a formula over independent events to a safe plan."""
