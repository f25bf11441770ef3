"""Evidence and PROB_WITH_ZEROS evaluate the left of // without its right, which must make sense."""

from collections.abc import Mapping

from probdb.errors import Error
from probdb.language.checks.heads import is_uniform
from probdb.language.checks.safety import require_bound
from probdb.language.clauses import Clause, Definition
from probdb.language.parsing.brackets import is_bracket
from probdb.language.parsing.syntax import Call, Connective, Name, Node, Statement
from probdb.logic.formulas import And, Atom, Defined, Formula, conjuncts, gives, ordered
from probdb.logic.program import EVIDENCE
from probdb.logic.terms import Var

_FORM = "Evidence compares two sides over one choice: ans(x, PROB) :- A(x, s) // B(s) & SelectedStudy(s)"


def add_evidence(result: Definition, definitions: Mapping[str, Definition]) -> None:
    """Append to each head the evidence names that it lacks, or else the evidence of its one PROB[A // B]."""

    def extended(statement: Statement) -> Statement:
        head, parts = statement.head, _conjuncts(statement.body)
        read = [part for part in parts if isinstance(part, Call) and is_bracket(part.name)]
        tests = [atom for atom in read if definitions[atom.name].statements[0].given]
        if len(tests) == 1 and not statement.given:
            add_evidence(definitions[tests[0].name], definitions)
            columns = tuple(Name(f"{name}#0", head.at) for name in EVIDENCE)
            parts[parts.index(tests[0])] = tests[0]._replace(args=tests[0].args + columns)
            body = Connective("&", tuple(parts), parts[0].at, 1 + max(part.depth for part in parts))
            return statement._replace(head=head._replace(args=head.args + columns), body=body)
        if not statement.given:
            message = f"evidence needs a rule with PROB and //, which this statement of {result.name} is not"
            hint = (
                f"{_FORM}\nAsk for the relation of such a rule, or name columns such as Q_VALUE in its head."
            )
            raise (result.blame or result.span(head.at)).error(message, hint)
        named = {arg.name for arg in head.args if isinstance(arg, Name)}
        added = tuple(Name(name.upper(), head.at) for name in EVIDENCE if name.upper() not in named)
        return statement._replace(head=head._replace(args=head.args + added))

    result.statements = [extended(statement) for statement in result.statements]


def _conjuncts(body: Node | None) -> list[Node]:
    if isinstance(body, Connective) and body.operator == "&":
        return [inner for arg in body.args for inner in _conjuncts(arg)]
    return [body] if body else []


def check_sides(
    clause: Clause,
    head: frozenset[Var],
    body: Formula,
    given: Formula | None,
    versus: Formula | None,
    definitions: Mapping[str, Definition],
) -> None:
    choices = _choices(given, definitions) if given else {}
    if clause.has_evidence:
        if given is None:
            raise _error(clause, "evidence needs a condition after //")
        choices = {atom: one for atom, one in choices.items() if is_sample(one)}
        if len(choices) != 1:
            found = "several" if choices else "none"
            raise _error(
                clause, f"evidence needs one uniform choice joined by & right of //, but there is {found}"
            )
        (choice,) = choices
        if not all(isinstance(arg, Var) for arg in choice.args) or len(choice.variables) < len(choice.args):
            raise _error(clause, "for evidence, the arguments of the choice must be distinct variables")
        if versus and any(
            is_sample(one) for atom, one in _choices(versus, definitions).items() if atom != choice
        ):
            hint = "The choice before versus holds for both conditions. Leave the second one out."
            raise clause.owner.error(clause.at, "the condition after versus has a choice of its own", hint)
        conditions = given.variables | (versus or given).variables
        for variable in ordered((body.variables & conditions) - choice.variables - head):
            message = f"for evidence, the sides of // can't share {variable.label}"
            hint = (
                "They may share the variables of the choice and the head. Add it to the head, or rename one."
            )
            raise clause.owner.error(clause.places[variable.name], message, hint)
    elif all(measure.name != "PROB_WITH_ZEROS" for measure in clause.measures):
        return
    alone = And((body, *choices))
    hint = "Evidence and PROB_WITH_ZEROS also evaluate the left side alone, with the choice."
    require_bound(clause, alone.variables - gives(alone), " left of //", hint)


def with_choice(versus: Formula, given: Formula | None, definitions: Mapping[str, Definition]) -> Formula:
    """The uniform choice of the first condition holds for the second too."""
    choices = _choices(given, definitions) if given else {}
    return And((*conjuncts(versus), *(atom for atom, one in choices.items() if is_sample(one))))


def sampled_types(given: Formula, definitions: Mapping[str, Definition]) -> list[str]:
    """The types of the arguments of a checked condition's uniform choice."""
    choices = _choices(given, definitions).items()
    return [arg.type for atom, one in choices if is_sample(one) for arg in atom.args]


def is_sample(choice: Definition) -> bool:
    """Whether the relation is a uniform choice without a key."""
    return choice.is_choice and is_uniform(choice.statements[0]) and not choice.head.keys


def _choices(given: Formula, definitions: Mapping[str, Definition]) -> dict[Atom, Definition]:
    atoms = (part for part in conjuncts(given) if isinstance(part, Atom))
    defined = {atom: definitions[atom.relation.name] for atom in atoms if isinstance(atom.relation, Defined)}
    return {atom: definition for atom, definition in defined.items() if definition.is_choice}


def _error(clause: Clause, message: str) -> Error:
    return clause.owner.error(clause.at, message, _FORM)
