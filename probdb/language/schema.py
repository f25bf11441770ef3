"""What the checks need to know of a database."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

# The parameters by which the prelude knows the grid.
LATTICE = ("origin_x", "origin_y", "origin_z", "step_x", "step_y", "step_z")


@dataclass(frozen=True)
class Table:
    """`weight` names a column of probabilities; in a `choice` they are the weights of one choice.

    In every row, the three `coordinates` columns, if any, are a voxel centre.
    """

    name: str
    columns: tuple[str, ...]
    types: tuple[str, ...]
    weight: str | None = None
    choice: bool = False
    coordinates: tuple[str, ...] = ()
    nullable: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Signature:
    """The types that a call's arguments must be cast to, the type it gives, and the type to cast that to."""

    arguments: tuple[str, ...]
    gives: str
    result: str


@dataclass(frozen=True)
class Sources:
    """What `.use` can pick. `networks` holds pairs of an atlas and one of its schemes."""

    atlases: tuple[str, ...] = ()
    networks: tuple[tuple[str, ...], ...] = ()
    topics: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    anatomies: tuple[str, ...] = ()  # among the atlases; the first is the default
    ontologies: tuple[str, ...] = ()
    lattice: tuple[float, ...] = (0.0, 0.0, 0.0, 2.0, 2.0, 2.0)  # the values of LATTICE


class Schema(Protocol):
    @property
    def sources(self) -> Sources: ...

    def table(self, name: str) -> Table | None: ...

    def table_names(self) -> Iterable[str]: ...

    def has_function(self, name: str) -> bool: ...

    def function_names(self) -> Iterable[str]: ...

    def signature(self, name: str, types: Sequence[str], texts: Sequence[str | None]) -> Signature | None:
        """None if the function takes no such arguments. `texts` has those that are constant text."""
