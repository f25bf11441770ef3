"""A ground program in random worlds. Each atom has a row of words, and each bit of them is one world."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.groups import dense_ranks, in_groups
from probdb.arrays.types import Floats, Ints
from probdb.engine.lineage.numbering import GroundProgram
from probdb.voxels.jit import kernel

Words = NDArray[np.uint64]

_NONE, _ONE, _ALL = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)
_STEP = np.uint64(0x9E3779B97F4A7C15)


class _Lists(NamedTuple):
    """List i is `items[starts[i] : starts[i + 1]]`."""

    starts: Ints
    items: Ints


def _lists(numbers: Ints, items: Ints, count: int) -> _Lists:
    """Puts each item in the list of its number."""
    order, starts = in_groups(numbers, count)
    return _Lists(starts, items[order])


@dataclass(frozen=True)
class Simulator:
    """Only the atoms that the goals rest on have a row. A world depends on the seed and its number alone."""

    heads: Ints
    bodies: Ints
    goals: Ints
    p: Floats  # of each atom that is a coin, and else 0
    alternatives: _Lists  # the atoms of each choice; 0 stands for one that nothing reads
    limits: Floats  # for each alternative, the total weight up to and with it
    component: Ints  # of each atom. An atom's number is above those of all it reads, but for its cycles.
    clauses: _Lists  # of each component
    readers: _Lists  # for each atom, the clauses of its own component that read it

    @classmethod
    def of(cls, program: GroundProgram) -> "Simulator":
        used = np.zeros(len(program.p), bool)
        used[0] = used[program.heads] = used[program.bodies >> 1] = used[program.goals >> 1] = True
        rows, count = np.where(used, np.cumsum(used) - 1, 0), int(used.sum())
        heads = rows[program.heads]
        bodies, goals = (2 * rows[each >> 1] + (each & 1) for each in (program.bodies, program.goals))

        reader, place = np.nonzero(bodies >> 1)
        read = bodies[reader, place] >> 1
        _, finished = _search(np.arange(count), _lists(read, heads[reader], count))
        component, _ = _search(finished[::-1].copy(), _lists(heads[reader], read, count))  # Kosaraju
        in_cycle = component[read] == component[heads[reader]]
        clauses = _lists(component[heads], np.arange(len(heads)), int(component.max()) + 1)

        atoms = np.flatnonzero(np.isin(program.choice, program.choice[used & (program.choice >= 0)]))
        numbers, choices = dense_ranks(program.choice[atoms])
        starts, atoms = _lists(numbers, atoms, len(choices))
        limits = np.cumsum(program.p[atoms])
        limits -= np.repeat(np.concatenate([[0], limits])[starts[:-1]], np.diff(starts))
        limits[starts[1:][program.no_pick[choices] == 0] - 1] = 1  # whatever the rounding
        p = np.where(program.choice < 0, program.p, 0)[used]
        readers = _lists(read[in_cycle], reader[in_cycle], count)
        return cls(heads, bodies, goals, p, _Lists(starts, rows[atoms]), limits, component, clauses, readers)

    def goal_bits(self, seed: np.uint64, words: range) -> Words:
        """[goal, word]: in which of these words' worlds each goal holds."""
        values = np.zeros((len(self.p), len(words)), np.uint64)
        _throw(values, seed, words.start, self.p, self.alternatives, self.limits)
        _derive(values, self.heads, self.bodies, self.clauses, self.readers)
        bits: Words = values[self.goals >> 1] ^ ((self.goals & 1).astype(np.uint64) * _ALL)[:, None]
        return bits


@kernel
def add_counts(counts: Ints, bits: Words, sets: Words) -> None:
    """Add to `counts[goal, set]` the number of that set's worlds in which the goal holds."""
    for goal in range(len(bits)):
        for which in range(len(sets)):
            total = 0
            for word in range(bits.shape[1]):
                both = bits[goal, word] & sets[which, word]
                while both:  # LLVM makes one instruction of this loop.
                    both &= both - _ONE
                    total += 1
            counts[goal, which] += total


@kernel
def _search(roots: Ints, edges: _Lists) -> tuple[Ints, Ints]:
    """Depth first. For each node, the number of its tree; and the nodes in the order in which they finish."""
    tree, finished = np.full(len(roots), -1), np.empty(len(roots), np.int64)
    path, next_edge = np.empty(len(roots), np.int64), edges.starts.copy()
    trees = done = 0
    for root in roots:
        if tree[root] >= 0:
            continue
        tree[root], path[0], depth = trees, root, 0
        while depth >= 0:
            node = path[depth]
            if next_edge[node] == edges.starts[node + 1]:
                finished[done], done, depth = node, done + 1, depth - 1
                continue
            other = edges.items[next_edge[node]]
            next_edge[node] += 1
            if tree[other] < 0:
                depth += 1
                tree[other], path[depth] = trees, other
        trees += 1
    return tree, finished


@kernel
def _mixed(state: np.uint64) -> np.uint64:
    """SplitMix64 (Steele, Lea and Flood, 2014): the random word of a state, which advances by `_STEP`."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel
def _start(seed: np.uint64, source: int, word: int) -> np.uint64:
    return _mixed(_mixed(seed + np.uint64(source) * _STEP) + np.uint64(word) * _STEP)


@kernel
def _throw(values: Words, seed: np.uint64, first: int, p: Floats, choices: _Lists, limits: Floats) -> None:
    """A coin comes up where a uniform number is below p.

    The 64 numbers of a word are drawn a binary digit at a time, until each has differed from p's digits.
    """
    for atom in range(len(p)):
        for word in range(values.shape[1] if p[atom] else 0):
            state, rest, tied, below = _start(seed, atom, first + word), p[atom], _ALL, _NONE
            while tied and rest:
                state += _STEP
                differs, rest = tied & _mixed(state), 2 * rest
                tied ^= differs
                if rest >= 1:
                    below, rest = below | differs, rest - 1
            values[atom, word] = below
    for choice in range(len(choices.starts) - 1):
        start, end = choices.starts[choice], choices.starts[choice + 1]
        for word in range(values.shape[1]):
            state = _start(seed, len(p) + choice, first + word)
            for bit in range(64):
                state += _STEP
                drawn, low, high = (_mixed(state) >> np.uint64(11)) * 2.0**-53, start, end
                while low < high:
                    middle = (low + high) // 2
                    low, high = (low, middle) if drawn < limits[middle] else (middle + 1, high)
                if low < end and choices.items[low]:
                    values[choices.items[low], word] |= _ONE << np.uint64(bit)


@kernel
def _derive(values: Words, heads: Ints, bodies: Ints, clauses: _Lists, readers: _Lists) -> None:
    """The least model. A clause is applied once, and again when an atom of its cycle has gained worlds."""
    holds, size = np.empty(values.shape[1], np.uint64), len(heads) + 1
    queue, is_waiting = np.empty(size, np.int64), np.ones(len(heads), np.bool_)
    for component in range(len(clauses.starts) - 1):
        front = back = 0
        for at in range(clauses.starts[component], clauses.starts[component + 1]):
            queue[back] = clauses.items[at]
            back += 1
        while front != back:
            clause, front = queue[front], (front + 1) % size
            is_waiting[clause] = False
            head, gained = heads[clause], _NONE
            for word in range(len(holds)):
                holds[word] = ~values[head, word]
            for literal in bodies[clause]:
                flip = _ALL if literal & 1 else _NONE
                for word in range(len(holds)):
                    holds[word] &= values[literal >> 1, word] ^ flip
            for word in range(len(holds)):
                values[head, word] |= holds[word]
                gained |= holds[word]
            if gained:
                for at in range(readers.starts[head], readers.starts[head + 1]):
                    other = readers.items[at]
                    if not is_waiting[other]:
                        queue[back], is_waiting[other] = other, True
                        back = (back + 1) % size
