"""Making a vocabulary and a topic model from the titles and abstracts of the stored studies."""

import os
from dataclasses import replace as with_fields
from pathlib import Path

from probdb.arrays import arrow
from probdb.data_loaders.corpus import PEAKS, STUDIES, Corpus
from probdb.data_loaders.literature.abstracts import Texts, read_texts
from probdb.data_loaders.wording import counted
from probdb.errors import Error, LimitError
from probdb.loading.features import add_features, index_topics
from probdb.loading.report import Report, finish, source_rows
from probdb.loading.unscored import record_unscored, stored_studies
from probdb.progress import progress
from probdb.publishing.upkeep import keep_live
from probdb.question import whole_number
from probdb.store import Store
from probdb.store.change import Change
from probdb.store.names import check_printable

MAX_TOPICS = 1000


def load_terms(
    store: Store,
    abstracts: str | os.PathLike[str] | None = None,
    *,
    topics: int | None = None,
    name: str = "text",
    replace: bool = False,
    sheet: str | None = None,
) -> Report:
    """`name` is the vocabulary's. The topic model's adds the number of topics to it, as in text-50."""
    check_printable(name)
    if topics is not None and whole_number("the number of topics", topics, 2) > MAX_TOPICS:
        raise LimitError(f"{topics:,} topics pass the limit of {MAX_TOPICS:,}")
    if sheet is not None and abstracts is None:
        raise Error("--sheet is for a workbook of abstracts, and none is given")
    file, model = Path(abstracts).expanduser() if abstracts else None, f"{name}-{topics}"
    if not store.snapshot().tables["studies"].rows:
        raise Error("the database has no studies", hint="Load some with `probdb load DB corpus`.")
    with progress("Finding terms and topics" if topics else "Finding terms", None), store.commit() as change:
        loaded = change.before.sources
        if not replace and (name in loaded.terms or model in loaded.topics):
            taken = f"vocabulary {name!r}" if name in loaded.terms else f"topic model {model!r}"
            raise Error(f"the {taken} is already loaded", hint="Add --replace, or choose another --name.")
        if name in loaded.topics or (topics and model in loaded.terms):
            raise Error("a vocabulary and a topic model can't share a name", hint="Choose another --name.")
        texts, lines, warnings = _texts(change, file, sheet)

        from probdb.data_loaders.literature.terms import text_features

        made = text_features(list(texts), list(texts.values()), name, model, topics)
        change.remove("vocabulary", name)
        if topics:
            change.remove("topic model", model)
        features = with_fields(
            Corpus(arrow.table(STUDIES, {}), arrow.table(PEAKS, {})),
            topics=made.topics,
            topic_loadings=made.topic_loadings,
            term_weights=made.term_weights,
        )
        counts = add_features(change, features)
        without_text = sorted(stored_studies(change) - texts.keys())
        warnings += record_unscored(change, dict.fromkeys([name, model] if topics else [name], without_text))
        change.record(
            source_rows("terms", name, [file] if file else [], {"topics": topics, "sheet": sheet}, counts)
        )
        keep_live(change)
        after = change.snapshot().sources
    index_topics(store.snapshot())
    lines.append(
        f"Vocabulary {name}: {counted(made.terms, 'term')}, each in at least {made.least_texts} texts."
    )
    lines += [f"Topic model {model}: {counted(len(made.topics), 'topic')}."] if topics else []
    picks = [f"terms = {name!r}"] if len(after.terms) > 1 else []
    picks += [f"topics = {model!r}"] if topics and len(after.topics) > 1 else []
    if picks:
        lines.append(
            f"The database has others too, so a program must pick its own, as in .use({', '.join(picks)}). "
            "`probdb drop DB NAME` removes one."
        )
    return finish(lines, counts, warnings)


def _texts(
    change: Change, file: Path | None, sheet: str | None
) -> tuple[dict[str, str], list[str], list[str]]:
    """The text of each study that has one, the lines of the report, and warnings."""
    fields = ("study", "paper", "doi", "title")
    query = f"SELECT {', '.join(fields)} {change.stored('studies')[0]} ORDER BY study"
    studies = [dict(zip(fields, row, strict=True)) for row in change.connection.execute(query).fetchall()]
    given = read_texts(file, sheet, studies) if file else Texts({}, {}, [], [])
    abstracts = {}
    if "Abstract" in change.tables and change.tables["Abstract"].kind == "corpus":
        query = f"SELECT study, text {change.stored('Abstract')[0]}"
        abstracts = dict(change.connection.execute(query).fetchall())
    abstracts |= given.abstracts
    texts = {}
    for study in studies:
        name = study["study"]
        if text := f"{given.titles.get(name) or study['title'] or ''}\n{abstracts.get(name, '')}".strip():
            texts[name] = text
    if not texts:
        hint = "Give a table with the columns study and abstract: probdb load DB terms TABLE."
        raise Error("no study of the database has a title or an abstract", hint=hint)
    with_abstract = len(abstracts.keys() & texts.keys())
    summary = (
        f"{counted(with_abstract, 'study', 'studies')} had an abstract, and "
        f"{len(texts) - with_abstract:,} had only a title."
    )
    warnings = list(given.warnings)
    if without := len(studies) - len(texts):
        warnings.append(f"No text for {counted(without, 'study', 'studies')}.")
    return texts, [*given.notes, summary], warnings
