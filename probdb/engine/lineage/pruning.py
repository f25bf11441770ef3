"""Shrink a ground program with whole-array steps, before any work is done clause by clause."""

from dataclasses import replace

import numpy as np

from probdb.arrays.types import Ints
from probdb.engine.lineage.formula import FALSE, TRUE
from probdb.engine.lineage.numbering import GroundProgram

_WORTH_ANOTHER_ROUND = 0.9  # the share of clauses left; what remains is simplified as gates are built


def prune(program: GroundProgram) -> GroundProgram:
    """Replace sure atoms, impossible atoms and aliases, and keep the clauses that the goals rest on."""
    while True:
        before = len(program.heads)
        program = _substitute(program, _known_literals(program))
        if len(program.heads) >= _WORTH_ANOTHER_ROUND * before:
            return _cone(program)


def _known_literals(program: GroundProgram) -> Ints:
    """For each atom, a literal that always has its value."""
    heads, bodies = program.heads, program.bodies
    atoms = np.arange(len(program.p))
    clauses = np.bincount(heads, minlength=len(atoms))
    lengths = (bodies != TRUE).sum(axis=1)
    values = np.where((clauses == 0) & (program.p == 0), FALSE, 2 * atoms)
    values[program.q == 0] = TRUE
    values[heads[lengths == 0]] = TRUE
    alias = (lengths == 1) & (clauses[heads] == 1)
    aliases = heads[alias]
    values[aliases] = (bodies[alias] - TRUE).sum(axis=1) + TRUE
    for _ in range(len(aliases).bit_length()):
        values[aliases] = _apply(values, values[aliases])
    is_alias = np.zeros(len(atoms), bool)
    is_alias[aliases] = True
    values[is_alias[values >> 1]] = values[is_alias[values >> 1]] & 1  # a ring of aliases is false
    return values


def _apply(values: Ints, literals: Ints) -> Ints:
    applied: Ints = values[literals >> 1] ^ (literals & 1)
    return applied


def _substitute(program: GroundProgram, values: Ints) -> GroundProgram:
    bodies = _apply(values, program.bodies)
    kept = (values[program.heads] == 2 * program.heads) & (bodies != FALSE).all(axis=1)
    return replace(
        program, heads=program.heads[kept], bodies=bodies[kept], goals=_apply(values, program.goals)
    )


def _cone(program: GroundProgram) -> GroundProgram:
    order = np.argsort(program.heads, kind="stable")
    heads, bodies = program.heads[order], program.bodies[order]
    counts = np.bincount(heads, minlength=len(program.p))
    ends = np.cumsum(counts)
    unseen = counts > 0
    atoms = program.goals >> 1
    while len(atoms := np.unique(atoms[unseen[atoms]])):
        unseen[atoms] = False
        sizes = counts[atoms]
        offsets = np.cumsum(sizes)
        atoms = bodies[np.repeat(ends[atoms] - offsets, sizes) + np.arange(offsets[-1])].ravel() >> 1
    kept = ~unseen[heads]
    return replace(program, heads=heads[kept], bodies=bodies[kept])
