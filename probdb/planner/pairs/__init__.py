"""Rules for questions about pairs of rows, which answer them without listing the pairs."""
