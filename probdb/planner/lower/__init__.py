"""Formulas and safe plans as joins, aggregates and arithmetic."""
