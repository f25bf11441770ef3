"""From a program's text to a checked program: the steps, in order."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from probdb.errors import Error, LimitError
from probdb.language.checks.choices import choice_warnings
from probdb.language.checks.constants import find_probes
from probdb.language.checks.determinism import probabilistic_relations
from probdb.language.checks.evidence import add_evidence, sampled_types
from probdb.language.checks.parameter_types import needed_types
from probdb.language.checks.peak_use import tests_about_places
from probdb.language.checks.slips import (
    REMAINDER,
    idle_settings,
    logarithms,
    negated_topics,
    remainders,
    self_definitions,
)
from probdb.language.checks.stratification import dependencies, stratify
from probdb.language.checks.types import Columns, infer_types
from probdb.language.clauses import Clause, Definition
from probdb.language.columns import column_names, distinct_names
from probdb.language.definitions import Namespace, columns_of
from probdb.language.expressions import Terms, comparable
from probdb.language.lowering import known, lower_clause, lower_facts
from probdb.language.options import Options
from probdb.language.parameters import Parameters
from probdb.language.parsing.parser import parse
from probdb.language.resolution import resolve
from probdb.language.schema import Schema
from probdb.language.source import Source, located
from probdb.logic.graphs import reachable
from probdb.logic.node import walk
from probdb.logic.program import DEFAULT_STRATA, Program, Relation, Rule
from probdb.logic.terms import REAL, Const, Param
from probdb.settings import Limits


def check_program(
    text: str,
    schema: Schema,
    *,
    relation: str = "ans",
    params: Mapping[str, object] | None = None,
    evidence: bool = False,
    open_parameters: bool = False,
    file: str | None = None,
) -> Program:
    """Check every rule, and return the relations that `relation` needs, each after those that it reads.

    `evidence` appends the evidence columns to the result. With `open_parameters`, a parameter that is not in
    `params` stays open. `file` names the text in messages.
    """
    if not isinstance(text, str):
        raise Error(f"a program is text, not {type(text).__name__}", hint="Read the file first.")
    limits = Limits.from_environment()
    try:
        tree, source = parse(text, file, limits)
        parameters = Parameters(params or {}, source, open_parameters)
        options = Options(tree.settings, source, schema.sources, parameters)
        namespace = Namespace(source, schema, parameters, options)
        namespace.add_program(tree)
        program = _check(namespace, relation, evidence)
    except Error as error:
        may_be_cut = "%" in (error.source_line or "") and not isinstance(error, LimitError)
        if may_be_cut and error.line in {span.line for span in remainders(Source(text), limits.nesting)}:
            error.hint = REMAINDER
        raise
    except RecursionError:
        message = "the program is nested more deeply than Python's stack allows"
        raise LimitError(message, hint="Split its deepest rule into several.", file=file) from None
    slips = [located(span, REMAINDER) for span in remainders(source, limits.nesting)]
    return replace(program, warnings=(*slips, *program.warnings)) if slips else program


def _check(namespace: Namespace, result: str, evidence: bool) -> Program:
    definitions, options = namespace.definitions, namespace.options
    if evidence and result in definitions:
        add_evidence(definitions[result], definitions)
    resolve(namespace)
    _add_result(namespace, result)
    if evidence and not definitions[result].is_users:
        add_evidence(definitions[result], definitions)
    strata = _add_strata(namespace)
    namespace.parameters.refuse_unused()

    graph = dependencies(definitions, strata)
    components = stratify(definitions, graph, strata)
    probabilistic = probabilistic_relations(definitions, components)
    values = _parameter_values(namespace)
    columns, terms = infer_types(definitions, components, namespace.schema, values)
    relations = {}
    for component in components:
        cycle = tuple(component) if len(component) > 1 or component[0] in graph[component[0]] else ()
        for name in component:
            relations[name] = _relation(definitions, name, columns, terms, name in probabilistic, cycle)

    needed = reachable(result, graph.__getitem__)
    components = [component for component in components if component[0] in needed]
    if strata and "strata" in options.places:
        _check_strata(namespace, relations[strata], [relations[name] for name in needed])
    relations = {name: relation for name, relation in relations.items() if name in needed}
    recursive = {name for name, relation in relations.items() if relation.cycle}
    probes, mismatches = find_probes(
        map(definitions.__getitem__, relations), recursive, values, namespace.source
    )
    return Program(
        relations,
        result,
        dispersion=bool(options.values.get("dispersion", True)),
        strata=strata if any(map(_stratified_rules, relations.values())) else None,
        atlas=str(options.values["atlas"]) if "atlas" in options.values else None,
        parameters=_open_parameters(values.values(), relations.values()),
        warnings=(
            *self_definitions(namespace, components),
            *idle_settings(namespace),
            *logarithms(namespace),
            *negated_topics(definitions, components),
            *dict.fromkeys(choice_warnings(definitions, components)),
            *mismatches,
        ),
        probes=probes,
    )


def _add_result(namespace: Namespace, result: str) -> None:
    """Define the result, if it comes from the prelude or a table."""
    source, resolved = namespace.source, len(namespace.in_order)
    if not namespace.define(result, source.span(0)):
        own = [definition for definition in namespace.in_order if definition.is_users]
        hint = namespace.near(result) or "Write a rule for it, or name another relation as the result."
        span = source.span(own[-1].head.at if own else 0)
        raise span.error(f"the program does not define its result, {result}", hint)
    resolve(namespace, resolved)


def _add_strata(namespace: Namespace) -> str | None:
    """Mark the tests that are stratified, and define the relation of their strata. Returns its name."""
    options, resolved = namespace.options, len(namespace.in_order)
    setting = options.values.get("strata")
    if setting is None:
        tests = tests_about_places(namespace.definitions) if options.values.get("dispersion", True) else []
        if not tests:
            return None
        name, span = DEFAULT_STRATA, tests[0].owner.span(tests[0].at)
    elif setting is False:
        return None
    else:
        tests = [clause for each in namespace.in_order for clause in each.clauses if clause.has_evidence]
        name = DEFAULT_STRATA if setting is True else str(setting)
        span = namespace.source.span(options.places["strata"])
    if not (strata := namespace.define(name, span)):
        hint = namespace.near(name) or "Name a relation of a study and its stratum, such as PeakCountBand."
        raise span.error(f"unknown relation {name}", hint)
    if name == DEFAULT_STRATA and (strata.is_users or strata.table):  # they are kept, and never checked
        hint = "Give yours another name, and choose it with .use(strata = 'Name')."
        raise span.error(f"{name} holds the default strata, and can't be replaced", hint)
    resolve(namespace, resolved)
    for clause in tests:
        clause.stratified = True
    return name


def _parameter_values(namespace: Namespace) -> dict[str, Const | Param]:
    parameters = namespace.parameters
    needed: dict[str, str | None] = {}
    if parameters.lack_types():
        needed = needed_types(namespace.in_order, namespace.schema, parameters.uses)
    needed |= {number.name: REAL for number in namespace.options.open_numbers.values()}
    return {name: parameters.term(name, needed.get(name)) for name in parameters.uses}


def _relation(
    definitions: Mapping[str, Definition],
    name: str,
    columns: Columns,
    terms: Mapping[Clause, Terms],
    probabilistic: bool,
    cycle: tuple[str, ...],
) -> Relation:
    definition, types = definitions[name], columns[name]
    facts = [fact for statement in definition.facts for fact in lower_facts(definition, statement, types)]
    lowered = [lower_clause(terms[clause], columns, definitions) for clause in definition.clauses]
    if definition.table:
        names = distinct_names(columns_of(definition.table), probabilistic)
    else:
        heads = [clause.statement.head for clause in definition.clauses] or [definition.head]
        names = column_names(heads, probabilistic)
    return Relation(
        name,
        names,
        tuple(map(known, types)),
        tuple(one for one in lowered if isinstance(one, Rule)),
        (*facts, *(one for one in lowered if not isinstance(one, Rule))),
        definition.span(definition.head.at),
        probabilistic,
        definition.head.keys if definition.is_choice else None,
        cycle,
    )


def _stratified_rules(relation: Relation) -> list[Rule]:
    return [rule for rule in relation.rules if rule.stratified]


def _check_strata(namespace: Namespace, strata: Relation, needed: Sequence[Relation]) -> None:
    span = namespace.source.span(namespace.options.places["strata"])
    hint = "Strata are a deterministic relation of a study and its stratum, such as PeakCountBand."
    if strata.probabilistic or len(strata.types) != 2:
        problem = "is probabilistic" if strata.probabilistic else "does not have two columns"
        raise span.error(f"{strata.name} can't be the strata: it {problem}", hint)
    for rule in (rule for relation in needed for rule in _stratified_rules(relation)):
        assert rule.given
        types = sampled_types(rule.given, namespace.definitions)
        if len(types) > 1 or not all(comparable(type_, strata.types[0]) for type_ in types):
            message = f"the first column of {strata.name} does not match the choice on line {rule.span.line}"
            raise span.error(message, hint)


def _open_parameters(values: Collection[Const | Param], relations: Iterable[Relation]) -> tuple[Param, ...]:
    if all(isinstance(value, Const) for value in values):
        return ()
    used = set(walk(*(part for relation in relations for rule in relation.rules for part in rule.parts)))
    return tuple(value for value in values if isinstance(value, Param) and value in used)
