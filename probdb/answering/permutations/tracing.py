"""Which test each row of a result comes from, through the rules that filter, rename or extend its rows."""

from collections.abc import Mapping
from dataclasses import dataclass

from probdb.logic.formulas import Atom, Defined, required, variables_of
from probdb.logic.node import walk
from probdb.logic.program import EVIDENCE, Kind, Program, Relation, Rule
from probdb.logic.terms import Const, Measure, Term, Var


@dataclass(frozen=True)
class Trace:
    """Some rows of a relation come from the test `rule`, one each.

    Each of their `columns` is a variable of that rule, a constant, or None for anything else.
    The variables that no column holds are `fixed`.
    """

    rule: Rule
    columns: tuple[Term | None, ...]
    fixed: Mapping[Term, Const]


def traces_of(program: Program) -> list[Trace]:
    """They cover all rows of the result."""
    found: dict[str, list[Trace]] = {}
    for name, relation in program.relations.items():  # each comes after those that it reads
        found[name] = _of_relation(relation, found)
    result = program.relations[program.result]
    if traces := found[result.name]:
        return traces
    if any(rule.given for rule in result.rules) or not any(found.values()):
        raise result.span.error(
            f"permutations need a test, and {result.name} has none",
            "Add --evidence (evidence=True in Python) to a rule with //, or name Z_SCORE in its head.",
        )
    raise result.span.error(
        f"permutations need each row of {result.name} to be one row of one test",
        "Keep all keys of the test in the head, or ask for the test's own relation with --relation.",
    )


def _of_relation(relation: Relation, known: Mapping[str, list[Trace]]) -> list[Trace]:
    by_rule = [_of_rule(rule, known) for rule in relation.rules]
    is_covered = all(by_rule) and not (relation.facts or relation.cycle or relation.probabilistic)
    return [trace for traces in by_rule for trace in traces] if is_covered else []


def _of_rule(rule: Rule, known: Mapping[str, list[Trace]]) -> list[Trace]:
    if any(isinstance(node, Measure) and node.name in EVIDENCE for node in walk(*rule.head)):
        own = Trace(rule, tuple(term if isinstance(term, Var | Const) else None for term in rule.head), {})
        return [own] if _is_complete(own) else []
    by_atom = []
    for atom in required(rule.body):
        if isinstance(atom, Atom) and isinstance(atom.relation, Defined):
            through = (_through(rule, atom, trace) for trace in known.get(atom.relation.name, ()))
            if traces := list(filter(None, through)):
                by_atom.append(traces)
    return by_atom[0] if len(by_atom) == 1 and rule.kind is Kind.PLAIN else []


def _through(rule: Rule, atom: Atom, trace: Trace) -> Trace | None:
    """The trace of the rule's head, from that of an atom in its body."""
    names: dict[Term, Term] = {}
    fixed = dict(trace.fixed)
    for argument, column in zip(atom.args, trace.columns, strict=True):
        if isinstance(argument, Var) and column:
            names[argument] = column
        elif isinstance(argument, Const) and isinstance(column, Var):
            fixed[column] = argument
        elif isinstance(argument, Const) and isinstance(column, Const) and argument.value != column.value:
            return None
    columns = tuple(term if isinstance(term, Const) else names.get(term) for term in rule.head)
    return outer if _is_complete(outer := Trace(trace.rule, columns, fixed)) else None


def _is_complete(trace: Trace) -> bool:
    return variables_of(trace.rule.head) <= {*trace.columns, *trace.fixed}
