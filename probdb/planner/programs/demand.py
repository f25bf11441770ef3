"""Rewrites recursive relations, so that a question about one node does not compute the whole closure."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from probdb.logic.formulas import And, Atom, Defined, Equal, Exists, Formula, Not, Or, conjoin, gives
from probdb.logic.graphs import strong_components
from probdb.logic.node import walk
from probdb.logic.program import Kind, Program, Relation, Rule, names_in, reads
from probdb.logic.terms import Aggregate, Const, Measure, Param, Term, Var, is_rank
from probdb.planner.context import Context, Declined
from probdb.planner.programs.branches import (
    Relations,
    add_helper,
    add_rules,
    branches_of,
    name_of,
    picked,
    tracks,
)
from probdb.planner.programs.closures import factor, linearise
from probdb.planner.programs.magic_sets import add_magic_sets, guard

Conditions = tuple[Formula, ...]  # conditions that hold wherever an atom matters


@dataclass(frozen=True)
class _Use:
    """An atom whose arguments at `bound` matter only for the values that `source` gives them."""

    atom: Atom
    bound: tuple[int, ...]
    source: Formula


def linearise_closures(_: Context, program: Program) -> Program | Declined | None:
    """A transitive closure grows by one step at a time, which SQL's recursion can do.

    Before: R(x, y) :- E(x, y).  R(x, z) :- R(x, y) & R(y, z).
    After:  R(x, y) :- Base(x, y).  R(x, z) :- R(x, y) & Base(y, z).  Base(x, y) :- E(x, y).
    """
    relations, declined = dict(program.relations), None
    for cycle in dict.fromkeys(relation.cycle for relation in program.relations.values()):
        if cycle and (branches := branches_of(cycle, relations)):
            linearise(branches, relations)
            if any(len(branch.calls) > 1 for own in branches.values() for branch in own):
                declined = Declined("the recursion is non-linear, but is not a plain transitive closure")
    is_changed = len(relations) > len(program.relations)
    return replace(program, relations=_settled(_roots(program), relations)) if is_changed else declined


def magic_sets(_: Context, program: Program) -> Program | Declined | None:
    """A recursive relation derives only the tuples that its readers ask for.

    Before: R(x, y) :- E(x, y).  R(x, z) :- R(x, y) & E(y, z).  ans(y) :- R('a', y).
    After:  R(x, y) :- Seed(x) & E(x, y).  Seed('a').  The other rules stay.
    """
    if not any(relation.cycle for relation in program.relations.values()):
        return None
    roots = _roots(program)
    pusher = _Pusher(_settled(roots, dict(program.relations)))
    for component in reversed(_components(roots, pusher.relations)):
        if component[0] in pusher.recursive and set(roots).isdisjoint(component):
            pusher.push(component)
        pusher.note_readers(component)
    if not pusher.seeds:
        return Declined("a reader needs all tuples, or a check or a test on the way depends on them all")
    return replace(program, relations=_settled(roots, pusher.relations))


def _roots(program: Program) -> list[str]:
    return [*filter(None, [program.strata]), program.result]


class _Pusher:
    """Visits each component after all its readers."""

    def __init__(self, relations: Relations) -> None:
        self.relations = relations
        self.readers: dict[str, dict[str, None]] = defaultdict(dict)
        self.original = set(relations)
        self.seeds: set[str] = set()
        self.recursive: set[str] = set()  # with the relations that read one, directly or not
        for name, relation in relations.items():
            if relation.cycle or not self.recursive.isdisjoint(reads(relation)):
                self.recursive.add(name)

    def note_readers(self, component: Iterable[str]) -> None:
        """Record what a finished component reads, also through the relations that were made for it."""
        for name in (found := list(component)):
            for read in reads(self.relations[name]):
                self.readers[read][name] = None
                if read not in self.original and read not in found:
                    found.append(read)

    def push(self, component: list[str]) -> None:
        uses: dict[_Use, None] = {}

        def record(use: _Use) -> Atom:
            uses[use] = None
            return use.atom

        self._rewrite_readers(component, record)
        if not uses or not all(use.bound for use in uses):
            return
        groups = _grouped(list(uses))
        if len(groups) == 1:
            self._restrict(component, groups[0])
        elif not any(map(_owns_coins, map(self.relations.__getitem__, component))):
            copies = [_copy(component, self.relations) for _ in groups]
            target = {
                u: copy[str(name_of(u.atom))]
                for copy, group in zip(copies, groups, strict=True)
                for u in group
            }
            self._rewrite_readers(component, lambda use: Atom(Defined(target[use]), use.atom.args))
            for copy, group in zip(copies, groups, strict=True):
                moved = [replace(use, atom=Atom(Defined(target[use]), use.atom.args)) for use in group]
                self._restrict(list(copy.values()), moved)
                self.note_readers(copy.values())
            for name in component:
                self.relations[name] = replace(self.relations[name], rules=())

    def _restrict(self, component: list[str], uses: list[_Use]) -> None:
        relations, name = self.relations, str(name_of(uses[0].atom))
        branches = branches_of(component, relations)
        if branches is None:
            return
        guardable = all(_can_guard(rule) for member in component for rule in relations[member].rules)
        bound = [i for i in _common(uses) if not any(_is_summary(r.head[i]) for r in relations[name].rules)]
        kept = {i: track for i in bound if (track := tracks(name, i, branches, relations))}
        if len(kept) < len(bound) and factor(name, bound, self._seed(uses, bound), branches, relations):
            return
        if guardable and kept:
            seed = self._seed(uses, list(kept))
            for member in component:
                starts = [branch.rule for branch in branches[member] if not branch.calls]
                guard(member, [track[member] for track in kept.values()], seed, starts, relations)
        elif guardable and bound and len(relations[name].types) > 1:
            add_magic_sets(name, bound, self._seed(uses, bound), branches, relations)

    def _seed(self, uses: list[_Use], bound: Sequence[int]) -> str:
        served = self.relations[str(name_of(uses[0].atom))]
        seed = add_helper(self.relations, served, "seed", (served.types[position] for position in bound))
        rules = [Rule(Kind.PLAIN, picked(use.atom.args, bound), use.source, served.span) for use in uses]
        add_rules(self.relations, seed, rules)
        self.seeds.add(seed)
        return seed

    def _rewrite_readers(self, component: Collection[str], change: Callable[[_Use], Atom]) -> None:
        def rewritten(formula: Formula, beside: Conditions) -> Formula:
            match formula:
                case Atom(Defined(name)) if name in component:
                    return change(self._use(formula, self.relations[name].types, beside))
                case And(parts):
                    beside += tuple(part for part in parts if self._is_source(part))
                case Exists(bound):
                    beside = tuple(part for part in beside if part.variables.isdisjoint(bound))
            if not isinstance(formula, And | Or | Not | Exists):
                return formula
            return formula.with_children(lambda c: rewritten(c, beside) if isinstance(c, Formula) else c)

        for reader in {reader: None for name in component for reader in self.readers[name]}:
            rules = tuple(
                rule.with_sides(lambda side: rewritten(side, ())) for rule in self.relations[reader].rules
            )
            self.relations[reader] = replace(self.relations[reader], rules=rules)

    def _is_source(self, formula: Formula) -> bool:
        """Whether it is deterministic, safe alone, and likely to have few bindings."""
        if not formula.variables or not formula.variables <= gives(formula):
            return False
        if any(isinstance(node, Equal) and node.left.type != node.right.type for node in walk(formula)):
            return False
        if isinstance(formula, Atom) and name_of(formula) in self.seeds:
            return True
        names = names_in(formula)
        if any(
            n not in self.original or n in self.recursive or self.relations[n].probabilistic for n in names
        ):
            return False
        listed = isinstance(formula, Atom) and any(not self.relations[name].rules for name in names)
        return listed or len([variable for variable in formula.variables if variable.label != "_"]) == 1

    def _use(self, atom: Atom, types: Sequence[str], beside: Conditions) -> _Use:
        """Constants are the best source. Failing those, the one condition that binds most arguments."""

        def bound_by(source: Formula) -> _Use:
            bound = tuple(
                position
                for position, arg in enumerate(atom.args)
                if arg.type == types[position] and (isinstance(arg, Const | Param) or arg in source.variables)
            )
            return _Use(atom, bound, source)

        fixed = bound_by(conjoin(part for part in beside if isinstance(part, Equal)))
        return fixed if fixed.bound else max([fixed, *map(bound_by, beside)], key=lambda use: len(use.bound))


def _common(uses: Sequence[_Use]) -> list[int]:
    return [position for position in uses[0].bound if all(position in use.bound for use in uses)]


def _grouped(uses: list[_Use]) -> list[list[_Use]]:
    """Groups of uses of one relation that have a bound position in common."""
    groups: list[list[_Use]] = []
    for use in sorted(uses, key=lambda use: len(use.bound)):
        fitting = (g for g in groups if g[0].atom.relation is use.atom.relation and _common([*g, use]))
        if group := next(fitting, None):
            group.append(use)
        else:
            groups.append([use])
    return groups


def _is_summary(term: Term) -> bool:
    return any(isinstance(node, Aggregate | Measure) for node in walk(term))


def _can_guard(rule: Rule) -> bool:
    """Whether tuples may be left out. That could hide a bad weight, or change a rank or a q-value."""
    if any(map(is_rank, walk(*rule.head))):
        return False
    if rule.kind is Kind.QUERY:
        measures = {node.name for node in walk(*rule.head) if isinstance(node, Measure)}
        return measures == {"prob"} and rule.given is None and not rule.with_zeros
    if any(map(_is_summary, rule.head)):  # a count without groups has a row even if nothing is counted
        return any(isinstance(term, Var) for term in rule.head) and rule.kind is Kind.PLAIN
    return rule.kind is Kind.PLAIN or (rule.kind is Kind.COIN and isinstance(rule.weight, Const))


def _owns_coins(relation: Relation) -> bool:
    tossing = any(rule.kind in (Kind.COIN, Kind.CHOICE) for rule in relation.rules)
    return tossing or any(weight is not None for _, weight in relation.facts)


def _copy(component: Sequence[str], relations: Relations) -> dict[str, str]:
    names = {name: add_helper(relations, relations[name], "copy", ()) for name in component}

    def renamed(node: Formula) -> Formula:
        if isinstance(node, Atom) and name_of(node) in names:
            return Atom(Defined(names[str(name_of(node))]), node.args)
        return node.with_children(lambda child: renamed(child) if isinstance(child, Formula) else child)

    for name, copy in names.items():
        rules = tuple(replace(rule, body=renamed(rule.body)) for rule in relations[name].rules)
        relations[copy] = replace(relations[name], name=copy, rules=rules)
    return names


def _components(roots: Sequence[str], relations: Relations) -> list[list[str]]:
    return list(strong_components(roots, lambda name: reads(relations[name])))


def _settled(roots: Sequence[str], relations: Relations) -> Relations:
    """The relations that the roots need, each after those it reads, with cycles and kinds worked out anew."""
    settled: Relations = {}
    for component in _components(roots, relations):
        members = [relations[name] for name in component]
        cycle = tuple(component) if len(component) > 1 or component[0] in reads(members[0]) else ()
        read = names_in(*(r.body for member in members for r in member.rules if r.kind is not Kind.QUERY))
        probabilistic = any(map(_owns_coins, members)) or any(
            n in settled and settled[n].probabilistic for n in read
        )
        for member in members:
            settled[member.name] = replace(member, cycle=cycle, probabilistic=probabilistic)
    return settled
