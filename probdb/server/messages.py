"""The bodies of requests and answers, from which the OpenAPI description is made."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator
from pydantic_core import PydanticSerializationError, to_json

from probdb.question import OPTIONS, PLAN_OPTIONS


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @field_validator("params", check_fields=False)
    @classmethod
    def _portable(cls, params: object) -> object:
        try:
            to_json(params)
        except PydanticSerializationError:
            raise ValueError("a value is nested too deeply, or holds text that is not Unicode") from None
        return params


class WithTables(Body):
    tables: list[str] = Field(
        default=[],
        max_length=1000,
        description="Ids from POST /api/tables. That of an image from /api/files is the relation Image.",
        examples=[[]],
    )


def _model_of(options: Mapping[str, Any]) -> Any:
    fields: dict[str, Any] = {
        name: (option.type, Field(option.default, description=option.metadata["description"]))
        for name, option in options.items()
    }
    return create_model("Options", __base__=WithTables, **fields)


class Program(_model_of(PLAN_OPTIONS)):  # type: ignore[misc]
    program: str = Field(examples=["ans(t, PROB) :- TopicAssociation(t, s) & SelectedStudy(s)"])
    params: dict[str, Any] = Field(
        default={}, description="The value of each $name: a number, text or a Boolean.", examples=[{}]
    )
    text_params: dict[str, str] = Field(
        default={},
        description="Values as typed in a form, read as the type that the program needs.",
        examples=[{}],
    )
    file: str | None = Field(default=None, description="The program's name in messages. No file is read.")


class Query(Program, _model_of(OPTIONS)):  # type: ignore[misc]
    pass


class Explain(Program):
    sql: bool = Field(
        default=False, description="Give the statement for any DuckDB client in place of the words."
    )


class Sql(WithTables):
    sql: str = Field(examples=["SELECT year, count(*) AS studies FROM studies GROUP BY ALL ORDER BY year"])
    params: dict[str, Any] | list[Any] | None = Field(
        default=None, description="Values for $name, or for each ?."
    )
    text_params: dict[str, str] = Field(
        default={},
        description="Values as typed in a form, read as the type that the statement needs.",
        examples=[{}],
    )


class Draft(Body):
    language: Literal["datalog", "sql"] = "datalog"
    text: str = Field(description="A query, which need not be finished.")


class MacroArguments(Body):
    params: dict[str, bool | int | float | str] = {}


class FunctionArguments(Body):
    arguments: list[float | list[float | None]] = Field(examples=[[[0.05, 0.005]]])


class Fault(BaseModel):
    kind: Literal["input", "limit", "gone", "busy", "access", "server"]
    message: str
    hint: str | None = None
    file: str | None = None
    line: int | None = Field(default=None, description="Counts from 1, as does the column.")
    column: int | None = None
    source_line: str | None = None


class Failure(BaseModel):
    error: Fault
    warnings: list[str] = []


class Checked(BaseModel):
    warnings: list[str]


class Text(Checked):
    text: str


class Values(Checked):
    values: float | str | list[float | str | None] | None


class Kept(Checked):
    id: str


class KeptFile(Kept):
    name: str = Field(description="The name that messages and reports give it.")


class Parameter(BaseModel):
    name: str
    kind: str | None = Field(description="The kind of name that it stands for, such as topic, if known.")


class Parameters(Checked):
    parameters: list[Parameter]


class Progress(BaseModel):
    """All are null before the job has begun any long work, and after its end."""

    description: str | None = None
    done: float | None = None
    total: float | None = None


class _Column(BaseModel):
    name: str
    type: str


class ResultColumn(_Column):
    role: str = Field(
        description="key, coordinate, label, value, probability, count, test, grade or interval."
    )
    measure: str = Field(description="Which one it is, such as z_score, x or low; or empty.")
    of: str = Field(description="For an interval, the column that it bounds.")


class Rows(Checked):
    """Reals that JSON lacks are the texts "NaN", "Infinity" and "-Infinity"."""

    probabilistic: bool
    provenance: dict[str, Any]
    value: str | None = Field(description="The column that an image shows by default.")
    ranked_by: str | None = Field(description="The column that puts the best rows first.")
    ordered: bool = Field(description="Whether the rows are to stay in their order.")
    kind: str = Field(description="The class of the result in Python.")
    notes: list[str] = Field(description="The sentences that are shown with the rows.")
    methods: str = Field(description="For an everyday question, a paragraph for a paper.")
    columns: list[ResultColumn]
    rows: list[list[Any]]


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Status(BaseModel):
    probdb: str
    workers: int
    running: int
    waiting: int


class Column(_Column):
    description: str


class Table(BaseModel):
    name: str
    kind: str
    description: str
    rows: int
    columns: list[Column]
    probability: str | None
    choice: str | None


class Relation(BaseModel):
    name: str
    columns: list[str]
    description: str


class Function(BaseModel):
    name: str
    parameters: list[str]
    description: str
    kind: str


class Publication(BaseModel):
    name: str
    description: str
    live: bool
    stale: bool
    parameters: dict[str, str | None] = Field(description="The SQL of each one's default, if it has one.")
    provenance: dict[str, Any]
    created: str


class Grid(BaseModel):
    matrix: list[list[float]] = Field(description="The first three rows of the affine.")
    shape: list[int]


class Option(BaseModel):
    name: str
    type: Literal["str", "bool", "int", "float"]
    default: str | bool | int | float | None
    description: str
    shapes_plan: bool = Field(description="Whether /api/explain and /api/check take it too.")


class Catalog(BaseModel):
    name: str
    version: str
    grid: Grid
    sources: dict[str, list[str]] = Field(description="What .use can pick.")
    tables: list[Table]
    relations: list[Relation]
    words: dict[str, list[str]] = Field(description="The names that the language gives a meaning.")
    grades: dict[str, int] = Field(description="The strength of each grade, which is negative for the null.")
    options: list[Option] = Field(description="The options of a query.")


class Example(BaseModel):
    title: str
    language: Literal["datalog", "sql"] = "datalog"
    text: str
    params: dict[str, str] = {}
    evidence: bool = False


class Suggestions(Checked):
    examples: list[Example]
    names: dict[str, list[str]] = Field(description="The topics, terms, regions and networks.")
