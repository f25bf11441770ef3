"""Rules that make sums and joins over ordinary tables faster."""
