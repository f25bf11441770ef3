"""The bodies of the requests. A field that is left out has the default of the Python call."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from probdb.server.messages import Body, Checked, Query, WithTables

Point = Annotated[list[float], Field(min_length=3, max_length=3, description="x, y and z in MNI mm.")]
FileId = Annotated[str, Field(description="An id from POST /api/files.")]
Correction = Literal["cluster-size", "cluster-mass", "voxel", "fdr"]


class Word(Body):
    name: str | int | None = Field(
        None, description="A term, or a topic's name or number.", examples=["pain"]
    )
    concept: str | None = None
    source: str | None = Field(None, description="One vocabulary, topic model or ontology.")
    threshold: float | None = Field(None, description="The least weight with which a study counts.")


class Place(Body):
    at: Point | None = None
    region: str | None = Field(None, description="A region or a network.")
    atlas: str | None = Field(None, description="The region's atlas, or the network's scheme.")


class Subject(Word, Place):
    """One of name, concept, at and region."""


class _Correcting(Body):
    permutations: int | None = Field(None, description="Correct for the family-wise error with this many.")
    correction: Correction | None = None
    cluster_p: float | None = None
    alpha: float | None = None
    seed: int | None = None


class _Testing(_Correcting, WithTables):
    versus: str | int | Point | Subject | None = Field(None, description="The studies to compare with.")
    radius: float | None = None
    min_studies: float | None = None
    negative: bool | None = None
    strata: bool | None = None


class _Mapping(_Testing):
    prior: float | None = None
    min_cluster: float | None = Field(None, description="The least volume of a cluster, in mm³.")


class Map(Word, _Mapping):
    pass


class Coactivation(Place, _Mapping):
    pass


class Decode(Place, _Testing):
    image: FileId | None = None
    source: str | None = Field(None, description="One vocabulary or topic model.")


class Search(WithTables):
    text: str = Field(examples=["pain"])


class Studies(Query):
    """Either a subject, or a program with a row of its result."""

    program: str = ""
    row: dict[str, bool | int | float | str | None] = Field({}, description="The values of the row's keys.")
    subject: Subject | None = None


class Foci(Body):
    foci: list[FileId] = Field(min_length=1, max_length=1000)
    versus: list[FileId] = Field([], max_length=1000, description="The files of a second group.")
    annotations: FileId | None = None
    space: str | None = Field(None, description="MNI or TAL, where the files name none.")
    sheet: str | None = None
    columns: dict[str, str] | None = None


class Ale(Foci, _Correcting):
    by: str | None = Field(None, description="A column of the annotations, whose groups are compared.")
    covariate: str | None = Field(None, description="A column of numbers in the annotations.")
    kernel: Literal["gaussian", "sphere"] | None = None
    radius: float | None = None
    fwhm: float | None = None
    sample_size: int | None = None
    union: bool | None = None
    pool: bool | None = None
    include_all: bool | None = None
    leave_one_out: bool | None = None
    fail_safe: int | None = None
    stability: bool | None = None
    balanced: bool | None = None
    within_main_effects: bool | None = None


class PlaceName(Checked):
    region: str = Field("", description="Empty where no atlas names the place.")
    brodmann: str = ""


class FociRead(Checked):
    experiments: list[dict[str, Any]] = Field(description="Each one's name, subjects, foci and codes.")
    columns: list[str] = Field(description="The columns of the annotations.")
    numeric: list[str] = Field(description="Those that can be a covariate.")
    notes: list[str]


class Report(BaseModel):
    id: str
    files: list[str] = Field(description="Each is at /api/ale/{id}/{name}, and all at /api/ale/{id}/ale.zip.")
    warnings: list[str] = []
