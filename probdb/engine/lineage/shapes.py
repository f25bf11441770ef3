"""Cut a ground program into pieces that share no derived atom, and gather the pieces of one shape.

Pieces may share coins: each goal's probability is a question of its own.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from probdb.arrays.groups import dense_ranks
from probdb.arrays.types import Floats, Ints
from probdb.engine.lineage.numbering import GroundProgram


@dataclass(frozen=True)
class Shape:
    """A small ground program. Atom 0 is false, and an atom without clauses is a coin or an alternative."""

    clauses: list[list[int]]  # the head's atom, then the body's literals
    goals: list[int]  # atoms
    choices: list[list[int]]  # atoms that exclude each other
    atoms: Ints  # [atom, piece]: its number in the whole program


def find_shapes(program: GroundProgram) -> Iterator[Shape]:
    if not len(program.heads):
        return
    count = len(program.p)
    rows = np.column_stack([program.heads, program.bodies >> 1])
    piece, _ = dense_ranks(_connect(rows, count)[program.heads])
    ranks, members = dense_ranks((piece[:, None] * count + rows).ravel())
    member_piece, atoms = np.divmod(members, count)
    first = np.searchsorted(member_piece, np.arange(member_piece[-1] + 2))
    # Every piece numbers its atoms from 1, whether or not padding brings atom 0 into it.
    base = first[:-1] - (atoms[first[:-1]] != 0)
    local = ranks.reshape(rows.shape) - base[piece, None]
    local[:, 1:] = np.sort(2 * local[:, 1:] + (program.bodies & 1), axis=1)
    order = np.argsort(piece << 32 | _digest(local))
    local = local[order]
    first_row = np.searchsorted(piece[order], np.arange(len(first))).tolist()

    is_goal = np.zeros(count, bool)
    is_goal[program.goals >> 1] = True
    derived = np.bincount(program.heads, minlength=count) > 0
    leader = _choice_leaders(program.choice[atoms], member_piece)
    roles = np.where(leader >= 0, leader - base[member_piece], -(is_goal & derived)[atoms].astype(np.int64))

    alike: dict[tuple[bytes, bytes], list[int]] = defaultdict(list)
    starts, ends = (base + 1).tolist(), first[1:].tolist()
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        alike[local[first_row[index] : first_row[index + 1]].tobytes(), roles[start:end].tobytes()].append(
            index
        )
    for pieces in alike.values():
        index = pieces[0]
        by_role: dict[int, list[int]] = defaultdict(list)
        for atom, role in enumerate(roles[starts[index] : ends[index]].tolist(), 1):
            by_role[role].append(atom)
        numbers = atoms[base[pieces] + np.arange(ends[index] - base[index])[:, None]]
        numbers[0] = 0
        choices = [group for role, group in by_role.items() if role > 0 and len(group) > 1]
        yield Shape(local[first_row[index] : first_row[index + 1]].tolist(), by_role[-1], choices, numbers)


def weight_of_others(program: GroundProgram, alternatives: Ints) -> Floats:
    """For each column of atoms of one choice, the probability that the choice picks none of them."""
    others: Floats = 1 - program.p[alternatives].sum(axis=0)
    for column in np.flatnonzero(others < 0.01):  # the subtraction has lost digits, so add up the rest
        atoms = alternatives[:, column]
        choice = program.choice[atoms[0]]
        start, end = program.choice_atoms[choice]
        weights = program.p[start:end].copy()
        weights[atoms - start] = 0
        others[column] = weights.sum() + program.no_pick[choice]
    return others


def _connect(rows: Ints, count: int) -> Ints:
    """For each derived atom, the least derived atom that a chain of clauses links it to."""
    derived = np.bincount(rows[:, 0], minlength=count) > 0
    clause, position = np.nonzero(derived[rows[:, 1:]])
    one, other = rows[clause, 0], rows[clause, position + 1]
    labels = np.arange(count)
    while len(one):
        np.minimum.at(labels, np.maximum(one, other), np.minimum(one, other))
        while ((jumped := labels[labels]) != labels).any():
            labels = jumped
        one, other = labels[one], labels[other]
        one, other = one[one != other], other[one != other]
    return labels


def _digest(rows: Ints) -> Ints:
    """32 bits per row, to sort by. A collision can only keep two pieces of one shape apart."""
    digest = np.zeros(len(rows), np.int64)
    for column in rows.T:
        digest = (digest ^ digest >> 29 ^ column) * 0x2545F4914F6CDD1D
    return digest >> 32 & 0xFFFFFFFF


def _choice_leaders(choices: Ints, pieces: Ints) -> Ints:
    """For each member that is an alternative, the first member of its piece in the same choice; else -1."""
    starts = np.ones(len(choices), bool)
    starts[1:] = (choices[1:] != choices[:-1]) | (pieces[1:] != pieces[:-1])
    return np.where(choices >= 0, np.flatnonzero(starts)[np.cumsum(starts) - 1], -1)
