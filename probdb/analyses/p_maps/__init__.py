"""Evidence maps from the p, z or log-p map of another tool."""
