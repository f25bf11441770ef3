"""A database in a folder or in memory."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probdb import compilation
from probdb.analyses.connection import source_names
from probdb.answering.answer import answer
from probdb.answering.statistical_tests import described_test
from probdb.api.everyday import EverydayQuestions
from probdb.engine.own_functions import own_function, require_free
from probdb.engine.session import Session
from probdb.errors import Error
from probdb.planner.target import Target
from probdb.question import Question
from probdb.render.space import Space
from probdb.results.result import Result
from probdb.store import Store

if TYPE_CHECKING:
    from probdb.analyses.images.parts import Parcellation
    from probdb.api.remote import RemoteDatabase
    from probdb.loading.report import Report
    from probdb.publishing.objects import Listing
    from probdb.user_sql.workspace import Workspace

StrPath = str | os.PathLike[str]


def connect(
    where: StrPath | None = None, *, create: bool = False, resident: bool = True
) -> "Database | RemoteDatabase":
    """Open a database: a folder, a server's URL, or None (or ":memory:") for an empty one in memory.

    With `resident`, the tables that queries read stay in memory, which pays from the second query on.
    """
    if isinstance(where, str) and where.lstrip().lower().startswith(("http://", "https://")):
        from probdb.api.remote import RemoteDatabase

        if create:
            raise Error("a database can't be created on a server")
        return RemoteDatabase(where)
    return open_local(where, create=create, resident=resident)


def open_local(where: StrPath | None, *, create: bool = False, resident: bool = True) -> "Database":
    if where is None or where == ":memory:":
        return Database(Store.memory())
    return Database(Store.open(where, create=create), resident=resident)


class Database(EverydayQuestions):
    """Each query sees the latest commit. Threads may share a database; their queries take turns."""

    def __init__(self, store: Store, *, resident: bool = False) -> None:
        self.store = store
        self._session: Session | None = Session(store.snapshot(), resident=resident)
        self._workspaces: dict[bool, Workspace] = {}
        self._lock = threading.RLock()

    def close(self) -> None:
        """End the connection, as a `with` block does. Its results stay usable."""
        with self._lock:
            while self._workspaces:
                self._workspaces.popitem()[1].close()
            if self._session:
                self._session.close()
            self._session = None
            self.store.release()

    @contextmanager
    def session(self) -> Iterator[Session]:
        """Sole use of the DuckDB instance, at the latest commit."""
        with self._lock:
            if self._session is None:
                raise Error("the database has been closed", hint="Open it again with probdb.connect.")
            self._session.follow(self.store.snapshot())
            yield self._session

    @property
    def space(self) -> Space:
        return Space.of(self.store.snapshot())

    def source_names(self) -> Mapping[str, Sequence[str]]:
        return source_names(self.store.snapshot())

    def query(self, text: str, params: Mapping[str, Any] | None = None, **options: Any) -> Result:
        """Answer a Datalog program.

        The options are those of `probdb.question.Options`, such as `relation`, `evidence` and `subsamples`.
        `file` names the program in messages.
        """
        with self.session() as session:
            return answer(session, Question.of(text, params, options))

    def explain(
        self, text: str, params: Mapping[str, Any] | None = None, *, sql: bool = False, **options: Any
    ) -> str:
        """How each probability is computed and why; or, with `sql`, a statement for any DuckDB client."""
        question = Question.of(text, params, options)
        question.require_only_a_plan("explain")
        with self.session() as session:
            program = compilation.checked_program(session, question)
            if sql:
                from probdb.publishing.live import standalone_sql

                return standalone_sql(session, program, question)
            is_kept = session.resident.has_seen if session.resident else None
            plan = compilation.planned(
                session, program, Target(without=question.rules_left_out, is_kept=is_kept)
            )
            words = compilation.explanation(plan)
            return f"{words}\n\nTest: {test}." if (test := described_test(program)) else words

    def sql(
        self, text: str, params: Mapping[str, Any] | Sequence[Any] | None = None, *, read_only: bool = False
    ) -> Result:
        """Run SQL, which may hold `FROM datalog('...')`. With `read_only`, it can only query the database."""
        with self.workspace(read_only=read_only) as workspace:
            return workspace.run(text, params)

    @contextmanager
    def workspace(self, *, read_only: bool = False) -> Iterator["Workspace"]:
        """Sole use of the DuckDB instance that runs users' SQL."""
        from probdb.user_sql.workspace import Workspace

        with self.session() as session:
            if read_only not in self._workspaces:
                self._workspaces[read_only] = Workspace(session, read_only=read_only)
            yield self._workspaces[read_only]

    def publish(
        self,
        text: str,
        name: str,
        params: Mapping[str, Any] | None = None,
        *,
        live: bool = False,
        replace: bool = False,
        description: str | None = None,
        **options: Any,
    ) -> "Listing":
        """Store a program's result; or, if `live`, its plan, with `params` as the parameters' defaults."""
        from probdb.publishing.objects import publish

        with self.session() as session:
            question = Question.of(text, params, options)
            return publish(
                self.store, session, question, name, live=live, replace_old=replace, description=description
            )

    def published(self) -> "list[Listing]":
        """The stored results and live plans, each with whether it is stale."""
        from probdb.publishing.objects import listing

        snapshot = self.store.snapshot()
        return [listing(snapshot, name) for name in sorted(snapshot.published)]

    def refresh(self, *names: str) -> "list[Listing]":
        """Publish these again from their recorded programs; by default, all that are stale."""
        from probdb.publishing.objects import refresh

        with self.session() as session:
            return list(refresh(self.store, session, names))

    def drop(self, *names: str) -> None:
        """Remove published objects, tables, atlases, ontologies, vocabularies or models: all, or none."""
        from probdb.publishing.objects import drop

        drop(self.store, names)

    def studies(self, result: Result, row: int | Mapping[str, Any] = 0) -> Result:
        """The studies behind a row, by their share of it. `row` is its rank from 0, or some of its values."""
        from probdb.analyses.everyday.behind import shares_of, studies_behind

        with self.session() as session:
            return studies_behind(result, row, partial(shares_of, session))

    def _decode_image(self, image: Any, source: str | None, min_studies: float) -> Result:
        from probdb.analyses.everyday.subjects import sources
        from probdb.analyses.images.decoding import decode_image

        with self.session() as session:
            return decode_image(session, sources(self, source), image, min_studies)

    def parcellate(
        self,
        region: str | None = None,
        *,
        mask: Any = None,
        atlas: str | None = None,
        parts: int | Iterable[int] = range(2, 7),
        seed: int = 0,
    ) -> "Parcellation":
        """Divide a region, or the voxels of a `mask`, by their coactivation, into each number of `parts`."""
        from probdb.analyses.images.parcellation import parcellate

        with self.session() as session:
            return parcellate(self, session, {"region": region, "mask": mask, "atlas": atlas}, parts, seed)

    def add_table(
        self,
        name: str,
        data: Any,
        probability: str | None = None,
        choice: str | None = None,
        *,
        columns: Sequence[str] | None = None,
    ) -> None:
        """Make a frame, Arrow data, rows or a file a relation, for this connection only."""
        from probdb.loading.table import prepare_table
        from probdb.store.names import check_name

        with self.session() as session:
            check_name(name, [other for other in session.own_tables if other != name])
            table = prepare_table(
                session.snapshot, name, data, probability=probability, choice=choice, columns=columns
            )
            session.add_table(table.info, table.rows)

    def add_function(
        self,
        name: str,
        function: Callable[..., Any],
        argument_types: Sequence[str],
        result_type: str,
        *,
        arrays: bool = False,
    ) -> None:
        """Let the rules and the SQL of this connection call a Python function.

        The types are "integer", "real", "text" and "boolean". With `arrays`, the function takes a NumPy array
        for each argument and gives one value for each row. Where it gives None, a rule drops the binding.
        """
        added = own_function(name, function, argument_types, result_type, arrays)
        with self.session() as session:
            if added.name not in session.own_functions:
                require_free(added.name, session.connection)
            session.add_function(added)

    def load_corpus(
        self,
        *sources: StrPath,
        space: str | None = None,
        append: bool = False,
        replace: bool = False,
        sheet: str | None = None,
        columns: Mapping[str, str] | None = None,
        annotations: StrPath | None = None,
    ) -> "Report":
        """Store the studies and peaks of files or folders. The options are those of `load DB corpus`."""
        from probdb.loading.corpus import load_corpus

        paths = [Path(source) for source in sources]
        return load_corpus(
            self.store,
            paths,
            space=space,
            append=append,
            replace=replace,
            sheet=sheet,
            columns=columns,
            annotations=annotations,
        )

    def load_terms(
        self,
        abstracts: StrPath | None = None,
        *,
        topics: int | None = None,
        name: str = "text",
        replace: bool = False,
        sheet: str | None = None,
    ) -> "Report":
        """Make a vocabulary, and a model of so many `topics`, from the studies' titles and abstracts."""
        from probdb.loading.terms import load_terms

        return load_terms(self.store, abstracts, topics=topics, name=name, replace=replace, sheet=sheet)

    def load_ontology(
        self, source: StrPath, *, name: str | None = None, replace: bool = False, sheet: str | None = None
    ) -> "Report":
        """Load the folder of the Cognitive Atlas, an OWL or Turtle file, or a table of links."""
        from probdb.loading.ontology import load_ontology

        return load_ontology(self.store, source, name=name, replace=replace, sheet=sheet)

    def load_atlas(
        self,
        image: Any,
        labels: StrPath | None = None,
        *,
        name: str | None = None,
        replace: bool = False,
        anatomy: bool = False,
    ) -> "Report":
        """Store the regions of an image, named by a file of labels. An `anatomy` names places in tables."""
        from probdb.loading.atlas import load_atlas

        return load_atlas(self.store, image, None if labels is None else Path(labels), name, replace, anatomy)

    def load_image(self, image: Any, name: str | None = None, *, replace: bool = False) -> "Report":
        """Store a file or a nibabel image as the relation that `add_image` describes."""
        from probdb.loading.image import load_image

        return load_image(self.store, image, name, replace)

    def load_table(
        self,
        data: Any,
        name: str | None = None,
        *,
        probability: str | None = None,
        choice: str | None = None,
        replace: bool = False,
        sheet: str | None = None,
    ) -> "Report":
        """Store a file, a frame, Arrow data or rows as a table of the database."""
        from probdb.loading.table import load_table

        return load_table(self.store, data, name, probability, choice, replace, sheet=sheet)

    def info(self) -> str:
        """What the database holds, as `probdb info` prints it."""
        from probdb.loading.overview import overview

        return overview(self.store.snapshot())
