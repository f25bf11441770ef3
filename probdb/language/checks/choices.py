"""Warns of PROB rules that misuse a choice: a study that is not drawn, or a draw on one side only."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from probdb.language.clauses import (
    AllOf,
    AnyOf,
    Clause,
    Compare,
    Condition,
    Definition,
    Match,
    Some,
    atoms,
    label,
)
from probdb.language.parsing.syntax import Constant, Name, Parameter
from probdb.language.source import located
from probdb.logic.program import Kind

Names = set[str]


def choice_warnings(definitions: Mapping[str, Definition], components: Sequence[list[str]]) -> Iterator[str]:
    clauses = (
        clause for component in components for name in component for clause in definitions[name].clauses
    )
    queries = [clause for clause in clauses if clause.kind is Kind.QUERY]
    if not queries:
        return
    studies = _Studies()
    rests_on: dict[str, frozenset[str]] = {}
    for component in components:
        members = [definitions[name] for name in component]
        plain = (clause for member in members for clause in member.clauses if clause.kind is not Kind.QUERY)
        choices = _choices((atom for clause in plain for atom, _ in clause.reads()), rests_on)
        for member in members:
            rests_on[member.name] = frozenset([member.name]) if member.is_choice else choices
            studies.add(member)
    for clause in queries:
        span = clause.owner.span(clause.at)
        for name in studies.undrawn(clause):
            yield located(
                span,
                f"{label(name)} is a study that is neither in the head nor tied to a choice, so PROB is"
                f" the chance of any study at all. For a share of studies, add"
                f" & SelectedStudy({_example(name)}), and put parentheses around any |.",
            )
        if clause.given:
            for name in sorted(
                _choices(atoms(clause.body), rests_on) - _choices(atoms(clause.given), rests_on)
            ):
                yield located(
                    span,
                    f"the choice {name} stands left of // but not right of it, so the condition is not about"
                    " what it picks. Put it on the right.",
                )


def _example(name: str) -> str:
    return "s" if label(name) == "_" else label(name)


def _choices(read: Iterable[Match], rests_on: Mapping[str, frozenset[str]]) -> frozenset[str]:
    return frozenset[str]().union(
        *{rests_on.get(atom.relation, frozenset()) for atom in read if not atom.table}
    )


class _Studies:
    """The columns with studies that no choice has picked (`loose`), and those with only picks (`tied`)."""

    def __init__(self) -> None:
        self.loose: set[tuple[str, int]] = set()
        self.tied: set[tuple[str, int]] = set()

    def add(self, definition: Definition) -> None:
        found = [(clause, *self.variables(clause.sides, set())) for clause in definition.clauses]
        for index in range(len(definition.head.args)):
            column = definition.name, index
            tied = not definition.facts
            for clause, loose, picked in found:
                value = clause.head[index]
                name = value.name if isinstance(value, Name) else None
                tied &= name in picked and clause.kind is not Kind.QUERY
                if name in loose and not definition.is_choice:
                    self.loose.add(column)
            if tied or (definition.is_choice and index >= definition.head.keys):
                self.tied.add(column)

    def undrawn(self, clause: Clause) -> list[str]:
        head = {value.name for value in clause.head if isinstance(value, Name)}
        loose = self.variables(clause.sides, head)[0]
        if clause.given:
            loose |= self.variables(clause.given, head)[0]
        return sorted(loose - head, key=clause.places.__getitem__)

    def variables(self, condition: Condition, fixed: Names) -> tuple[Names, Names]:
        """Those that are a loose study in some branch, and those that are tied in every branch."""
        match condition:
            case Match(relation, args, table):
                named = [(index, arg.name) for index, arg in enumerate(args) if isinstance(arg, Name)]
                if table:
                    return {name for index, name in named if table.columns[index] == "study"}, set()
                loose = {name for index, name in named if (relation, index) in self.loose}
                return loose, {name for index, name in named if (relation, index) in self.tied}
            case Compare("==", Name(name), Constant() | Parameter()) | Compare(
                "==", Constant() | Parameter(), Name(name)
            ):
                return set(), {name}
            case Some(names, body, written):
                loose, tied = self.variables(body, fixed)
                return loose.difference(names) if written else loose, tied
            case AnyOf(parts):
                looses, tieds = zip(*(self.variables(part, fixed) for part in parts), strict=True)
                return set().union(*looses), set.intersection(*tieds)
            case AllOf(parts):
                loose, tied = set(), set()
                for part in parts:
                    more_loose, more_tied = self.variables(part, fixed)
                    loose |= more_loose
                    tied |= more_tied
                tied |= _equated(parts, tied | fixed)
                return loose - tied, tied
        return set(), set()


def _equated(parts: Iterable[Condition], names: Names) -> Names:
    """The variables that an equality in this conjunction joins to one of `names`."""
    found = set()
    for part in parts:
        match part:
            case Compare("==", Name(left), Name(right)) if left in names or right in names:
                found |= {left, right}
            case AllOf(inner):
                found |= _equated(inner, names)
    return found
