"""From a question to its result."""
