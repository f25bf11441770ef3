"""Plans in which a PROB rule keeps its rows in every subsample, so that later rules see a 0 and no gap."""

from collections.abc import Callable
from dataclasses import replace

from probdb.answering.draws.variation import varies, varying_tables
from probdb.logic.node import walk
from probdb.logic.program import Program, Rule
from probdb.logic.terms import REAL, Measure, Term
from probdb.plan.nodes import Estimate, Select, Source, Table, Total, inputs, with_inputs
from probdb.plan.properties import columns_of
from probdb.plan.scalars import ZERO, positive, real, test
from probdb.planner.lower.joins import union

PROBABILITIES = ("prob", "prob_otherwise")


def with_q_value(program: Program) -> Program:
    """A result that is a test gets a last column of q-values if it has none, for `share_significant`."""
    result = program.relations[program.result]
    named = [{measure.name for measure in _measures(rule)} for rule in result.rules]
    if result.facts or not named or any("q_value" in names or names <= {"prob"} for names in named):
        return program
    rules = tuple(replace(rule, head=(*rule.head, Measure("q_value", REAL))) for rule in result.rules)
    longer = replace(result, columns=(*result.columns, "q_value"), types=(*result.types, REAL), rules=rules)
    return replace(program, relations={**program.relations, result.name: longer})


def _measures(rule: Rule) -> list[Measure]:
    return [node for node in walk(*rule.head) if isinstance(node, Measure)]


def versions(root: Table, of_all: Callable[[Table], Table]) -> tuple[Table, Table | None]:
    """The result in a subsample, and the rows of the whole result for which a subsample counts.

    The second is the result of all studies, less what rests on a condition that the subsample leaves empty.
    It is None if no rule has a condition to leave empty.
    `of_all` gives the rows that a table without estimates has with all studies.
    """
    whole: dict[Table, Table] = {}
    drawn: dict[Table, Table] = {}
    counting: dict[Table, Table] = {}

    def rebuilt(table: Table, version: dict[Table, Table]) -> Table:
        changed: Table = with_inputs(table, _lookup(version))
        if isinstance(changed, Total) and version is not drawn:
            return replace(changed, choice=None)
        return changed.sources[0].table if isinstance(changed, Estimate) else changed

    for table in varying_tables(root):
        if not (isinstance(table, Estimate) or any(each in drawn for each in inputs(table))):
            continue
        for each in inputs(table):
            if varies(each) and each not in whole:
                whole[each] = counting[each] = of_all(each)
        whole[table], drawn[table] = rebuilt(table, whole), rebuilt(table, drawn)
        if isinstance(table, Estimate):
            condition = table.condition and _lookup(drawn)(table.condition)
            counting[table] = _where_possible(whole[table], condition, table.places)
            drawn[table] = _filled(table, counting[table], drawn[table])
        else:
            counting[table] = rebuilt(table, counting)
    return drawn.get(root, root), counting.get(root)


def _lookup(version: dict[Table, Table]) -> Callable[[Table], Table]:
    return lambda table: version.get(table, table)


def _where_possible(rows: Table, condition: Table | None, places: tuple[int, ...]) -> Table:
    if condition is None or not varies(condition):
        return rows
    own, (*keys, size) = columns_of(rows), columns_of(condition, 1)
    matches = (test("==", key, own[place]) for key, place in zip(keys, places, strict=True))
    return Select((Source(rows), Source(condition)), own, (*matches, positive(size)))


def _filled(estimate: Estimate, rows: Table, drawn: Table) -> Table:
    """Each of `rows` with its measures in the subsample. If it has none, a probability is 0."""
    count = len(estimate.types) - len(estimate.measures)
    keys, found = columns_of(rows)[:count], columns_of(drawn, 1)
    values: list[Term] = [
        real("coalesce", value, ZERO) if name in PROBABILITIES else value
        for name, value in zip(estimate.measures, found[count:], strict=True)
    ]
    on = tuple(test("==", other, key) for other, key in zip(found, keys, strict=False))
    kept = Select((Source(rows), Source(drawn, "left", on)), (*keys, *values))
    if not any(isinstance(table, Estimate) for table in varying_tables(estimate)[:-1]):
        return kept
    # A rule that reads another's estimates may have rows in a subsample that it lacks in the whole.
    added = Select((Source(drawn), Source(rows, "anti", on)), columns_of(drawn))
    return union([kept, added], estimate.types, distinct=False)
