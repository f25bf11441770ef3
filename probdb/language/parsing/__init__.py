"""A program's text to its syntax tree."""
