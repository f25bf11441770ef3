"""Descriptions of a database that need no query."""

from dataclasses import asdict

from probdb import language
from probdb.analyses.connection import source_names
from probdb.engine.schema import DatabaseSchema
from probdb.publishing.assumptions import staleness
from probdb.question import OPTIONS, PLAN_OPTIONS, option_type
from probdb.server import messages
from probdb.sql.functions import FUNCTIONS
from probdb.stats.evidence_maps import GRADES
from probdb.store import Snapshot


def catalog(snapshot: Snapshot, name: str) -> messages.Catalog:
    return messages.Catalog.model_validate(
        {
            "name": name,
            "version": snapshot.version,
            "grid": {"matrix": snapshot.grid.matrix, "shape": snapshot.grid.shape},
            "sources": source_names(snapshot),
            "tables": [asdict(table) for table in snapshot.tables.values()],
            "relations": [asdict(relation) for relation in language.prelude_relations()],
            "words": {
                "keywords": language.KEYWORDS,
                "settings": language.SETTINGS,
                "aggregates": language.AGGREGATES,
                "measures": list(language.MEASURES),
                "functions": sorted(DatabaseSchema(snapshot).function_names()),
            },
            "grades": {grade: strength for strength, grade in enumerate(GRADES)}
            | {f"{grade} for null": -strength for strength, grade in enumerate(GRADES) if strength},
            "options": [
                {
                    "name": name,
                    "type": option_type(name).__name__,
                    "default": option.default,
                    "description": option.metadata["description"],
                    "shapes_plan": name in PLAN_OPTIONS,
                }
                for name, option in OPTIONS.items()
            ],
        }
    )


def publications(snapshot: Snapshot) -> list[messages.Publication]:
    return [
        messages.Publication(
            **asdict(each), live=each.query is not None, stale=bool(staleness(snapshot, each))
        )
        for each in snapshot.published.values()
    ]


def functions() -> list[messages.Function]:
    return [messages.Function(**asdict(function)) for function in FUNCTIONS.values() if function.public]
