"""A compiled formula as arrays, and its weighted count."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from probdb.arrays.types import Floats, Ints
from probdb.engine.lineage.formula import Diagram

# A line of PySDD's format is "F id", "T id", "L id vtree literal" or "D id vtree count prime sub ...".
_FALSE, _TRUE, _LITERAL, _DECISION = _MARKS = range(-1_000_000_004, -1_000_000_000)


@dataclass(frozen=True)
class Circuit:
    """Values 0 and 1 are constants, then come the literals, then sums of products of a prime and a sub.

    In every world exactly one prime of a sum holds.
    """

    primes: Ints
    subs: Ints
    starts: Ints  # each sum's first product, and the end
    levels: list[int]  # the first sum of each level, and the end; a sum reads only earlier levels
    outputs: Ints

    def count(self, weights: Floats) -> Floats:
        first = 2 + 2 * len(weights)
        values = np.empty((first + len(self.starts) - 1, 2, weights.shape[2]))
        values[:2] = [[[0], [1]], [[1], [0]]]
        values[2:first:2], values[3:first:2] = weights, weights[:, ::-1]
        for begin, end in pairwise(self.levels):
            stretch = slice(self.starts[begin], self.starts[end])
            products = values[self.primes[stretch], :1] * values[self.subs[stretch]]
            values[first + begin : first + end] = np.add.reduceat(
                products, self.starts[begin:end] - stretch.start
            )
        return values[self.outputs]


def read_circuit(diagram: Diagram, variables: int) -> Circuit:
    text = diagram.text.partition(b"\nsdd ")[2]
    for letter, mark in zip(b"FTLD", _MARKS, strict=True):
        text = text.replace(bytes([letter]), b"%d" % mark)
    words = np.fromstring(text, np.int64, sep=" ")
    lines = {mark: np.flatnonzero(words == mark) for mark in _MARKS}
    number = np.zeros(words[0], np.int64)
    number[words[lines[_TRUE] + 1]] = 1
    literals = words[lines[_LITERAL] + 3]
    number[words[lines[_LITERAL] + 1]] = 2 * abs(literals) + (literals < 0)

    depths = np.array(diagram.depths)[words[lines[_DECISION] + 2]]
    order = np.argsort(-depths, kind="stable")
    decisions, depths = lines[_DECISION][order], depths[order]
    sums, selections = np.split(decisions, [len(decisions) - diagram.outputs])
    number[words[sums + 1]] = 2 + 2 * variables + np.arange(len(sums))
    sizes = words[sums + 3]
    starts = np.concatenate([[0], np.cumsum(sizes)])
    primes = np.repeat(sums + 4 - 2 * starts[:-1], sizes) + 2 * np.arange(starts[-1])
    levels = np.flatnonzero(np.diff(depths[: len(sums)], prepend=-1, append=-1)).tolist()
    selected = selections + np.where(number[words[selections + 4]] & 1, 7, 5)
    return Circuit(number[words[primes]], number[words[primes + 1]], starts, levels, number[words[selected]])
