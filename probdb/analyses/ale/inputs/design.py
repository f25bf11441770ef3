"""The groups that a column makes of the experiments, and the numbers of a covariate."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from probdb.analyses.ale.inputs import codes
from probdb.analyses.ale.inputs.groups import Group, TooFewExperiments, size_warnings
from probdb.analyses.ale.inputs.sources import only
from probdb.analyses.ale.methods.covariate import varies
from probdb.arrays.types import Floats
from probdb.data_loaders.corpus import Corpus
from probdb.data_loaders.sheets.numerals import coordinate
from probdb.data_loaders.wording import counted, some
from probdb.errors import Error, LimitError
from probdb.voxels.weighted.activation import Experiment

MAX_GROUPS = 20
_LEAST_FOR_A_COVARIATE = 8  # fewer have hardly enough orders for a p-value of 0.001
_NAMED = 30

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Split:
    """`rests` has, by a group's name, what it is compared with. Of two groups, only the first is compared."""

    column: str
    groups: list[Group]
    rests: dict[str, Group]
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Covariate:
    column: str
    experiments: list[Experiment]
    values: Floats
    warnings: list[str]


def splits(corpus: Corpus, names: Names, grouped: Callable[[Corpus, str], Group]) -> list[Split]:
    coded = codes.codes_by_study(corpus)
    return [_split(corpus, coded, column, grouped) for column in _columns(names, coded.values(), "--by")]


def covariates(group: Group, names: Names) -> list[Covariate]:
    return [_covariate(group, column) for column in _columns(names, group.codes, "--covariate")]


def _columns(names: Names, coded: Collection[codes.Codes], option: str) -> list[str]:
    """Each column once, however often and in whichever case it is named."""
    listed = [names] if isinstance(names, str) and names else names or ()
    return list(dict.fromkeys(codes.find_column(name, coded, option) for name in listed))


def _split(
    corpus: Corpus, coded: dict[str, codes.Codes], column: str, grouped: Callable[[Corpus, str], Group]
) -> Split:
    levels = sorted(codes.joined(coded.values())[column], key=lambda value: (isinstance(value, str), value))
    if len(levels) > MAX_GROUPS:
        raise LimitError(
            f"the column {column!r} has {len(levels):,} values, and --by makes at most {MAX_GROUPS} groups",
            hint="For a quantity such as age, use --covariate.",
        )
    members = {codes.as_text(v): frozenset(s for s in coded if v in coded[s].get(column, ())) for v in levels}
    valued = frozenset[str]().union(*members.values())
    warnings = _left_out(
        [study for study in coded if study not in valued], f"the groups by {column!r}", "no value"
    )

    def group(studies: frozenset[str], name: str) -> Group | None:
        try:
            made = grouped(replace(only(corpus, studies), notes=(), warnings=()), name)
        except TooFewExperiments:
            return None
        return replace(made, warnings=tuple(size_warnings(made.experiments)))

    groups = {studies: made for value, studies in members.items() if (made := group(studies, value))}
    if lone := [repr(value) for value, studies in members.items() if studies not in groups]:
        warnings.append(
            f"With one experiment, these values of {column!r} count only in the rest: {some(lone, _NAMED)}."
        )
    rests: dict[str, Group] = {}
    for studies, own in groups.items():
        rest = groups.get(valued - studies) or group(valued - studies, f"not {own.name}")
        if rest and rests.get(rest.name) is not own:
            rests[own.name] = rest
    if not rests:
        raise Error(
            f"the column {column!r} makes no two groups of at least 2 experiments",
            hint=f"Its values are {some([f'{value!r} ({len(own)})' for value, own in members.items()], 10)}.",
        )
    return Split(column, list(groups.values()), rests, warnings)


def _covariate(group: Group, column: str) -> Covariate:
    cells = [
        (v, one) for one, own in zip(group.experiments, group.codes, strict=True) for v in own.get(column, ())
    ]
    if texts := [(value, one.name) for value, one in cells if isinstance(value, str)]:
        text, owner = min(texts, key=lambda pair: coordinate(pair[0]) is not None)
        raise Error(
            f"--covariate needs numbers, and the column {column!r} has {text!r} for {owner!r}",
            hint="Write one number or nothing in each cell. For a column of codes, use --by.",
        )
    numbers = dict(zip(group.experiments, codes.numbers(group.codes, column), strict=True))
    experiments = [one for one, value in numbers.items() if value is not None]
    values = np.array([numbers[one] for one in experiments])
    if len(experiments) < _LEAST_FOR_A_COVARIATE:
        raise Error(
            f"only {len(experiments)} experiments have a number in {column!r}, and a covariate needs "
            f"{_LEAST_FOR_A_COVARIATE}"
        )
    if not varies(experiments, values):
        raise Error(f"{column!r} is the same for all experiments, or follows from their numbers of foci")
    missing = [one.name for one, value in numbers.items() if value is None]
    warnings = _left_out(missing, f"the covariate {column!r}", "no single value")
    warnings += [f"Covariate {column!r}: {warning}" for warning in size_warnings(experiments)]
    return Covariate(column, experiments, values, warnings)


def _left_out(names: list[str], analysis: str, lack: str) -> list[str]:
    listed = f"{counted(len(names), 'experiment')}, {some(list(map(repr, names)), _NAMED)}"
    return [f"Left out of {analysis} for having {lack}: {listed}."] if names else []
