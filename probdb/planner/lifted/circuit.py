"""A safe plan: arithmetic that gives a formula's probability for each value of its free variables."""

from collections.abc import Iterable
from functools import cached_property

from probdb.logic.formulas import FALSE, TRUE, Atom, Formula, conjuncts, negate, replace
from probdb.logic.node import Node, per_node, walk
from probdb.logic.terms import Term, Var
from probdb.plan.scalars import may_fail
from probdb.planner.lifted.coins import Coin, is_random, is_spatial, size_of, truth


class Circuit(Node):
    @cached_property
    def variables(self) -> frozenset[Var]:
        parts = (child.variables for child in self.children() if isinstance(child, Circuit | Formula))
        inside = frozenset[Var]().union(*parts)
        return inside.difference(self.bound) if isinstance(self, Some | HowMany | Choose) else inside


class Leaf(Circuit):
    """A deterministic formula, or one coin."""

    formula: Formula


class Complement(Circuit):
    inner: Circuit


class Both(Circuit):
    """All of some independent events."""

    parts: tuple[Circuit, ...]


class Either(Circuit):
    """Any of some independent events."""

    parts: tuple[Circuit, ...]


class Some(Circuit):
    """Any of the independent events that `inner` is for the values of a separator variable."""

    bound: tuple[Var, ...]
    inner: Circuit


class HowMany(Circuit):
    """Of the independent events that `inner` is for the values of a variable, n happen with `accepted[n]`.

    The last entry stands for all greater numbers too. The first is false, so that some event must happen.
    """

    bound: tuple[Var, ...]
    inner: Circuit
    accepted: tuple[bool, ...]


class Choose(Circuit):
    """The weighted sum of `picked` over the tuples of a choice, plus `otherwise` if it picks none."""

    bound: tuple[Var, ...]
    atom: Atom
    picked: Circuit
    otherwise: Circuit

    @property
    def choice(self) -> Coin:
        assert isinstance(self.atom.relation, Coin)
        return self.atom.relation


class Branch(Circuit):
    """Shannon's expansion of `formula`."""

    test: Circuit
    then: Circuit
    otherwise: Circuit
    formula: Formula


class Signed(Circuit):
    """The probability of `formula` as `constant` + Σ coefficient · (1 − part).

    If `precise`, the terms are known to cancel beyond a double's digits.
    """

    constant: int
    coefficients: tuple[int, ...]
    parts: tuple[Circuit, ...]
    formula: Formula
    precise: bool


class Counted(Circuit):
    """A formula without a safe plan, whose lineage is compiled and counted."""

    formula: Formula
    reason: str


ONE: Circuit = Leaf(TRUE)
ZERO: Circuit = Leaf(FALSE)


def is_sure(circuit: Circuit) -> bool:
    """Whether it is always 0 or 1."""
    if isinstance(circuit, Both | Either):
        return all(map(is_sure, circuit.parts))
    return isinstance(circuit, Leaf) and not is_random(circuit.formula)


@per_node
def counted_size(circuit: Circuit) -> int:
    """The size of its largest part that has no safe plan, or 0."""
    if isinstance(circuit, Counted):
        return size_of(circuit.formula)
    return max((counted_size(part) for part in circuit.children() if isinstance(part, Circuit)), default=0)


def is_counted(circuit: Circuit) -> bool:
    return counted_size(circuit) > 0


@per_node
def subtracts(circuit: Circuit) -> bool:
    parts = (part for part in circuit.children() if isinstance(part, Circuit))
    return (isinstance(circuit, Signed) and len(circuit.parts) > 1) or any(map(subtracts, parts))


@per_node
def spatial_atoms(node: Circuit | Formula) -> tuple[Atom, ...]:
    """The atoms in it that are about a voxel and a study together."""
    if isinstance(node, Atom):
        return (node,) if is_spatial(node.relation) else ()
    parts = (part for part in node.children() if isinstance(part, Circuit | Formula))
    return tuple(dict.fromkeys(atom for part in parts for atom in spatial_atoms(part)))


def may_be_reordered(root: Circuit | Formula) -> bool:
    """Whether its parts may be computed apart. One part may guard another's function, or limit its voxels."""
    nodes = walk(root, into=lambda node: isinstance(node, Circuit | Formula))
    return not spatial_atoms(root) and not any(isinstance(node, Term) and may_fail(node) for node in nodes)


def factors(circuit: Circuit) -> tuple[Circuit, ...]:
    if isinstance(circuit, Leaf):
        return tuple(map(Leaf, conjuncts(circuit.formula)))
    return circuit.parts if isinstance(circuit, Both) else (circuit,)


def both(parts: Iterable[Circuit]) -> Circuit:
    flat = [factor for part in parts for factor in factors(part)]
    if ZERO in flat:
        return ZERO
    return Both(tuple(flat)) if len(flat) > 1 else flat[0] if flat else ONE


def either(parts: Iterable[Circuit]) -> Circuit:
    kept = [part for part in parts if part is not ZERO]
    if ONE in kept:
        return ONE
    return Either(tuple(kept)) if len(kept) > 1 else kept[0] if kept else ZERO


def complement(circuit: Circuit) -> Circuit:
    if isinstance(circuit, Leaf) and is_sure(circuit):
        return Leaf(negate(circuit.formula))
    return circuit.inner if isinstance(circuit, Complement) else Complement(circuit)


def branch(test: Circuit, then: Circuit, otherwise: Circuit, formula: Formula) -> Circuit:
    if otherwise is ZERO or test is ONE:
        return both([test, then])
    if then is ZERO or test is ZERO:
        return both([complement(test), otherwise])
    return Branch(test, then, otherwise, formula)


def some(bound: tuple[Var, ...], inner: Circuit) -> Circuit:
    if isinstance(inner, Some):
        return Some(bound + inner.bound, inner.inner)
    return ZERO if inner is ZERO else Some(bound, inner)


def how_many(variable: Var, inner: Circuit, accepted: tuple[bool, ...]) -> Circuit:
    if accepted[0]:
        return complement(how_many(variable, inner, tuple(not each for each in accepted)))
    return HowMany((variable,), inner, accepted) if any(accepted) and inner is not ZERO else ZERO


def assuming(circuit: Circuit, literal: Formula, holds: bool) -> Circuit:
    """The circuit with a leaf fixed. A circuit is linear in each of its leaves."""

    def fixed(part: Circuit) -> Circuit:
        return assuming(part, literal, holds)

    if not literal.variables <= circuit.variables:
        return circuit
    match circuit:
        case Leaf(formula):
            return Leaf(replace(formula, literal, truth(holds)))
        case Complement(inner):
            return complement(fixed(inner))
        case Both(parts):
            return both(map(fixed, parts))
        case Either(parts):
            return either(map(fixed, parts))
        case Branch(test, then, otherwise, formula):
            return branch(fixed(test), fixed(then), fixed(otherwise), replace(formula, literal, truth(holds)))
    return circuit
