"""Rules that rewrite a whole program, before any of it is planned."""
