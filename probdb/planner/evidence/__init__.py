"""The tests of a conditional rule, as sums over studies."""
