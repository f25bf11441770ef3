"""The tables of edges, as both the SQL that reads them and the load that writes them know them."""

from dataclasses import dataclass

# As bytes, the studies have one order under every collation.
NUMBERED_STUDIES = (
    "SELECT t0.study, row_number() OVER (ORDER BY encode(t0.study)) AS number FROM studies AS t0"
)


@dataclass(frozen=True)
class Edges:
    """The table of the places at which each study's spheres of one radius start and stop."""

    radius: float
    closed: bool

    @property
    def name(self) -> str:
        return f"edges {'up to' if self.closed else 'within'} {repr(self.radius).removesuffix('.0')} mm"

    @property
    def tables(self) -> tuple[str, ...]:
        """All that a map reads besides its terms."""
        return self.name, "studies", "voxels"
