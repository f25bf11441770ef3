"""`probdb.ale`: from foci to a corrected ALE, or to the contrast and conjunction of two."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from numbers import Real
from typing import Any

import probdb
from probdb.analyses.ale import robustness
from probdb.analyses.ale.contrast import contrast, correct_difference, resolution_warnings
from probdb.analyses.ale.estimation import correct, estimate
from probdb.analyses.ale.groups import Group, group_of, in_both
from probdb.analyses.ale.places import anatomy_for
from probdb.analyses.ale.result import AleResult, ContrastResult
from probdb.analyses.ale.sources import Foci, PathLike, database_name, from_database, from_files
from probdb.data_loaders.corpus import Corpus
from probdb.errors import Error, LimitError, warn
from probdb.stats.correction import Correction, Method, require_whole
from probdb.voxels.geometry.grid import Grid, nilearn_template
from probdb.voxels.geometry.images import image_name
from probdb.voxels.geometry.mask import Mask, mask_of

CONTRAST_PERMUTATIONS = 10_000
MAX_NOISE_EXPERIMENTS = 10_000
MAX_FWHM_MM = 50
MAX_SAMPLE_SIZE = 10**9
_GREY_MATTER = 0.1
_GREY_MATTER_MASK = Grid(
    Grid.default().matrix, Grid.default().shape, lambda: nilearn_template("gm") > _GREY_MATTER
)


def ale(
    foci: Foci | None = None,
    *,
    versus: Foci | None = None,
    mask: Any = None,
    correction: Correction = "cluster-size",
    alpha: float = Method.alpha,
    cluster_p: float | None = None,
    permutations: int | None = None,
    seed: int = 0,
    fwhm: float | None = None,
    sample_size: int | None = None,
    union: bool = False,
    pool: bool = False,
    include_all: bool = False,
    leave_one_out: bool = False,
    fail_safe: int | None = None,
    atlas: Any = None,
    labels: PathLike | None = None,
    space: str | None = None,
    sheet: str | None = None,
    columns: Mapping[str, str] | None = None,
    database: Any = None,
    studies: str | None = None,
    versus_studies: str | None = None,
    params: Mapping[str, Any] | None = None,
) -> AleResult | ContrastResult:
    """Activation likelihood estimation, with the options of `probdb ale`.

    `foci` and `versus` are files or folders. In their place, `studies` and `versus_studies` are the texts of
    Datalog programs that choose studies of `database`, a folder or a connection. With a second group the
    result is the contrast, whose `first` and `second` are the groups' own results.
    """
    two_groups = versus is not None or versus_studies is not None
    permutes = two_groups or correction != "fdr"
    default_permutations = CONTRAST_PERMUTATIONS if two_groups else Method.permutations
    method = Method(
        correction,
        alpha,
        Method.cluster_p if cluster_p is None else cluster_p,
        default_permutations if permutations is None else permutations,
        seed,
        union,
    )
    _check_numbers(fwhm, sample_size, fail_safe)
    lacks_first_group = two_groups and foci is None and studies is None
    no_files = foci is None or isinstance(foci, Corpus)
    conflicts = {
        "there are no foci: name files of foci, or a --database": foci is None and database is None,
        "give files of foci or a --database, not both": database is not None and (foci or versus),
        "--studies needs a --database": database is None and (studies, versus_studies) != (None, None),
        "--versus-studies needs --studies for the first group": lacks_first_group,
        "--param is for the program of --studies": params and studies is None,
        "--space, --sheet and --column are for files of foci": (space or sheet or columns) and no_files,
        "--labels needs an --atlas": labels is not None and atlas is None,
        "--fwhm and --sample-size both set the kernel: give one": fwhm and sample_size,
        f"--cluster-p has no effect on the correction {correction}": cluster_p and not method.by_cluster,
        "FDR uses no --permutations": permutations and not permutes,
        "FDR draws nothing at random, so --seed has no effect": seed and not (permutes or fail_safe),
    }
    for message, applies in conflicts.items():
        if applies:
            raise Error(message)

    grid = _GREY_MATTER_MASK if mask is None else Grid.from_image(mask)
    voxels = mask_of(grid)
    if foci is None:
        corpora = from_database(database, [studies, versus_studies][: 1 + two_groups], params)
    else:
        corpora = [
            from_files(source, space, sheet, columns) for source in (foci, versus) if source is not None
        ]
    groups = [
        group_of(corpus, grid, fwhm=fwhm, sample_size=sample_size, pool=pool, include_all=include_all)
        for corpus in corpora
    ]
    warnings = _warnings_of(groups, voxels, method)
    for warning in warnings:
        warn(warning)
    anatomy = anatomy_for(grid, atlas, labels, database)

    settings = {
        **asdict(method),
        **({} if method.by_cluster else {"cluster_p": None}),
        **({} if permutes else {"permutations": None}),
        "fwhm": fwhm,
        "sample_size": sample_size,
        "pool": pool,
        "include_all": include_all,
        "leave_one_out": leave_one_out,
        "fail_safe": fail_safe,
        "mask": None if mask is None else image_name(mask) or "an image in memory",
        "mask_voxels": voxels.size,
        "voxel_mm": list(grid.step),
        "atlas": anatomy and anatomy.atlas,
        "labels": labels and os.fspath(labels),
        "space": space,
        "sheet": sheet,
        "columns": columns and dict(columns),
        "database": database_name(database),
        "studies": studies,
        "versus_studies": versus_studies,
        "params": params and dict(params),
        "versions": {"probdb": probdb.__version__}
        | {name: version(name) for name in ("duckdb", "nilearn", "numba", "numpy")},
    }

    def analyse(group: Group) -> AleResult:
        fit = estimate(group.experiments, voxels, method)
        finding = correct(fit)
        retained = robustness.leave_one_out(fit, finding.clusters) if leave_one_out else None
        withstood = robustness.fail_safe_n(fit, finding.clusters, fail_safe) if fail_safe else None
        return AleResult(voxels, anatomy, settings, group, fit, finding, retained, withstood)

    if not two_groups:
        return analyse(groups[0])
    difference = contrast(groups[0].experiments, groups[1].experiments, voxels, method)
    first, second = map(analyse, groups)
    findings = correct_difference(difference)
    return ContrastResult(voxels, anatomy, settings, first, second, difference, findings, warnings)


def _check_numbers(fwhm: float | None, sample_size: int | None, fail_safe: int | None) -> None:
    if fwhm is not None and not (isinstance(fwhm, Real) and 0 < fwhm <= MAX_FWHM_MM):
        raise Error(f"the FWHM is {fwhm!r}, but must be above 0 and at most {MAX_FWHM_MM} mm")
    if sample_size is not None:
        require_whole("the sample size", sample_size, 1)
        if sample_size > MAX_SAMPLE_SIZE:
            raise LimitError(f"the sample size passes the limit of {MAX_SAMPLE_SIZE:,}")
    if fail_safe is not None:
        require_whole("the fail-safe N's most noise experiments", fail_safe, 1)
        if fail_safe > MAX_NOISE_EXPERIMENTS:
            raise LimitError(f"{fail_safe:,} noise experiments pass the limit of {MAX_NOISE_EXPERIMENTS:,}")


def _warnings_of(groups: list[Group], voxels: Mask, method: Method) -> list[str]:
    if len(groups) == 1:
        return list(groups[0].warnings)
    first, second = groups
    return [
        *(f"First group: {warning}" for warning in first.warnings),
        *(f"Second group: {warning}" for warning in second.warnings),
        *in_both(first, second),
        *resolution_warnings(len(first.experiments), len(second.experiments), voxels.size, method),
    ]
