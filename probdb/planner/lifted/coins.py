"""The relations that make a formula random, and what a formula can hold for at all."""

from probdb.logic.formulas import FALSE, TRUE, Atom, Formula, Not, Or, disjoin, negate, with_parts
from probdb.logic.node import Node, per_node
from probdb.logic.terms import Term, Var
from probdb.planner.spheres import InSphere, SphereSet


class Factors(Node):
    """A conjunction whose probability is that of a coin's tuple `head`."""

    head: tuple[Var, ...]
    formula: Formula


class Coin(Node):
    """Independent coins, one per tuple; or, with `choice_keys`, one independent choice per key."""

    name: str
    choice_keys: int | None = None
    uniform: bool = False  # one choice, without a key, among equally likely tuples
    spheres: SphereSet | None = None  # the same probabilities, as the value of some spheres
    factors: Factors | None = None  # the same probabilities, as spheres times a coin of fewer columns


class Opaque(Node):
    """A probabilistic relation that is not unfolded to its coins: it is recursive, or too large."""

    name: str
    coins: frozenset[Coin]
    is_recursive: bool


@per_node
def coins_of(formula: Formula) -> frozenset[Coin]:
    if isinstance(formula, Atom):
        if isinstance(formula.relation, Opaque):
            return formula.relation.coins
        return frozenset([formula.relation] if isinstance(formula.relation, Coin) else [])
    return frozenset[Coin]().union(*map(coins_of, formula.subformulas))


def is_random(formula: Formula) -> bool:
    return bool(coins_of(formula))


@per_node
def size_of(formula: Formula) -> int:
    """The size of a formula as a tree."""
    return 1 + sum(map(size_of, formula.subformulas))


def is_spatial(relation: Node) -> bool:
    """Whether its tuples are pairs of a voxel and a study, which are listed only as a last resort."""
    return isinstance(relation, InSphere) or (
        isinstance(relation, Coin) and bool(relation.spheres or relation.factors)
    )


def is_choice(atom: Atom) -> bool:
    return isinstance(atom.relation, Coin) and atom.relation.choice_keys is not None


def key_of(atom: Atom) -> tuple[Term, ...]:
    """The arguments that tell which coin, or which choice, an atom is about."""
    return atom.args[: atom.relation.choice_keys] if isinstance(atom.relation, Coin) else atom.args


@per_node
def possible(formula: Formula) -> Formula:
    """A deterministic formula that holds wherever this one holds in some world, and maybe elsewhere.

    A random atom in it stands for the relation's possible tuples: `R(x) & ~S(x)` becomes `R(x)`.
    """
    if not is_random(formula):
        return formula
    return negate(_certain(formula.body)) if isinstance(formula, Not) else with_parts(formula, possible)


def _certain(formula: Formula) -> Formula:
    """A deterministic formula that holds only where this one holds in every world."""
    if not is_random(formula):
        return formula
    return disjoin(map(_certain, formula.parts)) if isinstance(formula, Or) else FALSE


def truth(holds: bool) -> Formula:
    return TRUE if holds else FALSE
