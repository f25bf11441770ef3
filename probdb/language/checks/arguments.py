"""An atom has the right number of arguments, or names columns that its relation has."""

from collections.abc import Sequence

from probdb.errors import did_you_mean
from probdb.language.checks.heads import counted
from probdb.language.clauses import Definition
from probdb.language.columns import clear_names, column_names
from probdb.language.definitions import columns_of
from probdb.language.parsing.syntax import Call, Node, Wildcard
from probdb.language.schema import Table


def by_position(owner: Definition, call: Call, relation: Definition | Table) -> Sequence[Node]:
    """One argument per column. Those before the first named one go by position."""
    if call.keys:
        raise owner.error(call.at, "';' stands only in the head of a choice", "In a body, use commas.")
    arity = len(relation.columns if isinstance(relation, Table) else relation.head.args)
    if call.labels.count(None) > arity if call.labels else len(call.args) != arity:
        hint = f"It is {call.name}({', '.join(_shown(relation))}). Write _ for a column that you don't need."
        raise owner.error(call.at, f"{call.name} takes {counted(arity)}, not {len(call.args)}", hint)
    if not call.labels:
        return call.args
    names = _names(relation)
    args: dict[int, Node] = {}
    for position, (label, arg) in enumerate(zip(call.labels, call.args, strict=True)):
        if label is None:
            if position and call.labels[position - 1]:
                raise owner.error(arg.at, "this argument follows a named one", "Name its column too.")
            args[position] = arg
        elif label.name not in names:
            known = [name for name in names if name]
            listed = f"It has {', '.join(known)}." if known else "Give its arguments by position."
            hint = did_you_mean(label.name, known) or listed
            raise owner.error(label.at, f"{call.name} has no column named {label.name}", hint)
        elif args.setdefault(names.index(label.name), arg) is not arg:
            raise owner.error(label.at, f"the column {label.name} is given twice", "Keep one of the two.")
    ignored = Wildcard(call.at)
    return [args.get(position, ignored) for position in range(arity)]


def _names(relation: Definition | Table) -> tuple[str | None, ...]:
    if isinstance(relation, Table):
        return relation.columns
    if relation.table:
        return columns_of(relation.table)
    return clear_names([statement.head for statement in relation.statements])


def _shown(relation: Definition | Table) -> list[str]:
    if isinstance(relation, Definition) and not relation.table:
        return list(column_names([statement.head for statement in relation.statements], False))
    return [str(name) for name in _names(relation)]
