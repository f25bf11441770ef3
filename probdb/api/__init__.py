"""The Python interface to a database."""
