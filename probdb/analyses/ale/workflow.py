"""`probdb.ale`: from foci to every analysis that the options ask for."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import probdb
from probdb.analyses.ale.inputs import codes, design
from probdb.analyses.ale.inputs.groups import Group, foci_by_study, group_of
from probdb.analyses.ale.inputs.marks import rejoined, without_excluded
from probdb.analyses.ale.inputs.places import anatomy_for
from probdb.analyses.ale.inputs.sources import Foci, PathLike, from_database, from_files, only
from probdb.analyses.ale.methods.literature import Literature
from probdb.analyses.ale.options import Options
from probdb.analyses.ale.results.analysis import Analysis
from probdb.analyses.ale.run import Run
from probdb.data_loaders.corpus import Corpus
from probdb.errors import Error, warn, warned_on_error
from probdb.voxels.geometry.grid import Grid, grey_matter
from probdb.voxels.geometry.mask import Mask, mask_of


def ale(foci: Foci | None = None, **options: Any) -> Analysis:
    """Activation likelihood estimation, with the options of `probdb ale`, which `Options` lists.

    `foci` and `versus` are files or folders. In their place, `studies` and `versus_studies` are the texts of
    Datalog programs that choose studies of `database`, a folder or a connection. With a second group the
    result is the contrast, whose `first` and `second` are the groups' own results. The analyses of `by` and
    `covariate` are in the result's `parts`, by the names of their folders.
    """
    chosen = Options(foci, **options)
    with ExitStack() as connections:
        database, decoder = (
            connections.enter_context(probdb.connect(where, resident=resident))
            if isinstance(where, str | os.PathLike)
            else where
            for where, resident in ((chosen.database, False), (chosen.decode, True))
        )
        return _analysed(chosen, database, decoder)


def preview(
    foci: Foci,
    annotations: PathLike | None = None,
    space: str | None = None,
    sheet: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """What `ale` would read: the experiments, their columns, those that hold numbers, and the messages."""
    corpus = rejoined(
        without_excluded(from_files(foci, space=space, sheet=sheet, columns=columns, annotations=annotations))
    )
    coded, sizes = codes.codes_by_study(corpus), corpus.studies["subjects"].to_pylist()
    subjects, names = dict(zip(coded, sizes, strict=True)), codes.columns_of(coded.values())
    return {
        "experiments": [
            {
                "experiment": name,
                "subjects": subjects[name],
                "foci": len(own),
                "codes": codes.texts(coded[name]),
            }
            for name, own in foci_by_study(corpus).items()
        ],
        "columns": names,
        "numeric": [name for name in names if set(codes.numbers(coded.values(), name)) - {None}],
        "notes": list(corpus.notes),
        "warnings": list(corpus.warnings),
    }


def _analysed(options: Options, database: Any, decoder: Any) -> Analysis:
    grid = grey_matter() if options.mask is None else Grid.from_image(options.mask)
    mask, whole = mask_of(grid), None
    if decoder is not None and not any(decoder.source_names()[kind] for kind in ("terms", "topics")):
        raise Error("the database of --decode has no terms and no topics", hint="Name one with a literature.")
    if database is not None:
        programs = [options.studies, options.versus_studies][
            : (1 + options.two_groups) * (options.foci is None)
        ]
        whole, corpora = from_database(
            database, programs, options.params, bool(options.by or options.covariate)
        )
    if options.foci is not None:
        reading = {name: getattr(options, name) for name in ("space", "sheet", "columns", "annotations")}
        pairs = (options.foci, options.versus), (options.versus, options.foci)
        corpora = [from_files(own, other, **reading) for own, other in pairs if own is not None]

    def grouped(corpus: Corpus, name: str) -> Group:
        kernel: dict[str, Any] = {
            "fwhm": options.fwhm,
            "sample_size": options.sample_size,
            "radius": options.sphere,
        }
        return group_of(corpus, grid, name=name, pool=options.pool, **kernel)

    corpora = [corpus if options.include_all else without_excluded(corpus) for corpus in corpora]
    with warned_on_error(text for corpus in corpora if options.annotations for text in corpus.warnings):
        groups = list(map(grouped, corpora, _names(options)))
        splits = design.splits(corpora[0], options.by, grouped)
        covariates = design.covariates(groups[0], options.covariate)
    literature = _literature(options, whole, corpora, groups, mask)
    anatomy = anatomy_for(grid, options.atlas, options.labels, decoder if database is None else database)
    run = Run(options, mask, anatomy, literature, decoder)
    warnings = run.checked(groups, splits, covariates)
    for warning in warnings:
        warn(warning)
    result = run.two_groups(*groups) if options.two_groups else run.whole(groups[0], splits, covariates)
    return replace(result, warnings=warnings)


def _names(options: Options) -> Sequence[str]:
    """Two groups are named after their files, unless that does not tell them apart."""
    if not options.two_groups:
        return [""]
    sources = [own if isinstance(own, list | tuple) else [own] for own in (options.foci, options.versus)]
    stems = [Path(own[0]).stem for own in sources if len(own) == 1 and isinstance(own[0], str | os.PathLike)]
    return options.names or (stems if len(set(stems) - {""}) == 2 else ["first", "second"])


def _literature(
    options: Options, whole: Corpus | None, corpora: list[Corpus], groups: list[Group], mask: Mask
) -> Literature | None:
    """What the null draws from: the experiments themselves, and the database's other studies."""
    if whole is None or options.null == "uniform" or (options.null is None and whole.unit != "article"):
        return None
    picked = [corpus.studies["study"].to_pylist() for corpus in corpora if options.foci is None]
    if any(len(own) == len(whole.studies) for own in picked) and options.null is None:
        return None
    rest = only(whole, set(whole.studies["study"].to_pylist()).difference(*picked))
    others = foci_by_study(
        rejoined(rest if options.include_all or not len(rest.peaks) else without_excluded(rest))
    )
    if not others and len(groups) == 1:
        raise Error(
            "the literature null compares studies with the rest of the database, and these are all of it",
            hint="Choose some with --studies, or give --null uniform.",
        )
    if options.fail_safe:
        raise Error(
            "the fail-safe N adds experiments of scattered foci, which the literature null does not expect",
            hint="Give --null uniform with it, or use --stability.",
        )
    own = {(one.name, one.foci.tobytes()): one.foci for group in groups for one in group.experiments}
    return Literature([*own.values(), *others.values()], mask, options.union, whole.notes[0])
