"""Ontologies: concepts and tasks, their names, and the links between them."""
