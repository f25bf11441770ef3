"""Says which atoms and variables keep a formula from having a safe plan."""

from itertools import combinations

from probdb.logic.formulas import Atom, Exists, Formula
from probdb.logic.node import per_node
from probdb.logic.spelling import spell
from probdb.logic.terms import Var
from probdb.planner.lifted.coins import Opaque, is_random, key_of
from probdb.planner.lifted.independence import may_meet, occurrences

_MOST_NAMED = 6


@per_node
def tangle(formula: Formula) -> tuple[Exists, Var, Var] | None:
    """Two variables that keep a query from being hierarchical: each is in some coin without the other.

    No splitting helps such a query. It is safe only if it says the same as a smaller one.
    """
    if not is_random(formula):
        return None
    if isinstance(formula, Exists):
        atoms = _atoms(formula)
        picked = {arg for atom in atoms for arg in atom.args[len(key_of(atom)) :]}
        places = {
            variable: {atom for atom in atoms if variable in key_of(atom)}
            for variable in formula.bound
            if variable not in picked
        }
        for (x, with_x), (y, with_y) in combinations(places.items(), 2):
            if with_x - with_y and with_y - with_x and with_x & with_y:
                return formula, x, y
    return next(filter(None, map(tangle, formula.subformulas)), None)


def _atoms(formula: Exists) -> list[Atom]:
    return list(dict.fromkeys(found.atom for found in occurrences(formula.body)))


def why_hard(formula: Formula, *, exhausted: bool) -> str:
    found = occurrences(formula)
    for each in found:
        if isinstance(each.atom.relation, Opaque):
            why = (
                "is recursive" if each.atom.relation.is_recursive else "rests on many rules that share coins"
            )
            return f"{spell(each.atom)} {why}"
    if tangled := tangle(formula):
        query, x, y = tangled
        atoms = {(x in key_of(atom), y in key_of(atom)): spell(atom) for atom in _atoms(query)}
        return (
            f"{atoms[True, False]} has {x.label} without {y.label}, {atoms[False, True]} has {y.label} "
            f"without {x.label}, and {atoms[True, True]} ties the two together"
        )
    if exhausted:
        return "too many of its parts share coins for a safe plan of a useful size"
    shared = next((pair for pair in combinations(found, 2) if may_meet(*pair, ())), None)
    variables = _listed([variable.label for each in found for variable in each.quantified])
    reason = f"none of its variables ({variables}) gives {_listed([spell(each.atom) for each in found])}"
    reason += " separate coins for each value"
    if not shared:
        return reason
    one, other = shared
    return f"{spell(one.atom)} and {spell(other.atom)} can be the same coin, and {reason}"


def _listed(words: list[str]) -> str:
    distinct = list(dict.fromkeys(words))
    return ", ".join(distinct[:_MOST_NAMED] + ["..."] * (len(distinct) > _MOST_NAMED))
