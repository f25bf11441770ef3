"""From a corpus to the experiments of an ALE."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from probdb.analyses.ale.inputs.codes import Codes, codes_by_study, joined
from probdb.analyses.ale.inputs.marks import rejoined
from probdb.analyses.ale.methods.estimation import ADVISED_EXPERIMENTS
from probdb.arrays import arrow
from probdb.arrays.types import Floats
from probdb.data_loaders.corpus import Corpus
from probdb.data_loaders.wording import counted, some
from probdb.errors import Error
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.weighted.activation import FWHM_PER_SIGMA, Experiment, all_foci, sigma_for

_MANY_OUTSIDE = 1 / 3


class TooFewExperiments(Error):
    pass


@dataclass(frozen=True, eq=False)
class Group:
    """The experiments of one ALE, with what their source and the checks had to say about them."""

    name: str
    experiments: list[Experiment]
    codes: list[Codes]
    subjects: int | None
    talairach_foci: int
    brett_foci: int
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    files: tuple[str, ...]


def group_of(
    corpus: Corpus,
    grid: Grid,
    *,
    name: str = "",
    fwhm: float | None = None,
    sample_size: int | None = None,
    radius: float | None = None,
    pool: bool = False,
) -> Group:
    """A `radius` makes the kernels spheres."""
    corpus = rejoined(corpus)
    studies = {row["study"]: row for row in corpus.studies.to_pylist()}
    foci, coded = foci_by_study(corpus), codes_by_study(corpus)
    if not (fwhm or sample_size or radius):
        _require_subjects({study: studies[study]["subjects"] for study in foci}, corpus)
    experiments = []
    for study, own in foci.items():
        subjects = studies[study]["subjects"]
        sigma = 0 if radius else fwhm / FWHM_PER_SIGMA if fwhm else sigma_for(sample_size or subjects)
        experiments.append(Experiment(study, own, sigma, subjects, radius))

    warnings = [*corpus.warnings, *_outside_the_mask(experiments, grid), *_duplicates(experiments)]
    if empty := [name for name in studies if name not in foci]:
        warnings.append(f"Left out for having no foci: {some(empty)}.")
    # An experiment of no known subject group is a group of its own.
    by_subjects = _grouped(experiments, [studies[name]["subject_group"] or (name,) for name in foci])
    warnings += _shared_subjects([members for members in by_subjects if len(members) > 1], pool)
    units = by_subjects if pool else [[experiment] for experiment in experiments]
    experiments = list(map(_pooled, units))
    if len(experiments) < 2:
        raise TooFewExperiments(
            f"ALE needs at least 2 experiments with foci, and there is {len(experiments) or 'none'}"
        )
    sizes, spaces = (
        [experiment.subjects or 0 for experiment in experiments],
        corpus.peaks["space"].to_pylist(),
    )
    return Group(
        name=name,
        experiments=experiments,
        codes=[joined(coded[member.name] for member in members) for members in units],
        subjects=sum(sizes) if all(sizes) else None,
        talairach_foci=spaces.count("TAL"),
        brett_foci=spaces.count("BRETT"),
        notes=corpus.notes,
        warnings=(*warnings, *size_warnings(experiments)),
        files=tuple(map(str, corpus.files)),
    )


def size_warnings(experiments: list[Experiment]) -> list[str]:
    if len(experiments) >= ADVISED_EXPERIMENTS:
        return []
    return [
        f"There are only {len(experiments)} experiments. Below {ADVISED_EXPERIMENTS}, power is low and "
        "one experiment can carry a cluster."
    ]


def in_both(first: Group, second: Group) -> list[str]:
    """A warning about the experiments that two groups have in common, if there are any."""
    others = set(map(_places, second.experiments))
    common = [repr(experiment.name) for experiment in first.experiments if _places(experiment) in others]
    if not common:
        return []
    return [
        f"Both groups have an experiment with the foci of {some(common, 3)}. That weakens the contrast, and "
        "overstates the conjunction."
    ]


def foci_by_study(corpus: Corpus) -> dict[str, Floats]:
    """The foci of each study that has any, in the order of the studies."""
    names = corpus.studies["study"]
    owners = arrow.to_numpy(pc.index_in(corpus.peaks["study"], value_set=names.combine_chunks()))
    ends = np.cumsum(np.bincount(owners, minlength=len(names)))
    parts = np.split(arrow.points(corpus.peaks)[np.argsort(owners, kind="stable")], ends)[:-1]
    return {name: part for name, part in zip(names.to_pylist(), parts, strict=True) if len(part)}


def _require_subjects(subjects: dict[str, int | None], corpus: Corpus) -> None:
    missing = [repr(name) for name, count in subjects.items() if count is None or count < 1]
    if not missing:
        return
    hint = "Give all one kernel with --fwhm (10 is usual) or --sample-size."
    if len(missing) == len(subjects):
        lack = "this source has none (nor have Neurosynth and NeuroQuery)"
    else:
        lack = f"it is missing for {counted(len(missing), 'experiment')}: {some(missing, 10)}"
        hint = f"Add the numbers to the source. Or: {hint.lower()}"
    raise Error(
        f"an experiment's kernel depends on its number of subjects, and {lack}",
        hint=hint,
        file=str(corpus.files[0]) if len(corpus.files) == 1 else None,
    )


def _outside_the_mask(experiments: list[Experiment], grid: Grid) -> list[str]:
    foci, owners = all_foci([experiment.foci for experiment in experiments])
    outside = np.flatnonzero(~grid.contains(foci))
    if not len(outside):
        return []
    if len(outside) == len(foci):
        raise Error("no focus lies in the mask", hint="Are the foci in mm, and is the mask in MNI space?")
    examples = [
        "({:g}, {:g}, {:g}) in {!r}".format(*foci[index].round(1), experiments[owners[index]].name)
        for index in outside[:3]
    ]
    warning = (
        f"Outside the mask: {len(outside):,} of {len(foci):,} foci, such as {'; '.join(examples)}. "
        "They count only for the voxels near them."
    )
    if len(outside) > _MANY_OUTSIDE * len(foci):
        warning += (
            " Permutations move all foci into the mask, so FWE correction may find nothing: "
            "a mask should cover all that the experiments searched, not a region of interest."
        )
    return [warning]


def _duplicates(experiments: list[Experiment]) -> list[str]:
    alike = _grouped(experiments, map(_places, experiments))
    copies = [_names(members, " = ") for members in alike if len(members) > 1]
    return [f"Experiments with the same foci, each of which counts: {some(copies, 3)}."] if copies else []


def _places(experiment: Experiment) -> Hashable:
    """The same for the same foci, in any order."""
    return frozenset(map(tuple, experiment.foci.round(1).tolist()))


def _shared_subjects(groups: list[list[Experiment]], pool: bool) -> list[str]:
    if not groups:
        return ["Nothing was pooled: no experiments share a paper and a number of subjects."] if pool else []
    if pool:
        return []
    return [
        f"{sum(map(len, groups))} experiments, such as {_names(groups[0][:2], ' and ')}, share a paper and a "
        "number of subjects with another, and count as independent. If they are of the same subjects, "
        "--pool joins them."
    ]


def _pooled(members: list[Experiment]) -> Experiment:
    name = " + ".join(member.name for member in members)
    return replace(members[0], name=name, foci=np.concatenate([member.foci for member in members]))


def _grouped(experiments: list[Experiment], keys: Iterable[Hashable]) -> list[list[Experiment]]:
    groups: dict[Hashable, list[Experiment]] = {}
    for experiment, key in zip(experiments, keys, strict=True):
        groups.setdefault(key, []).append(experiment)
    return list(groups.values())


def _names(experiments: list[Experiment], separator: str) -> str:
    return separator.join(repr(experiment.name) for experiment in experiments)
