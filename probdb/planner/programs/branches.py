"""The rules of a recursive component as plain conjunctions, and the relations that rewriting them makes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from probdb.logic.formulas import And, Atom, Defined, Exists, Formula, Or, conjoin, renamed, substitute
from probdb.logic.node import walk
from probdb.logic.program import Kind, Relation, Rule, names_in
from probdb.logic.terms import Term, Var

Relations = dict[str, Relation]

_MOST_BRANCHES = 64


@dataclass(frozen=True)
class Branch:
    """One way for a rule to fire. `calls` are its atoms of the component, and `rest` reads none."""

    rule: Rule
    calls: tuple[Atom, ...]
    rest: tuple[Formula, ...]

    def plain_rule(self, head: Iterable[Term], *calls: Formula) -> Rule:
        return Rule(Kind.PLAIN, tuple(head), conjoin((*calls, *self.rest)), self.rule.span)


Branches = Mapping[str, Sequence[Branch]]


def branches_of(component: Collection[str], relations: Relations) -> Branches | None:
    """The branches of each relation, or None if a rule has too many."""
    found: dict[str, list[Branch]] = {name: [] for name in component}
    for name in component:
        for rule in relations[name].rules:
            taken = {node for node in walk(*rule.head, rule.body) if isinstance(node, Var)}
            conjunctions = _conjunctions(rule.body, component, taken)
            if len(conjunctions) > _MOST_BRANCHES:
                return None
            for parts in conjunctions:
                calls = tuple(
                    dict.fromkeys(p for p in parts if isinstance(p, Atom) and name_of(p) in component)
                )
                found[name].append(Branch(rule, calls, tuple(part for part in parts if part not in calls)))
    return found


def _conjunctions(formula: Formula, component: Collection[str], taken: set[Var]) -> list[list[Formula]]:
    """The formula as a union of conjunctions. The list is cut short once it passes the limit."""
    if isinstance(formula, And):
        products: list[list[Formula]] = [[]]
        for part in formula.parts:
            options = _conjunctions(part, component, taken)
            products = [left + right for left in products for right in options][: _MOST_BRANCHES + 1]
        return products
    if isinstance(formula, Exists):
        fresh = {}
        for variable in formula.bound:
            fresh[variable] = renamed(variable, taken)
            taken.add(fresh[variable])
        return _conjunctions(substitute(formula.body, fresh), component, taken)
    if isinstance(formula, Or) and any(name in component for name in names_in(formula)):
        return [option for part in formula.parts for option in _conjunctions(part, component, taken)]
    return [[formula]]


def name_of(atom: Atom) -> str | None:
    return atom.relation.name if isinstance(atom.relation, Defined) else None


def picked(terms: Sequence[Term], positions: Iterable[int]) -> tuple[Term, ...]:
    return tuple(terms[position] for position in positions)


def variables_for(types: Iterable[str], label: str) -> tuple[Var, ...]:
    """Variables that no rule has, as long as each label is put into a rule only once."""
    return tuple(Var(f"{label}{index}#demand", kind) for index, kind in enumerate(types))


def add_helper(relations: Relations, served: Relation, role: str, types: Iterable[str]) -> str:
    """Add an empty relation that helps the one that is `served`, and return its name."""
    candidates = (f"{served.name}#{role}{number or ''}" for number in count())
    name, types = next(name for name in candidates if name not in relations), tuple(types)
    relations[name] = Relation(
        name, tuple(f"c{i}" for i in range(len(types))), types, (), (), served.span, False
    )
    return name


def add_rules(relations: Relations, name: str, rules: Iterable[Rule]) -> None:
    relations[name] = replace(relations[name], rules=tuple(dict.fromkeys((*relations[name].rules, *rules))))


def tracks(name: str, position: int, branches: Branches, relations: Relations) -> dict[str, int] | None:
    """Where each relation of the component holds the argument, if every call passes it on unchanged."""
    positions, kind = {name: position}, relations[name].types[position]
    for current in (pending := [name]):
        for branch in branches[current]:
            term = branch.rule.head[positions[current]]
            for call in branch.calls:
                callee = str(name_of(call))
                if term not in call.args or not isinstance(term, Var) or term.type != kind:
                    return None
                if callee not in positions:
                    positions[callee] = call.args.index(term)
                    pending.append(callee)
                if (
                    call.args[positions[callee]] is not term
                    or relations[callee].types[positions[callee]] != kind
                ):
                    return None
    return positions
