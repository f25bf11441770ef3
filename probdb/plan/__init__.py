"""A plan's nodes, and what is known of them without running it."""
