"""What a worker can be asked to do. Each task gives a Result, or the fields of a JSON answer."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probdb.errors import Error, did_you_mean
from probdb.language import Untyped
from probdb.question import OPTIONS, Question
from probdb.server import files, formats, messages
from probdb.server.uploads import Table
from probdb.sql.quoting import identifier

if TYPE_CHECKING:  # only the workers import the engine
    from probdb.api.database import Database
    from probdb.results.result import Result

Fields = dict[str, Any]


def query(request: messages.Query, db: Database) -> Result:
    return db.query(request.program, _params(request), **_options(request))


def explain(request: messages.Explain, db: Database) -> Fields:
    return {"text": db.explain(request.program, _params(request), sql=request.sql, **_options(request))}


def check(request: messages.Program, db: Database) -> Fields:
    from probdb.compilation import checked_program

    with db.session() as session:
        checked_program(session, question_of(request), open_parameters=True)
    return {}


def sql(request: messages.Sql, db: Database) -> Result:
    if request.text_params and isinstance(request.params, list):
        raise Error("text_params go with named params, not with a list")
    return db.sql(request.sql, _params(request) if request.text_params else request.params, read_only=True)


def published(name: str, params: Fields, db: Database) -> Result:
    from probdb.publishing.records import published_as, recorded_test

    record = published_as(db.store.snapshot(), name)
    known = record.parameters
    for parameter in params.keys() - known.keys():
        raise Error(f"{name} has no parameter {parameter!r}", hint=did_you_mean(parameter, known))
    arguments = ", ".join(f"{identifier(parameter)} := ?" for parameter in params)
    call = identifier(name) + (f"({arguments})" if known else "")
    result = db.sql(f"FROM {call}", list(params.values()), read_only=True)
    if test := recorded_test(record):
        result.provenance = {**result.provenance, "test": test}
    return result


def function(name: str, arguments: list[Any], _db: Database) -> Fields:
    import numpy as np

    from probdb import evidence

    if name not in evidence.__all__:
        raise Error(f"there is no evidence function {name!r}", hint=did_you_mean(name, evidence.__all__))
    chosen = getattr(evidence, name)
    parameters = inspect.signature(chosen).parameters
    if len(arguments) != len(parameters):
        raise Error(f"{name}({', '.join(parameters)}) was given {len(arguments)} arguments")
    return {"values": np.asarray(chosen(*(np.array(each, float) for each in arguments))).tolist()}


def check_table(options: Fields, entry: Path, db: Database) -> Fields:
    from probdb.loading.table import prepare_table

    (table := Table(entry)).set_options(options)
    prepare_table(db.store.snapshot(), data=table.read()[0], **options)
    return {"id": entry.name}


def check_file(most_bytes: int, entry: Path, _db: Database) -> Fields:
    files.require_small(path := files.file_in(entry), most_bytes)
    return {"id": entry.name, "name": path.name}


def kept_result(entry: Path, db: Database) -> Result:
    return formats.kept(entry, db.space)


def parameters(request: messages.Draft, _db: Database) -> Fields:
    from probdb.server.parameters import parameters_in

    return {"parameters": parameters_in(request.text, request.language)}


def info(db: Database) -> Fields:
    return {"text": db.info()}


def question_of(request: messages.Program) -> Question:
    return Question.of(request.program, _params(request), _options(request))


def _options(request: messages.Program) -> Fields:
    return dict(request.model_dump(include={*OPTIONS, "file"}))


def _params(request: messages.Program | messages.Sql) -> Fields:
    typed = dict(request.params or {})
    for name in typed.keys() & request.text_params.keys():
        raise Error(f"${name} is in both params and text_params")
    return {**typed, **{name: Untyped(text) for name, text in request.text_params.items()}}
