"""The statements of a relation agree with each other, and each head suits its kind of rule."""

from probdb.language.clauses import Definition
from probdb.language.parsing.syntax import Call, Name, Node, Operation, Statement
from probdb.language.words import AGGREGATES, MEASURES, function_name
from probdb.logic.program import Kind


def check_heads(definition: Definition) -> None:
    name, first, is_choice = definition.name, definition.head, definition.is_choice
    for statement in definition.statements:
        head = statement.head
        if head.labels:
            raise definition.error(head.at, "a head has no named columns", "Its variables name its columns.")
        if len(head.args) != len(first.args):
            message = f"{name} has {counted(len(head.args))} here, but {len(first.args)} {_first(definition)}"
            raise definition.error(head.at, message, "Give them the same number, or use two names.")
        if (statement.kind is Kind.CHOICE) != is_choice:
            hint = "All statements of a choice use :~:. Put the others in a relation of their own."
            raise definition.error(head.at, f"{name} mixes :~: with other statements", hint)
        if not is_choice:
            if head.keys:
                hint = "Use commas, or :~: for one choice per key."
                raise definition.error(head.at, f"{name} has a key before ';', but is no choice", hint)
        elif head.keys != first.keys:
            message = f"the key of {name} differs from its key {_first(definition)}"
            raise definition.error(head.at, message, "Put the ';' in the same place in each head.")
        elif is_uniform(statement) and len(definition.statements) > 1:
            hint = "Gather the tuples in another relation, and make this one uniform over that."
            raise definition.error(head.at, f"{name} is uniform, so it may have only one statement", hint)


def is_uniform(statement: Statement) -> bool:
    weight = statement.weight
    return statement.kind is Kind.CHOICE and isinstance(weight, Name) and weight.name == "uniform"


def counted(arguments: int) -> str:
    return f"{arguments} argument{'s' * (arguments != 1)}"


def kind_of(owner: Definition, statement: Statement, aggregates: list[Call]) -> Kind:
    measures = [arg for arg in statement.head.args if isinstance(arg, Name) and arg.name in MEASURES]
    probabilities = {measure.name for measure in measures} & {"PROB", "PROB_WITH_ZEROS"}
    at = statement.head.at
    if aggregates:
        _check_groups(owner, statement)
    if len({function_name(call.name) == "rank" for call in aggregates}) > 1:
        hint = "Compute the other aggregate in a rule of its own, and rank its rows in a later rule."
        raise owner.error(at, "a rule can't have both rank and another aggregate", hint)
    if not probabilities:
        if measures:
            raise owner.error(measures[0].at, f"{measures[0].name} needs PROB in the same head", "Add PROB.")
        if statement.given:
            raise owner.error(at, "a rule with // needs PROB in its head", "Add PROB as an argument.")
        return statement.kind
    if len(probabilities) > 1:
        raise owner.error(at, "PROB_WITH_ZEROS stands in place of PROB, not beside it", "Keep one of them.")
    if statement.kind is not Kind.PLAIN or aggregates:
        other = "an aggregate" if aggregates else statement.kind.value
        hint = f"Compute PROB in a rule of its own, and use {other} in a later rule."
        raise owner.error(at, f"a rule can't have both PROB and {other}", hint)
    if not statement.body:
        raise owner.error(at, "PROB needs a body", "Write H(x, PROB) :- ...")
    return Kind.QUERY


def aggregates_in(statement: Statement) -> list[Call]:
    """The outermost aggregates of the head and the weight."""
    return [node for value in _outputs(statement) for node in _outside(value) if isinstance(node, Call)]


def check_aggregate(owner: Definition, call: Call, in_head: bool) -> None:
    name = function_name(call.name)
    if name == "rank" and not call.args:
        hint = "Write rank(v), or rank(k; v) for a separate ranking for each k."
        raise owner.error(call.at, "the aggregate rank needs a value to rank by", hint)
    if name == "percentile" and len(call.args) != 2:
        raise owner.error(call.at, "percentile takes a value and a level", "Write percentile(v, 95).")
    if name == "corr" and len(call.args) != 2:
        raise owner.error(call.at, "the aggregate corr takes two values", "Write corr(a, b).")
    if name not in ("count", "rank", "percentile", "corr") and len(call.args) != 1:
        extremes = "The least or greatest of several values is least(a, b) or greatest(a, b)."
        hint = extremes if name in ("min", "max") else f"Write {name}(v)."
        raise owner.error(call.at, f"the aggregate {name} takes one argument", hint)
    if not in_head:
        hint = f"Give it a rule of its own, as in H(x, {name}(y)) :- R(x, y), and read that relation here."
        raise owner.error(
            call.at, f"the aggregate {name} can't stand in a body or in another aggregate", hint
        )


def _check_groups(owner: Definition, statement: Statement) -> None:
    if not statement.body:
        raise owner.error(statement.head.at, "an aggregate needs a body", "Write H(count(x)) :- R(x).")
    groups = {arg.name for arg in statement.head.args if isinstance(arg, Name)}
    for value in _outputs(statement):
        nodes = _outside(value)
        if value is statement.weight or any(isinstance(node, Call) for node in nodes):
            for node in nodes:
                if isinstance(node, Name) and node.name not in groups:
                    message = f"{node.name} is neither aggregated nor a variable of the head"
                    raise owner.error(node.at, message, f"Add it to the head, or write max({node.name}).")


def _outputs(statement: Statement) -> tuple[Node, ...]:
    weights = (statement.weight,) if statement.weight and not is_uniform(statement) else ()
    return statement.head.args + weights


def _outside(node: Node) -> list[Node]:
    """The outermost aggregates of an expression, and its leaves outside them."""
    if isinstance(node, Operation) or (isinstance(node, Call) and function_name(node.name) not in AGGREGATES):
        return [inner for arg in node.args for inner in _outside(arg)]
    return [node]


def _first(definition: Definition) -> str:
    return f"on line {definition.span(definition.head.at).line}"
