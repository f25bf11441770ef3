"""The state of planning one program. The passes are functions in the modules beside this one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import count
from typing import Literal

from probdb.logic.formulas import Atom, Defined, Formula, Stored, exists, ordered, with_parts
from probdb.logic.node import Node, walk
from probdb.logic.program import Kind, Program, Relation, Rule
from probdb.logic.span import Span
from probdb.logic.terms import ANY, Call, Const, Term, Var, cast
from probdb.planner import aggregation, ball_shapes, joins, kernels, queries, slices, spread_rules, weights
from probdb.planner.balls import Ball, has_ball
from probdb.planner.circuit import Circuit, Counted, counted_size
from probdb.planner.coins import Coin, Folded, coins_of, is_random, possible, size_of
from probdb.planner.costs import heaviest
from probdb.planner.definitions import CoinSource, Definition, coin_sources, definition, expanded, names_in
from probdb.planner.describe import describe
from probdb.planner.distance import variables_of
from probdb.planner.lift import Lifter
from probdb.planner.lowering import Summand
from probdb.planner.plan import Balls, Check, Choice, Plan, Select, Table, Values
from probdb.planner.products import product_total
from probdb.planner.properties import Properties, StoredTable
from probdb.planner.recursion import fixpoint
from probdb.planner.scalars import has_aggregate
from probdb.planner.spreads import Spread
from probdb.planner.totals import plain_total

_LARGEST_UNFOLDED = 300
_LARGEST_REPEATED = 6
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


class Planner:
    def __init__(self, program: Program, stored: Mapping[str, StoredTable], methods: Methods) -> None:
        self.program = program
        self.properties = Properties(stored)
        self.checks: list[Check] = []
        self.chance_tables: dict[tuple[Circuit, tuple[Var, ...], bool], Table] = {}
        self.balls: dict[Spread, Balls] = {}
        self.span = program.relations[program.result].span
        self._methods = methods
        self._numbers = count()
        self._tables: dict[Node, Table] = {}
        self._rule_tables: dict[Rule, Table] = {}
        self._bodies: dict[Rule, Formula] = {}
        self._definitions: dict[str, Definition] = {}
        self._unfolded: dict[str, Definition] = {}
        self._wholes: dict[str, Definition] = {}  # of the folded relations that a query may unfold
        self._outlines: dict[Formula, Formula] = {}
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
        first = component[0]
        self._unfinished = first.cycle
        self.span = first.span
        if first.cycle and first.probabilistic:
            self._fold(component)
        elif first.probabilistic:
            self._prepare_random(first)
        elif not first.cycle and any(self._spreads_over_voxels(first, rule) for rule in first.rules):
            self._unfolded[first.name] = self.definition(first.name)
        for relation in component:
            if relation.name not in self._unfolded or (relation.probabilistic and relation.cycle):
                self.table(Defined(relation.name))
        self._unfinished = ()

    def _prepare_random(self, relation: Relation) -> None:
        """Queries see its coins. Rules see a large one as a table, or a chain would repeat its links."""
        defined = self.definition(relation.name)
        whole = Definition(defined.head, self._expanded(defined.formula))
        size = size_of(whole.formula)
        if not is_random(whole.formula):
            return
        is_spatial = has_ball(whole.formula) or any(coin.is_spread for coin in coins_of(whole.formula))
        if size <= (_LARGEST_UNFOLDED if is_spatial else _LARGEST_REPEATED):
            self._unfolded[relation.name] = whole
            return
        self._fold([relation])
        if not is_spatial:
            self.table(Defined(relation.name))
        if size <= _LARGEST_UNFOLDED:
            self._wholes[relation.name] = whole

    def _fold(self, component: list[Relation]) -> None:
        names = {relation.name for relation in component}
        coins = {source.coin for name in names for source in self.coin_sources(name)}
        for used in {
            used for each in component for rule in each.rules for used in names_in(rule.body)
        } - names:
            coins |= coins_of(self._unfolded[used].formula) if used in self._unfolded else set()
        for relation in component if coins else ():
            head = tuple(self.fresh("column", kind) for kind in relation.types)
            self._unfolded[relation.name] = Definition(
                head, Atom(Folded(relation.name, frozenset(coins)), head)
            )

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
        found = (
            node
            for node in walk(body, into=lambda node: not isinstance(node, Atom))
            if isinstance(node, Atom)
        )
        head = variables_of(rule.head)
        return any(isinstance(atom.relation, Ball) and variables_of(atom.args[:3]) & head for atom in found)

    def fresh(self, label: str, kind: str) -> Var:
        return Var(f"{label}#new{next(self._numbers):06}", kind)

    # Formulas

    def resolved(self, formula: Formula) -> Formula:
        """The formula with probabilistic and spatial relations unfolded."""
        return self._expanded(self._outlined(formula))

    def _outlined(self, formula: Formula) -> Formula:
        if isinstance(formula, Atom) and isinstance(formula.relation, Defined):
            unfolded = self._unfolded.get(formula.relation.name)
            return unfolded.of(formula.args) if unfolded else formula
        return with_parts(formula, self._outlined)

    def _expanded(self, formula: Formula) -> Formula:
        whole = expanded(formula, self._wholes) if self._wholes else formula
        if whole is not formula:
            self._outlines[whole] = formula
        return whole

    def closed(self, formula: Formula, kept: Iterable[Var], *, whole: bool = True) -> Formula:
        """The resolved formula with only these variables free, and with its balls found."""
        closed = self._outlined(exists(ordered(formula.variables.difference(kept)), formula))
        closed = self._expanded(closed) if whole else closed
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
        forced = not self._methods.lifting and is_random(formula)
        circuit = Counted(formula, "lineage was asked for") if forced else self.lifter.circuit(formula)
        # A long unfolded join has far more ground instances than the rules that it came from.
        if formula in self._outlines and counted_size(circuit) > _LARGEST_GROUNDED:
            if isinstance(circuit, Counted):
                circuit = Counted(self._outlines[formula], circuit.reason)
            else:
                circuit = self.lifter.circuit(self._outlines[formula])
        self._circuits.append((title, circuit))
        return slices.sliced(self, circuit)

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
        return aggregation.aggregated(self, body, outputs)

    def total(
        self, circuit: Circuit, summed: Sequence[Var], summands: Sequence[Summand], choice: str | None
    ) -> Table:
        by_kernel = kernels.kernel_total(self, circuit, summed, summands, choice)
        if not by_kernel and self._methods.products and list(summands) == [Summand()]:
            by_kernel = product_total(self, circuit, summed, always=self._methods.kernels == "always")
        return by_kernel or plain_total(self, circuit, summed, summands, choice)

    # Kernels

    def through_kernels(self, formula: Formula) -> Formula:
        return kernels.through_kernels(self, formula)

    def voxel_union(self, circuit: Circuit, bound: tuple[Var, ...], happens: bool) -> Table | None:
        return kernels.voxel_union(self, circuit, bound, happens)

    def wants_kernel(self, found: Balls) -> bool:
        if self._methods.kernels != "auto":
            return self._methods.kernels == "always"
        radius = found.centres.outputs[found.owners + 3] if isinstance(found.centres, Select) else None
        reach = min(float(radius.value), 200) if isinstance(radius, Const) else _COMPUTED_RADIUS
        return self.properties.rows(found.centres) * reach**3 >= _LEAST_BALL_VOLUME

    def is_few(self, formula: Formula) -> bool:
        if self._methods.kernels != "auto" or not (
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
        used = [used for rule in relation.rules for used in (*names_in(rule.body), *names_in(rule.given))]
        sorter.add(component[name], *(component[each] for each in used if component[each] != component[name]))
    return sorter.static_order()
