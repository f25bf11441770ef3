"""Rewrites of closures. Each holds for every database, and so in every possible world."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from probdb.logic.formulas import Atom, Defined, conjoin, gives
from probdb.logic.program import Kind, Rule
from probdb.logic.terms import Const, Term, Var
from probdb.planner.programs.branches import (
    Branch,
    Branches,
    Relations,
    add_helper,
    add_rules,
    name_of,
    picked,
    tracks,
    variables_for,
)


def linearise(branches: Branches, relations: Relations) -> None:
    """If the one recursive rule is transitivity, let its second atom read only the base case."""
    recursive = [(name, branch) for name in branches for branch in branches[name] if branch.calls]
    if len(recursive) != 1 or not _is_transitive(branch := recursive[0][1]):
        return
    name = recursive[0][0]
    if (
        tuple(term.type for term in (*branch.calls[0].args, *branch.calls[1].args))
        != relations[name].types * 2
    ):
        return
    base = Defined(_move_base(name, branches, relations))
    first, second = branch.calls
    start = branch.plain_rule(branch.rule.head, Atom(base, branch.rule.head))
    add_rules(relations, name, [start, branch.plain_rule(branch.rule.head, first, Atom(base, second.args))])


def _is_transitive(branch: Branch) -> bool:
    """Whether it is R(k, x, z) :- R(k, x, y) & R(k, y, z), in any order of the atoms and columns."""
    if branch.rest or len(branch.calls) != 2 or branch.rule.kind is not Kind.PLAIN:
        return False
    head, one, other = rows = branch.rule.head, branch.calls[0].args, branch.calls[1].args
    if not all(_distinct_variables(row) for row in rows):
        return False
    starts = [b for h, a, b in zip(*rows, strict=True) if a is h and b is not h]
    ends = [a for h, a, b in zip(*rows, strict=True) if b is h and a is not h]
    covered = all(h in (a, b) for h, a, b in zip(head, one, other, strict=True))
    return covered and set(starts) == set(ends) and set(starts).isdisjoint(head)


def factor(name: str, bound: Sequence[int], seed: str, branches: Branches, relations: Relations) -> bool:
    """Search from the bound arguments. Returns False unless the recursion hands its answers back unchanged.

    Before: R(x, z) :- B(x, z).  R(x, z) :- E(x, y) & R(y, z).
    After:  At(s, s) :- Seed(s).  At(s, y) :- At(s, x) & E(x, y).  R(s, z) :- At(s, x) & B(x, z).

    Rules that hand on the bound arguments instead stay as they are (Naughton and others' factoring).
    """
    types = relations[name].types
    free = [position for position in range(len(types)) if position not in bound]
    extending = [b for b in branches[name] if len(branches) == 1 and _hands_on(b, bound, bound)]
    searching = {r: [b for b in branches[r] if b.calls and b not in extending] for r in branches}
    followed = [track for position in free if (track := tracks(name, position, searching, relations))]
    if not free or len(followed) < len(free):
        return False
    answers = {r: [track[r] for track in followed] for r in branches}
    states = {r: [i for i in range(len(relations[r].types)) if i not in answers[r]] for r in branches}
    for r in branches:
        for branch in searching[r]:
            callee = str(name_of(branch.calls[0]))
            if not _hands_on(branch, answers[r], answers[callee]):
                return False
            state_types = [relations[callee].types[position] for position in states[callee]]
            if not _can_step(branch, picked(branch.rule.head, states[r]), states[callee], state_types):
                return False

    start = variables_for((types[position] for position in bound), "start")
    at = {}
    for r in branches:
        state_types = [relations[r].types[position] for position in states[r]]
        at[r] = add_helper(relations, relations[r], "at", [*(term.type for term in start), *state_types])
    span = relations[name].span
    add_rules(relations, at[name], [Rule(Kind.PLAIN, start * 2, Atom(Defined(seed), start), span)])
    bases = {r: _move_base(r, branches, relations) for r in branches}
    for r in branches:
        for branch in searching[r]:
            call, here = branch.calls[0], Atom(Defined(at[r]), start + picked(branch.rule.head, states[r]))
            callee = str(name_of(call))
            add_rules(
                relations, at[callee], [branch.plain_rule(start + picked(call.args, states[callee]), here)]
            )
        if relations[bases[r]].rules or relations[bases[r]].facts:
            row = variables_for(relations[r].types, "column")
            head = dict(zip([*bound, *free], start + picked(row, answers[r]), strict=True))
            body = conjoin(
                [Atom(Defined(at[r]), start + picked(row, states[r])), Atom(Defined(bases[r]), row)]
            )
            add_rules(relations, name, [Rule(Kind.PLAIN, tuple(head[i] for i in sorted(head)), body, span)])
    add_rules(relations, name, [branch.plain_rule(branch.rule.head, *branch.calls) for branch in extending])
    return True


def _hands_on(branch: Branch, in_head: Sequence[int], in_call: Sequence[int]) -> bool:
    """Whether the branch is linear and has variables at these positions that it uses nowhere else."""
    if len(branch.calls) != 1 or branch.rule.kind is not Kind.PLAIN:
        return False
    head, args = branch.rule.head, branch.calls[0].args
    uses = Counter(variable for term in (*head, *args) for variable in term.variables)
    uses.update(conjoin(branch.rest).variables)
    handed = picked(head, in_head)
    return handed == picked(args, in_call) and all(isinstance(v, Var) and uses[v] == 2 for v in handed)


def _can_step(branch: Branch, state: Sequence[Term], positions: Sequence[int], types: Sequence[str]) -> bool:
    """Whether the next state follows from this one, without computing values that might never end."""
    known = frozenset(term for term in state if isinstance(term, Var))
    stored = gives(conjoin(part for part in branch.rest if isinstance(part, Atom)), known)
    following = picked(branch.calls[0].args, positions)
    rest = conjoin(branch.rest)
    return (
        all(term in stored or isinstance(term, Const) for term in following)
        and [term.type for term in following] == list(types)
        and rest.variables.union(*(term.variables for term in state)) <= gives(rest, known)
    )


def _distinct_variables(terms: Sequence[Term]) -> bool:
    return len({term for term in terms if isinstance(term, Var)}) == len(terms)


def _move_base(name: str, branches: Branches, relations: Relations) -> str:
    """Empty the relation, whose recursive rules are plain, and put its other statements in a new one."""
    relation = relations[name]
    base = add_helper(relations, relation, "base", relation.types)
    recursive = {id(branch.rule) for branch in branches[name] if branch.calls}
    rules = [rule for rule in relation.rules if id(rule) not in recursive]
    rules += [b.plain_rule(b.rule.head) for b in branches[name] if id(b.rule) in recursive and not b.calls]
    relations[base] = replace(relation, name=base, rules=tuple(rules), cycle=())
    relations[name] = replace(relation, rules=(), facts=())
    return base
