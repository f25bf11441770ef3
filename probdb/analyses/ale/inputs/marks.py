"""What a source's own marks mean for an ALE: what is left out, and what counts as one experiment."""

from dataclasses import replace

import pyarrow.compute as pc

from probdb.analyses.ale.inputs.sources import only
from probdb.data_loaders.corpus import INCLUDED, Corpus, distinct_names, renamed, without_repeats
from probdb.data_loaders.wording import counted, some
from probdb.errors import Error


def without_excluded(corpus: Corpus) -> Corpus:
    """The corpus less the experiments marked as not included, and the foci that are no activations."""
    studies, peaks, left_out = corpus.studies, corpus.peaks, []
    marked = {
        row["study"]
        for row in _rows(corpus, "Annotation")
        if row["key"] in INCLUDED and row["value"].lower() == "false"
    }
    if excluded := [name for name in studies["study"].to_pylist() if name in marked]:
        kept = only(corpus, set(studies["study"].to_pylist()) - marked)
        studies, peaks = kept.studies, kept.peaks
        listed = some([repr(name) for name in excluded], 3)
        left_out.append(f"{counted(len(excluded), 'experiment')} that the source does not include ({listed})")
    if "flag" in peaks.column_names:
        flags = pc.value_counts(peaks["flag"].drop_null()).to_pylist()
        left_out += [f"{counted(one['counts'], 'point')} marked as a {one['values']}" for one in flags]
        peaks = peaks.filter(peaks["flag"].is_null())
    if not left_out:
        return corpus
    if not len(peaks):
        message = f"no focus is left without {' and '.join(left_out)}"
        raise Error(message, hint="--include-all analyses them too.")
    warning = f"Left out: {'; '.join(left_out)}. --include-all analyses them too."
    return replace(corpus, studies=studies, peaks=peaks, warnings=(*corpus.warnings, warning))


def rejoined(corpus: Corpus) -> Corpus:
    """The corpus with the parts of an experiment that was split by its tags as one: they share subjects."""
    whole_of = {row["study"]: row["experiment"] for row in _rows(corpus, "SplitFrom")}
    if not whole_of:
        return corpus
    names, groups = (corpus.studies[column].to_pylist() for column in ("study", "subject_group"))
    keys = [
        (whole_of.get(name, name), group, name in whole_of) for name, group in zip(names, groups, strict=True)
    ]
    wholes = dict.fromkeys(keys)
    name_of = dict(zip(wholes, distinct_names(key[0] for key in wholes), strict=True))
    corpus = renamed(corpus, [name_of[key] for key in keys])
    notes = corpus.notes
    if len(wholes) < len(keys):
        notes += (f"With the parts of split experiments joined again, there are {len(wholes):,}.",)
    relations = {name: rows for name, rows in corpus.relations.items() if name != "SplitFrom"}
    return replace(corpus, studies=without_repeats(corpus.studies, "study"), relations=relations, notes=notes)


def _rows(corpus: Corpus, relation: str) -> list[dict[str, str]]:
    return corpus.relations[relation].to_pylist() if relation in corpus.relations else []
