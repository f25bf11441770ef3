"""Turns each statement into a clause, refusing unknown names and whatever stands in the wrong place."""

from collections import Counter
from collections.abc import Iterable
from itertools import count

from probdb.errors import Error, did_you_mean
from probdb.language.checks.arguments import by_position
from probdb.language.checks.heads import aggregates_in, check_aggregate, check_heads, is_uniform, kind_of
from probdb.language.clauses import (
    Aggregated,
    AllOf,
    AnyOf,
    Applied,
    Clause,
    Compare,
    Condition,
    Definition,
    Holds,
    Match,
    Measured,
    Negated,
    Some,
    Value,
)
from probdb.language.definitions import Namespace
from probdb.language.options import NUMBERS
from probdb.language.parsing import syntax
from probdb.language.parsing.syntax import Constant, Name, Node, Parameter, Statement, Wildcard, occurrences
from probdb.language.schema import LATTICE, Table
from probdb.language.scopes import Scope
from probdb.language.words import AGGREGATES, MEASURES, function_name

_FUNCTIONS = "There are the evidence functions, and those of DuckDB that depend on their arguments alone."


def resolve(namespace: Namespace, start: int = 0) -> None:
    """Fill in the facts and clauses of the definitions from `start` on, and of all that they read."""
    for definition in namespace.in_order[start:]:
        check_heads(definition)
    while start < len(namespace.in_order):
        definition = namespace.in_order[start]
        for statement in definition.statements:
            if _is_fact(statement):
                definition.facts.append(statement)
            else:
                definition.clauses.append(_Resolver(namespace, definition, statement).clause())
        start += 1


def _is_fact(statement: Statement) -> bool:
    if statement.body or not (statement.weight is None or isinstance(statement.weight, Constant)):
        return False
    return {*map(type, statement.head.args)} <= {Constant}


class _Resolver:
    def __init__(self, namespace: Namespace, owner: Definition, statement: Statement) -> None:
        self.namespace = namespace
        self.owner = owner
        self.statement = statement
        self.rule = Scope(statement.nodes, 0, {})
        self.numbers = count(1)
        self.places: dict[str, int] = {}
        self.negations: dict[str, int] = {}
        self.literals: list[tuple[Match | Compare | Holds, int]] = []
        self.aggregates = aggregates_in(statement)
        self.counts_bindings = any(map(_depends_on_bindings, self.aggregates))

    def clause(self) -> Clause:
        written, rule = self.statement, self.rule
        kind = kind_of(self.owner, written, self.aggregates)
        head = tuple(
            Measured(arg.name, arg.at)
            if isinstance(arg, Name) and arg.name in MEASURES
            else self.value(arg, rule, in_head=True)
            for arg in written.head.args
        )
        weighted = None if is_uniform(written) else written.weight
        weight = self.value(weighted, rule, in_head=True) if weighted else None
        body = self.condition(written.body, rule, 0, top=True) if written.body else AllOf(())
        given = self.condition(written.given, rule, 0) if written.given else None
        versus = self.condition(written.versus, rule, 0) if written.versus else None
        return Clause(
            self.owner,
            written,
            kind,
            head,
            weight,
            body,
            given,
            bool(self.aggregates),
            self.places,
            self.negations,
            self.literals,
            versus,
        )

    def condition(self, node: Node, scope: Scope, negations: int, top: bool = False) -> Condition:
        """`top` holds in the conjunction that is the whole body."""
        match node:
            case syntax.Call(name):
                if relation := self.namespace.find(name, self.owner, node.at):
                    return self.atom(node, relation, scope, negations, top)
                if not self.namespace.schema.has_function(function_name(name)):
                    if name.lower() == "not":
                        raise self.owner.error(node.at, f"unexpected {name!r}", "Write ~ for it.")
                    hint = self.namespace.near(name) or self.near_function(name)
                    hint = hint or "Define it with a fact or a rule, or load a table of that name."
                    raise self.owner.error(node.at, f"unknown relation {name}", hint)
            case syntax.Connective("&", args):
                return AllOf(tuple([self.condition(arg, scope, negations, top) for arg in args]))
            case syntax.Connective("|", args):
                return self.branches(args, scope, negations)
            case syntax.Connective(_, (body,)):
                return Negated(self.condition(body, scope, negations + 1))
            case syntax.Quantified(names, body):
                for hidden in names:
                    self.refuse_measure(hidden)
                return self.scoped([hidden.name for hidden in names], body, scope, negations, written=True)
            case syntax.Comparison(operator, (left, right)):
                sides = self.value(left, scope), self.value(right, scope)
                return self.literal(Compare(operator, *sides, node.at), negations)
            case syntax.Membership(args):
                element, *members = (self.value(arg, scope) for arg in args)
                return AnyOf(tuple(self.literal(Compare("==", element, m, m.at), negations) for m in members))
            case Name(name) if self.rule.counts[name] == 1 and name in self.namespace.definitions:
                raise self.owner.error(node.at, f"the relation {name} needs parentheses", f"Write {name}().")
        return self.literal(Holds(self.value(node, scope)), negations)

    def literal(self, literal: Match | Compare | Holds, negations: int) -> Condition:
        self.literals.append((literal, negations))
        return literal

    def atom(
        self, call: syntax.Call, relation: Definition | Table, scope: Scope, negations: int, top: bool
    ) -> Condition:
        table = relation if isinstance(relation, Table) else None
        args: list[Value] = []
        local = []
        for arg in by_position(self.owner, call, relation):
            if not isinstance(arg, Wildcard):
                args.append(self.value(arg, scope))
            elif table and not (top and self.counts_bindings):
                args.append(arg)
            else:
                local.append(self.fresh("_", negations))
                self.places[local[-1]] = arg.at
                args.append(Name(local[-1], arg.at))
        match = self.literal(Match(call.name, tuple(args), table, call.at), negations)
        return Some(tuple(local), match) if local and not (top and self.aggregates) else match

    def branches(self, nodes: tuple[Node, ...], scope: Scope, negations: int) -> Condition:
        """A name that stands only in this disjunction is a variable of its own in each branch.

        One that stands in every branch is shared if bindings are counted, or if an `exists` names it.
        """
        counts = [occurrences([node]) for node in nodes]
        inside = Counter[str]()
        for one in counts:
            inside.update(one)
        local = scope.confined(inside, negations)
        everywhere = local.intersection(*counts)
        local -= {name for name in everywhere if self.counts_bindings or scope.holder(name).written}
        names = ([name for name in one if name in local] for one in counts)
        return AnyOf(
            tuple(self.scoped(own, node, scope, negations) for own, node in zip(names, nodes, strict=True))
        )

    def scoped(
        self, names: Iterable[str], body: Node, outer: Scope, negations: int, written: bool = False
    ) -> Condition:
        renamed = {}
        for name in dict.fromkeys(names):
            taken = name in self.negations or (name in self.rule.counts and (written or outer.outer))
            renamed[name] = self.fresh(name, negations) if taken else name
            self.negations[renamed[name]] = negations
        inner = self.condition(body, Scope([body], negations, renamed, outer, written), negations)
        return Some(tuple(renamed.values()), inner, written) if renamed else inner

    def fresh(self, name: str, negations: int) -> str:
        unique = f"{name}#{next(self.numbers)}"
        self.negations[unique] = negations
        return unique

    def value(self, node: Node, scope: Scope, in_head: bool = False) -> Value:
        match node:
            case Name(name):
                self.refuse_measure(node)
                unique = scope.holder(name).names.get(name, name)
                self.places.setdefault(unique, node.at)
                return node if unique == name else Name(unique, node.at)
            case Constant():
                return node
            case Parameter():
                return self.parameter(node)
            case syntax.Operation(operator, args):
                return Applied(operator, tuple([self.value(arg, scope, in_head) for arg in args]), node.at)
            case syntax.Call():
                return self.function(node, scope, in_head)
            case Wildcard():
                hint = "It stands alone, as an argument of an atom in a body. Name a variable here."
                raise self.owner.error(node.at, "a wildcard has no value", hint)
        hint = "Conditions stand in the body, joined by & and |. An argument is a variable or an expression."
        raise self.owner.error(node.at, "a condition stands where a value is needed", hint)

    def parameter(self, node: Parameter) -> Value:
        options = self.namespace.options
        if self.owner.is_users:
            self.namespace.parameters.use(node)
            return node
        if node.name in NUMBERS:
            return options.number(node.name, node.at)
        if node.name in LATTICE:
            return Constant(self.namespace.schema.sources.lattice[LATTICE.index(node.name)], node.at)

        def complain(message: str, hint: str) -> Error:
            assert self.owner.blame
            return self.owner.blame.error(f"{self.owner.name} is used, but {message}", hint)

        return Constant(options.pick(node.name, complain), node.at)

    def function(self, call: syntax.Call, scope: Scope, in_head: bool) -> Value:
        name = function_name(call.name)
        if name not in AGGREGATES and not self.namespace.schema.has_function(name):
            hint = f"{self.near_function(name) or ''} {_FUNCTIONS}".lstrip()
            if isinstance(self.namespace.find(call.name, self.owner, call.at), Definition | Table):
                hint = f"{call.name} is a relation: join it to the body with &, and use one of its variables."
            raise self.owner.error(call.at, f"unknown function {call.name}", hint)
        if call.labels or (call.keys and name != "rank"):
            message = f"the function {call.name} takes its arguments by position"
            raise self.owner.error(call.at, message, "Separate them by commas, without names.")
        if name not in AGGREGATES:
            return Applied(name, tuple([self.value(arg, scope, in_head) for arg in call.args]), call.at)
        check_aggregate(self.owner, call, in_head)
        args = tuple(self.value(arg, scope) for arg in call.args)
        if name == "rank":
            args = Constant(call.keys, call.at), *args
        return Aggregated("mean" if name == "avg" else name, args, call.at)

    def near_function(self, name: str) -> str | None:
        names = (*self.namespace.schema.function_names(), *AGGREGATES)
        return did_you_mean(name, ("EUCLIDEAN" if other == "euclidean" else other for other in names))

    def refuse_measure(self, node: Name) -> None:
        if node.name in MEASURES:
            hint = f"Compute with it in a later rule: H(x, {node.name}) :- ...  ans(x) :- H(x, p) & p > 0.5"
            raise self.owner.error(
                node.at, f"{node.name} may only stand alone, as an argument of a head", hint
            )


def _depends_on_bindings(aggregate: syntax.Call) -> bool:
    name = function_name(aggregate.name)
    return not aggregate.args if name == "count" else name not in ("min", "max", "rank")
