"""The state of planning one program. The passes are functions in the modules beside this one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import count
from typing import Literal

from probdb.logic.formulas import Atom, Defined, Formula, Stored, exists, ordered, variables_of
from probdb.logic.node import Node, walk
from probdb.logic.program import Kind, Program, Relation, Rule
from probdb.logic.span import Span
from probdb.logic.terms import ANY, Call, Const, Term, Var, cast
from probdb.plan.costs import heaviest
from probdb.plan.nodes import Check, Choice, Plan, Scan, Select, Spheres, Table, Values
from probdb.plan.properties import Properties, StoredTable
from probdb.plan.scalars import has_aggregate
from probdb.planner.lifted.circuit import Circuit, Counted, counted_size, subtracts
from probdb.planner.lifted.coins import Coin, Folded, is_random, possible
from probdb.planner.lifted.describe import describe
from probdb.planner.lifted.lift import Lifter
from probdb.planner.lower import aggregation, joins, queries, weights
from probdb.planner.lower.definitions import CoinSource, Definition, coin_sources, definition
from probdb.planner.lower.lowering import Summand
from probdb.planner.lower.recursion import fixpoint
from probdb.planner.lower.totals import plain_total
from probdb.planner.lower.unfolding import Unfolding
from probdb.planner.optimize.products import product_count, product_total
from probdb.planner.rules.branches import reads
from probdb.planner.spatial import ball_shapes, kernels, slices, spread_rules
from probdb.planner.spatial.balls import Ball, has_ball
from probdb.planner.spatial.spreads import Spread

_LARGEST_GROUNDED = 12
# Below these sizes a join is quicker than starting a kernel.
_FEW_VOXELS = 200
_COMPUTED_RADIUS = 20  # a guess
_LEAST_BALL_VOLUME = 2_000_000


@dataclass(frozen=True)
class Methods:
    """Every combination gives the same answer."""

    kernels: Literal["auto", "always", "never"] = "auto"
    subtraction: bool = True  # whether inclusion–exclusion runs in SQL, or with more digits outside it
    lifting: bool = True  # without it, every probability is counted from its lineage
    products: bool = False  # whether a sum may be a matrix product, which has no terms to weight or publish
    # Whether a selection from a stored table is worth keeping as a matrix between queries.
    is_kept: Callable[[Scan, Select], bool] | None = None


class Planner:
    def __init__(self, program: Program, stored: Mapping[str, StoredTable], methods: Methods) -> None:
        self.program = program
        self.properties = Properties(stored)
        self.checks: list[Check] = []
        self.chance_tables: dict[tuple[Circuit, tuple[Var, ...], bool], Table] = {}
        self.balls: dict[Spread, Spheres] = {}
        self.span = program.relations[program.result].span
        self.methods = methods
        self._numbers = count()
        self._tables: dict[Node, Table] = {}
        self._rule_tables: dict[Rule, Table] = {}
        self._bodies: dict[Rule, Formula] = {}
        self._definitions: dict[str, Definition] = {}
        self._unfolding = Unfolding()
        self._sources: dict[str, list[CoinSource]] = {}
        self._statements: dict[Coin, weights.Statements] = {}
        self._coin_checks: dict[Coin, list[Check]] = {}
        self._coin_types: dict[Coin, tuple[str, ...]] = {}
        self._circuits: list[tuple[str, Circuit]] = []
        self._unfinished: tuple[str, ...] = ()
        self.lifter = Lifter(self._coin_types, subtract=methods.subtraction)

    def plan(self) -> Plan:
        for component in _in_order(self.program):
            self._prepare([self.program.relations[name] for name in component])
        result = self.program.relations[self.program.result]
        self.span = result.span
        table = queries.marginals(self, result) if result.probabilistic else self.table(Defined(result.name))
        for coin in list(self._statements):
            if not coin.is_spread:
                self.table(coin)
        checks = [*(check for checks in self._coin_checks.values() for check in checks), *self.checks]
        circuits = self._circuits
        return Plan(
            table,
            (*result.columns, "prob") if result.probabilistic else result.columns,
            tuple(dict.fromkeys(checks)),
            self.program.parameters,
            probabilistic=result.probabilistic or any(rule.kind is Kind.QUERY for rule in result.rules),
            names={
                t: r.name for r, t in reversed(self._tables.items()) if isinstance(r, Defined | Coin | Folded)
            },
            choices={
                coin.name: Choice(self.table(coin), coin.uniform)
                for coin in self._statements
                if coin.choice_keys == 0
            },
            describe=lambda: [describe(title, circuit) for title, circuit in circuits],
            heaviest=lambda: heaviest(table, self._spans(table), self.properties),
        )

    def _spans(self, result: Table) -> dict[Table, Span]:
        """Where the user wrote the rule, or else the relation, of each table."""
        relations, own = self.program.relations, self.program.relations[self.program.result].span
        spans: dict[Table, Span] = {}
        for named, whole in self._tables.items():
            if isinstance(named, Defined | Coin) and (relation := relations.get(named.name)):
                parts = [(self._rule_tables.get(rule), rule.span) for rule in relation.rules]
                for table, span in [*parts, (whole, relation.span)]:
                    if table and span.file == own.file:
                        spans.setdefault(table, span)
        return spans | {result: spans.get(result, own)}

    def _prepare(self, component: list[Relation]) -> None:
        """Plan a relation once those below it are planned, so that long chains need no deep recursion."""
        first, unfolding = component[0], self._unfolding
        self._unfinished = first.cycle
        self.span = first.span
        needs_table = bool(first.cycle)
        if first.probabilistic:
            coins = {source.coin for each in component for source in self.coin_sources(each.name)}
            if first.cycle:
                unfolding.fold(component, coins)
            else:
                defined = self.definition(first.name)
                whole = Definition(defined.head, unfolding.expanded(defined.formula))
                needs_table = is_random(whole.formula) and unfolding.add_random(first, whole, coins)
        elif not first.cycle and any(self._spreads_over_voxels(first, rule) for rule in first.rules):
            unfolding.definitions[first.name] = self.definition(first.name)
        for relation in component:
            if needs_table or relation.name not in unfolding.definitions:
                self.table(Defined(relation.name))
        self._unfinished = ()

    def _spreads_over_voxels(self, relation: Relation, rule: Rule) -> bool:
        """Such a relation has too many rows to be a table, and is unfolded where it is used."""
        if self.valued_ball(relation, rule):
            return True
        if (
            rule.kind is not Kind.PLAIN
            or any(map(has_aggregate, rule.head))
            or not has_ball(body := self.body(rule))
        ):
            return False
        head = variables_of(rule.head)
        return any(
            isinstance(node, Atom) and isinstance(node.relation, Ball) and variables_of(node.args[:3]) & head
            for node in walk(body, into=lambda node: not isinstance(node, Atom))
        )

    def fresh(self, label: str, kind: str) -> Var:
        return Var(f"{label}#new{next(self._numbers):06}", kind)

    # Formulas

    def resolved(self, formula: Formula) -> Formula:
        """The formula with probabilistic and spatial relations unfolded."""
        return self._unfolding.expanded(self._unfolding.outlined(formula))

    def closed(self, formula: Formula, kept: Iterable[Var], *, whole: bool = True) -> Formula:
        """The resolved formula with only these variables free, and with its balls found."""
        closed = self._unfolding.outlined(exists(ordered(formula.variables.difference(kept)), formula))
        closed = self._unfolding.expanded(closed) if whole else closed
        return closed if self._unfinished else ball_shapes.folded(self, closed)

    def body(self, rule: Rule) -> Formula:
        """A rule's body, in which the variables that its head needs are free."""
        if rule not in self._bodies:
            terms = [*rule.head, *filter(None, [rule.weight])]
            kept = variables_of(terms)
            if any(map(aggregation.counts_bindings, aggregation.aggregates_in(terms))):
                kept |= rule.body.variables - ball_shapes.distance_variables(rule.body)
            self._bodies[rule] = self.closed(rule.body, kept, whole=False)
        return self._bodies[rule]

    def valued_ball(self, relation: Relation, rule: Rule) -> tuple[tuple[Term, ...], Formula] | None:
        return None if relation.cycle else spread_rules.valued_ball(self, relation, rule)

    def definition(self, name: str) -> Definition:
        if name not in self._definitions:
            self._definitions[name] = definition(self, self.program.relations[name])
        return self._definitions[name]

    def coin_sources(self, name: str) -> list[CoinSource]:
        if name not in self._sources:
            self._sources[name] = coin_sources(self, self.program.relations[name])
            for source in self._sources[name]:
                self.declare(source.coin, source.statements)
        return self._sources[name]

    def statements(self, coin: Coin) -> weights.Statements:
        return self._statements[coin]

    def declare(self, coin: Coin, statements: weights.Statements) -> None:
        self._statements[coin] = statements
        self._coin_types[coin] = statements.relation.types

    def circuit(self, formula: Formula, title: str) -> Circuit:
        forced = not self.methods.lifting and is_random(formula)
        circuit = Counted(formula, "lineage was asked for") if forced else self.lifter.circuit(formula)
        # A long unfolded join has far more ground instances than the rules that it came from.
        outline = self._unfolding.outlines.get(formula)
        if outline and counted_size(circuit) > _LARGEST_GROUNDED:
            if isinstance(circuit, Counted):
                circuit = Counted(outline, circuit.reason)
            else:
                circuit = self.lifter.circuit(outline)
        self._circuits.append((title, circuit))
        return slices.sliced(self, circuit)

    def subtracts(self) -> bool:
        """Whether some circuit so far needs inclusion–exclusion."""
        return any(subtracts(circuit) for _, circuit in self._circuits)

    # Tables

    def is_table(self, relation: Node) -> bool:
        """Whether the relation's rows can be had now, at a fair cost."""
        if isinstance(relation, Defined | Folded):
            return relation.name not in self._unfinished
        return not isinstance(relation, Ball) and not (isinstance(relation, Coin) and relation.is_spread)

    def table(self, relation: Node) -> Table:
        """A relation's tuples; its possible ones if it is random, and for a coin with p and 1 − p."""
        if isinstance(relation, Table):
            return relation
        if isinstance(relation, Stored):
            return self.properties.stored[relation.name].scan
        if isinstance(relation, Folded):
            return self.table(Defined(relation.name))
        if relation not in self._tables:
            if isinstance(relation, Coin):
                table, self._coin_checks[relation] = weights.coin_table(self, self._statements[relation])
            else:
                assert isinstance(relation, Defined)
                table = self._relation_table(self.program.relations[relation.name])
            self._tables[relation] = table
        return self._tables[relation]

    def _relation_table(self, relation: Relation) -> Table:
        if relation.cycle:
            return fixpoint(self, relation)
        parts = [self.fact_table(relation), *(self.rule_table(relation, rule) for rule in relation.rules)]
        return joins.union(parts, relation.types, distinct=bool(relation.facts) + len(relation.rules) > 1)

    def fact_table(self, relation: Relation) -> Table:
        return Values(
            tuple(dict.fromkeys(values for values, weight in relation.facts if weight != 0)), relation.types
        )

    def rule_table(self, relation: Relation, rule: Rule) -> Table:
        if rule not in self._rule_tables:
            outer, self.span = self.span, rule.span
            head = [cast(term, kind) for term, kind in zip(rule.head, relation.types, strict=True)]
            if rule.kind is Kind.QUERY:
                table = queries.query_table(self, relation, rule)
            elif any(map(has_aggregate, head)):
                table = self.aggregated(self.body(rule), head)
            else:
                table = self.rows(possible(self.body(rule)), head)
            self._rule_tables[rule], self.span = table, outer
        return self._rule_tables[rule]

    def members(self, coin: Coin) -> Table:
        return weights.members(self, self._statements[coin])

    def no_pick(self, coin: Coin) -> Table:
        return weights.no_pick(self, self.table(coin), coin.choice_keys or 0)

    def rows(self, formula: Formula, outputs: Sequence[Term], *, distinct: bool = True) -> Table:
        return joins.rows(self, formula, outputs, distinct=distinct)

    def aggregated(self, body: Formula, outputs: Sequence[Term]) -> Table:
        quick = product_count(self, body, outputs) if self.methods.products else None
        return quick or aggregation.aggregated(self, body, outputs)

    def total(
        self, circuit: Circuit, summed: Sequence[Var], summands: Sequence[Summand], choice: str | None
    ) -> Table:
        quick = kernels.kernel_total(self, circuit, summed, summands, choice)
        if not quick and self.methods.products:
            quick = product_total(self, circuit, summed, summands, choice)
        return quick or plain_total(self, circuit, summed, summands, choice)

    # Kernels

    @property
    def is_eager(self) -> bool:
        """Whether to take the way that is quick for large data, however small they are."""
        return self.methods.kernels == "always"

    def through_kernels(self, formula: Formula) -> Formula:
        return kernels.through_kernels(self, formula)

    def voxel_union(self, circuit: Circuit, bound: tuple[Var, ...], happens: bool) -> Table | None:
        return kernels.voxel_union(self, circuit, bound, happens)

    def wants_kernel(self, found: Spheres) -> bool:
        if self.methods.kernels != "auto":
            return self.is_eager
        radius = found.centres.outputs[found.keys + 3] if isinstance(found.centres, Select) else None
        reach = min(float(radius.value), 200) if isinstance(radius, Const) else _COMPUTED_RADIUS
        return self.properties.rows(found.centres) * reach**3 >= _LEAST_BALL_VOLUME

    def is_few(self, formula: Formula) -> bool:
        if self.methods.kernels != "auto" or not (
            isinstance(formula, Atom) and self.is_table(formula.relation)
        ):
            return False
        return self.rows_guess(formula) < _FEW_VOXELS

    def rows_guess(self, atom: Atom) -> float:
        plain = Atom(atom.relation, tuple(ANY if isinstance(arg, Call) else arg for arg in atom.args))
        return self.properties.rows(self.rows(plain, ordered(plain.variables), distinct=False))


def _in_order(program: Program) -> Iterable[tuple[str, ...]]:
    component = {name: relation.cycle or (name,) for name, relation in program.relations.items()}
    sorter: TopologicalSorter[tuple[str, ...]] = TopologicalSorter()
    for name, relation in program.relations.items():
        used = (component[each] for each in reads(relation))
        sorter.add(component[name], *(each for each in used if each != component[name]))
    return sorter.static_order()
