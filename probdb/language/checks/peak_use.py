"""Decides which tests are stratified by default, from how their sides use the corpus's peaks.

Studies that report many peaks report everything more often. So a test compares each study only with others
of about its number of peaks if it is about where the peaks lie, it does not ask how many there are, and its
choice picks studies.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from probdb.language.checks.evidence import is_sample
from probdb.language.clauses import (
    Aggregated,
    Applied,
    Clause,
    Compare,
    Definition,
    Holds,
    Match,
    Value,
    parts_of,
)
from probdb.language.parsing.syntax import Name, Wildcard
from probdb.logic.graphs import strong_components

_STUDY_TABLES = ("studies", "topic_loadings", "term_weights", "peaks", "reported_peaks")
_COORDINATES = ("x", "y", "z", "reported_x", "reported_y", "reported_z")
_MASKS = ("Voxel", "voxels")  # nearly every peak is in the mask, so joining it singles out no place


@dataclass(frozen=True)
class _Use:
    """What a relation does with the peaks, itself or through the relations that it reads."""

    asks_where: bool = False
    asks_how_many: bool = False
    coordinates: frozenset[int] = frozenset()  # the columns that pass on the coordinates of all peaks
    studies: frozenset[int] = frozenset()  # the columns that name a study of the corpus

    def __or__(self, other: "_Use") -> "_Use":
        return _Use(
            self.asks_where or other.asks_where,
            self.asks_how_many or other.asks_how_many,
            self.coordinates | other.coordinates,
            self.studies | other.studies,
        )


def tests_about_places(definitions: Mapping[str, Definition]) -> list[Clause]:
    """The clauses with evidence that get the default strata."""
    tests = [clause for each in definitions.values() for clause in each.clauses if clause.has_evidence]
    uses = _uses(definitions, [atom.relation for clause in tests for atom, _ in clause.reads()])
    return [clause for clause in tests if _is_about_places(clause, definitions, uses)]


def _is_about_places(clause: Clause, definitions: Mapping[str, Definition], uses: dict[str, _Use]) -> bool:
    atoms = [part for part in parts_of(clause.given) if isinstance(part, Match)] if clause.given else []
    choices = [atom for atom in atoms if not atom.table and is_sample(definitions[atom.relation])]
    if not choices or len(choices[0].args) != 1:
        return False
    choice, literals = choices[0], [literal for literal, _ in clause.literals]
    in_sides = [
        each for each in literals if not (isinstance(each, Match) and each.relation == choice.relation)
    ]
    sides = _clause_use(clause, in_sides, uses)
    picks_studies = not _study_variables(literals, uses).isdisjoint(_variables(choice.args))
    return picks_studies and (sides.asks_where or bool(sides.coordinates)) and not sides.asks_how_many


def _uses(definitions: Mapping[str, Definition], roots: Iterable[str]) -> dict[str, _Use]:
    def reads(name: str) -> list[str]:
        return [atom.relation for clause in definitions[name].clauses for atom, _ in clause.reads()]

    uses: dict[str, _Use] = {}
    for component in strong_components(dict.fromkeys(roots), reads):
        uses.update(dict.fromkeys(component, _Use()))
        is_recursive = any(read in component for read in reads(component[0]))
        while True:
            before = [uses[name] for name in component]
            for name in component:
                for clause in definitions[name].clauses:
                    uses[name] |= _clause_use(clause, [literal for literal, _ in clause.literals], uses)
            if not is_recursive or before == [uses[name] for name in component]:
                break
    return uses


def _atom_use(atom: Match, uses: Mapping[str, _Use]) -> _Use:
    if atom.table is None:
        return uses[atom.relation]
    if atom.table.name not in _STUDY_TABLES:
        return _Use()
    columns = atom.table.columns
    return _Use(
        coordinates=frozenset(at for at, column in enumerate(columns) if column in _COORDINATES),
        studies=frozenset([columns.index("study")]),
    )


def _clause_use(clause: Clause, literals: list[Match | Compare | Holds], uses: Mapping[str, _Use]) -> _Use:
    atoms = [(atom, _atom_use(atom, uses)) for atom in literals if isinstance(atom, Match)]
    outputs = [*clause.head, *filter(None, [clause.weight])]
    counts = [
        value for value in _parts(outputs) if isinstance(value, Aggregated) and value.function == "count"
    ]
    # A coordinate singles out a place as soon as it is compared, joined or computed with.
    read = Counter(_variables(value for each in literals for value in _values(each)))
    read.update(_variables(value for value in outputs if not isinstance(value, Name)))
    read.subtract(_variables(counts))

    asks_where = any(use.asks_where for _, use in atoms)
    asks_how_many = any(use.asks_how_many for _, use in atoms)
    passed_on: set[str] = set()
    for atom, use in atoms:
        coordinates = [arg for at, arg in enumerate(atom.args) if at in use.coordinates]
        is_free = (
            isinstance(arg, Wildcard) or (isinstance(arg, Name) and read[arg.name] <= 1)
            for arg in coordinates
        )
        if not all(is_free):
            asks_where = True
        elif coordinates:
            names = set(_variables(coordinates))
            in_head = names.intersection(value.name for value in clause.head if isinstance(value, Name))
            if not clause.aggregates:
                passed_on |= in_head
            elif in_head:
                asks_where = True
            else:
                asks_how_many |= any(_counts_peaks(value, names) for value in _parts(outputs))

    def places(names: set[str]) -> frozenset[int]:
        return frozenset(
            at for at, arg in enumerate(clause.head) if isinstance(arg, Name) and arg.name in names
        )

    return _Use(asks_where, asks_how_many, places(passed_on), places(_study_variables(literals, uses)))


def _counts_peaks(value: Value, coordinates: set[str]) -> bool:
    if not isinstance(value, Aggregated):
        return False
    counted = set(_variables(value.args))
    return value.function in ("count", "sum") and (not counted or bool(counted & coordinates))


def _study_variables(literals: list[Match | Compare | Holds], uses: Mapping[str, _Use]) -> set[str]:
    atoms = (atom for atom in literals if isinstance(atom, Match))
    args = (arg for atom in atoms for at, arg in enumerate(atom.args) if at in _atom_use(atom, uses).studies)
    names = {arg.name for arg in args if isinstance(arg, Name)}
    for literal in literals:
        match literal:
            case Compare("==", Name(one), Name(other)) if one in names or other in names:
                names |= {one, other}
    return names


def _values(literal: Match | Compare | Holds) -> tuple[Value, ...]:
    if isinstance(literal, Match):
        return () if literal.relation in _MASKS else literal.args
    return (literal.left, literal.right) if isinstance(literal, Compare) else (literal.value,)


def _parts(values: Iterable[Value]) -> Iterator[Value]:
    for value in values:
        yield value
        if isinstance(value, Applied | Aggregated):
            yield from _parts(value.args)


def _variables(values: Iterable[Value]) -> Iterator[str]:
    return (part.name for part in _parts(values) if isinstance(part, Name))
