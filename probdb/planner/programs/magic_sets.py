"""Guard a component's rules with the arguments that are asked for (Bancilhon and others' magic sets)."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from probdb.logic.formulas import TRUE, Atom, Defined, Formula, Not, conjoin, with_parts
from probdb.logic.program import Kind, Rule, names_in
from probdb.logic.terms import Const, Param, Term, Var
from probdb.planner.programs.branches import (
    Branch,
    Branches,
    Relations,
    add_helper,
    add_rules,
    name_of,
    picked,
    variables_for,
)


def guard(
    name: str, positions: Sequence[int], demand: str, rules: Collection[Rule], relations: Relations
) -> None:
    """Let these rules of the relation fire only for arguments in `demand`."""

    def guarded(rule: Rule) -> Rule:
        return replace(rule, body=conjoin([Atom(Defined(demand), picked(rule.head, positions)), rule.body]))

    relation = relations[name]
    relations[name] = replace(relation, rules=tuple(guarded(r) if r in rules else r for r in relation.rules))


def add_magic_sets(
    name: str, bound: Sequence[int], seed: str, branches: Branches, relations: Relations
) -> None:
    """Demand follows the tuples that are possible, so it is deterministic and adds nothing to a lineage.

    Before: S(x, y) :- Up(x, a) & S(a, b) & Down(b, y).
    After:  S(x, y) :- Asked(x) & Up(x, a) & S(a, b) & Down(b, y).
            Asked(x) :- Seed(x).  Asked(a) :- Asked(x) & PossiblyUp(x, a).
    """
    asked = _asked_positions(name, bound, branches, relations)
    if not all(asked.values()):
        return
    demands = {
        r: add_helper(relations, relations[r], "asked", (relations[r].types[i] for i in asked[r]))
        for r in asked
    }
    for r in asked:
        guard(r, asked[r], demands[r], relations[r].rules, relations)
    row = variables_for(relations[name].types, "column")
    start = Rule(
        Kind.PLAIN, picked(row, asked[name]), Atom(Defined(seed), picked(row, bound)), relations[name].span
    )
    add_rules(relations, demands[name], [start])
    possible = _Possible(relations)
    for r in asked:
        for branch in branches[r]:
            head = _plain(Atom(Defined(demands[r]), picked(branch.rule.head, asked[r])), -1)
            for call, before, _ in _calls_in_order(branch, asked[r]):
                callee = str(name_of(call))
                body = conjoin([head, *(possible.formula(_plain(atom, i)) for i, atom in enumerate(before))])
                rule = Rule(Kind.PLAIN, picked(call.args, asked[callee]), body, branch.rule.span)
                add_rules(relations, demands[callee], [rule])
    possible.define()


def _asked_positions(
    name: str, bound: Sequence[int], branches: Branches, relations: Relations
) -> dict[str, list[int]]:
    """For each relation, the positions that are known at every call of it."""
    asked = {name: list(bound)}
    for current in (pending := [name]):
        for branch in branches[current]:
            for call, _, known in _calls_in_order(branch, asked[current]):
                callee = str(name_of(call))
                positions = [
                    i
                    for i in asked.get(callee, range(len(call.args)))
                    if _is_known(call.args[i], known) and call.args[i].type == relations[callee].types[i]
                ]
                if positions != asked.get(callee):
                    asked[callee] = positions
                    pending.append(callee)
    return asked


def _calls_in_order(branch: Branch, asked: Sequence[int]) -> Iterator[tuple[Atom, list[Atom], set[Term]]]:
    """Each call, with the atoms that lead to it from the head and the variables that they bind."""
    known = {term for term in picked(branch.rule.head, asked) if isinstance(term, Var)}
    others, calls = [part for part in branch.rest if isinstance(part, Atom)], list(branch.calls)
    before: list[Atom] = []
    while calls:
        atom = next((atom for atom in others if not known.isdisjoint(atom.args)), None)
        if atom:
            others.remove(atom)
        else:
            atom = max(calls, key=lambda call: sum(arg in known for arg in call.args))
            calls.remove(atom)
            yield atom, list(before), set(known)
        before.append(atom)
        known.update(arg for arg in atom.args if isinstance(arg, Var))


def _is_known(term: Term, known: Collection[Term]) -> bool:
    """A computed value does not count: asking for x − 1 at each x would never end."""
    return term in known or isinstance(term, Const | Param)


def _plain(atom: Atom, label: int) -> Atom:
    """The atom with a wildcard for each expression, whose variables may not be bound yet."""
    wildcards = variables_for((arg.type for arg in atom.args), f"any{label}_")
    args = (
        w if arg.variables and not isinstance(arg, Var) else arg
        for arg, w in zip(atom.args, wildcards, strict=True)
    )
    return Atom(atom.relation, tuple(args))


class _Possible:
    """Deterministic relations that hold at least the tuples that some world holds."""

    def __init__(self, relations: Relations) -> None:
        self.relations = relations
        self.names: dict[str, str] = {}
        self.undefined: list[str] = []

    def formula(self, formula: Formula) -> Formula:
        match formula:
            case Atom(Defined(name), args) if self.relations[name].probabilistic:
                if name not in self.names:
                    relation = self.relations[name]
                    self.names[name] = add_helper(self.relations, relation, "possible", relation.types)
                    self.undefined.append(name)
                return Atom(Defined(self.names[name]), args)
            case Not(body) if any(self.relations[name].probabilistic for name in names_in(body)):
                return TRUE
        return with_parts(formula, self.formula)

    def define(self) -> None:
        for name in self.undefined:
            relation, twin = self.relations[name], self.names[name]
            rules = tuple(Rule(Kind.PLAIN, r.head, self.formula(r.body), r.span) for r in relation.rules)
            facts = tuple((values, None) for values, _ in relation.facts)
            self.relations[twin] = replace(self.relations[twin], rules=rules, facts=facts)
