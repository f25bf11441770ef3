"""Turns a typed clause into a rule: built as written, checked for safety, and only then simplified."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import repeat

from probdb.language.checks.evidence import check_sides, with_choice
from probdb.language.checks.safety import check_safety
from probdb.language.checks.types import Columns
from probdb.language.clauses import AllOf, AnyOf, Compare, Condition, Definition, Holds, Match, Negated, Value
from probdb.language.expressions import UNKNOWN, Terms, comparable, described, noun, widened
from probdb.language.parsing.syntax import Constant, Name, Statement
from probdb.logic import formulas
from probdb.logic.formulas import (
    FALSE,
    TRUE,
    And,
    Atom,
    Defined,
    Equal,
    Exists,
    Formula,
    Not,
    Or,
    Stored,
    Test,
)
from probdb.logic.node import walk
from probdb.logic.program import EMPTY_SIDE_HINT, Fact, Rule, empty_side
from probdb.logic.terms import ANY, BOOL, INT, REAL, Aggregate, Call, Const, Scalar, Term, Var, const

_CLASH = "Only values of one type can match. Text has quotes, and a number has none."


def lower_facts(owner: Definition, statement: Statement, types: Sequence[str]) -> Iterable[Fact]:
    if listed := statement.listed:
        typed = zip(listed.columns, types, strict=True)
        columns = [map(float, column) if type_ == REAL else column for column, type_ in typed]
        return zip(zip(*columns, strict=True), listed.weights or repeat(None), strict=False)
    values = [arg.value for arg in statement.head.args if isinstance(arg, Constant)]
    weight = statement.weight
    probability = _probability(owner, weight.value, weight.at) if isinstance(weight, Constant) else None
    return [(_of_types(values, types), probability)]


def lower_clause(terms: Terms, columns: Columns, definitions: Mapping[str, Definition]) -> Rule | Fact:
    clause = terms.clause
    owner, types = clause.owner, columns[clause.owner.name]
    head = tuple([widened(terms.term(value), type_) for value, type_ in zip(clause.head, types, strict=True)])
    weight = _weight(terms, clause.weight) if clause.weight else None
    builder = _Builder(terms, columns)
    body = builder.formula(clause.body)
    given = builder.formula(clause.given) if clause.given else None
    variables = formulas.variables_of(head)
    versus = with_choice(builder.formula(clause.versus), given, definitions) if clause.versus else None
    outputs = variables | weight.variables if weight else variables
    check_safety(clause, outputs, body, [side for side in (given, versus) if side], builder.scopes)
    if clause.measures:
        check_sides(clause, variables, body, given, versus, definitions)

    values = [term.value for term in head if isinstance(term, Const)]
    if not clause.literals and len(values) == len(head):
        if isinstance(weight, Const):
            return _of_types(values, types), float(weight.value)
        if weight is None and not owner.is_choice:
            return _of_types(values, types), None
    given, versus = given and builder.simplified(given), versus and builder.simplified(versus)
    if versus and FALSE in (given, versus):
        raise owner.error(clause.at, empty_side(given is FALSE), EMPTY_SIDE_HINT)
    body = FALSE if given is FALSE else builder.simplified(body)
    if body is FALSE:
        head = tuple(map(_with_types, head, types))
        weight = weight and _with_types(weight, REAL)
    with_zeros = any(measure.name == "PROB_WITH_ZEROS" for measure in clause.measures)
    return Rule(
        clause.kind, head, body, owner.span(clause.at), weight, given, with_zeros, clause.stratified, versus
    )


def known(type_: str) -> str:
    """A column that nothing can ever fill may have any type."""
    return INT if type_ == UNKNOWN else type_


def _of_types(values: Sequence[Scalar], types: Sequence[str]) -> tuple[Scalar, ...]:
    if REAL not in types:
        return tuple(values)
    return tuple(
        [float(value) if type_ == REAL else value for value, type_ in zip(values, types, strict=True)]
    )


def _probability(owner: Definition, value: Scalar, at: int) -> float:
    if isinstance(value, str | bool) or not 0 <= value <= 1:
        message = f"the probability {described(Constant(value, at))} of {owner.name} is not in [0, 1]"
        raise owner.error(at, message, "A probability is a number from 0 to 1; 30% is 0.3.")
    return abs(float(value))  # not -0.0


def _weight(terms: Terms, value: Value) -> Term:
    term = terms.term(value)
    terms.require_numbers([value], [term], "a probability")
    return const(_probability(terms.clause.owner, term.value, value.at)) if isinstance(term, Const) else term


def _with_types(term: Term, type_: str) -> Term:
    """A term for the head of a rule that never holds, whose variables may have no type."""
    if all(variable.type != UNKNOWN for variable in term.variables):
        return term
    if isinstance(term, Aggregate) and term.type != UNKNOWN:
        return Aggregate(term.function, (const(0),) * len(term.args), term.type)
    if isinstance(term, Call) and term.type != UNKNOWN and any(isinstance(n, Aggregate) for n in walk(term)):
        return Call(term.function, tuple(_with_types(arg, arg.type) for arg in term.args), term.type)
    return Var(f"_#{known(type_)}", known(type_))


@lru_cache(maxsize=512)
def _atom(name: str, is_stored: bool, args: tuple[Term, ...]) -> Atom:
    """Most atoms recur from query to query. Keeping them alive also keeps what they know of themselves."""
    return Atom(Stored(name) if is_stored else Defined(name), args)


class _Builder:
    def __init__(self, terms: Terms, columns: Columns) -> None:
        self.terms = terms
        self.columns = columns
        self.error = terms.clause.owner.error
        self.scopes: list[Exists] = []

    def formula(self, condition: Condition) -> Formula:
        match condition:
            case Match():
                return self.atom(condition)
            case Compare():
                return self.comparison(condition)
            case Holds(value):
                term = self.terms.term(value)
                if not comparable(term.type, BOOL):
                    message = f"{described(value)} is {noun(term.type)}, not a condition"
                    raise self.error(value.at, message, "Compare it with something, as in x > 0.")
                return Test(term)
            case AllOf(parts):
                return And(
                    tuple([inner for part in parts for inner in formulas.conjuncts(self.formula(part))])
                )
            case AnyOf(parts):
                return Or(tuple([self.formula(part) for part in parts]))
            case Negated(body):
                return Not(self.formula(body))
        bound = tuple(Var(name, self.terms.variables.get(name, UNKNOWN)) for name in condition.names)
        scope = Exists(bound, self.formula(condition.body))
        self.scopes.append(scope)
        return scope

    def atom(self, match: Match) -> Formula:
        name, table = match.relation, match.table
        args = []
        for index, type_ in enumerate(table.types if table else self.columns[name]):
            value = match.args[index]
            term = self.terms.term(value)
            if term is not ANY and not comparable(term.type, type_):
                column = f"the column {table.columns[index]}" if table else f"argument {index + 1}"
                found = f"{described(value)} is {noun(term.type)}{' elsewhere' * isinstance(value, Name)}"
                raise self.error(value.at, f"{column} of {name} is {noun(type_)}, but {found}", _CLASH)
            args.append(widened(term, type_))
        return _atom(name, table is not None, tuple(args))

    def comparison(self, compare: Compare) -> Formula:
        left, right = self.terms.term(compare.left), self.terms.term(compare.right)
        if not comparable(left.type, right.type):
            sides = described(compare.left), noun(left.type), described(compare.right), noun(right.type)
            raise self.error(compare.at, "{} is {}, but {} is {}".format(*sides), _CLASH)
        left, right = widened(left, right.type), widened(right, left.type)
        if compare.operator == "==":
            return Equal(left, right)
        if compare.operator == "!=" and not isinstance(left, Call) and not isinstance(right, Call):
            return Not(Equal(left, right))
        return Test(Call(compare.operator, (left, right), BOOL))

    def simplified(self, formula: Formula) -> Formula:
        match formula:
            case Atom(relation):
                never_starts = isinstance(relation, Defined) and UNKNOWN in self.columns[relation.name]
                return FALSE if never_starts else formula
            case Equal(left, right):
                return formulas.equal(left, right)
            case Test(Const(value)):
                return TRUE if value else FALSE
        return formulas.with_parts(formula, self.simplified)
