"""The options of `probdb.ale`, and all that can be said against them before any file is read."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from numbers import Real
from typing import Any, Literal

import probdb
from probdb.analyses.ale.inputs.sources import Foci, PathLike, database_name
from probdb.analyses.ale.methods.ranking import check_resolution
from probdb.data_loaders.corpus import Corpus
from probdb.errors import Error, LimitError
from probdb.question import whole_number
from probdb.stats.correction import Correction, Method
from probdb.voxels.geometry.images import image_name

CONTRAST_PERMUTATIONS = 10_000
SUBSAMPLES = 200
RADIUS_MM = 10.0
MAX_SUBSAMPLES = 100_000
MAX_NOISE_EXPERIMENTS = 10_000
MAX_WIDTH_MM = 50
MAX_SAMPLE_SIZE = 10**9


@dataclass(frozen=True)
class Options:
    foci: Foci | None = None
    versus: Foci | None = None
    names: Sequence[str] | None = None
    annotations: PathLike | None = None
    by: str | Sequence[str] = ()
    covariate: str | Sequence[str] = ()
    decode: Any = None
    mask: Any = None
    correction: Correction = "cluster-size"
    alpha: float = Method.alpha
    cluster_p: float | None = None
    permutations: int | None = None
    seed: int = 0
    null: Literal["literature", "uniform"] | None = None
    kernel: Literal["gaussian", "sphere"] = "gaussian"
    radius: float | None = None
    fwhm: float | None = None
    sample_size: int | None = None
    union: bool = False
    pool: bool = False
    include_all: bool = False
    strata: bool = True
    balanced: bool = False
    within_main_effects: bool = False
    leave_one_out: bool = False
    fail_safe: int | None = None
    stability: bool = False
    subsample_size: int | None = None
    subsamples: int | None = None
    atlas: Any = None
    labels: PathLike | None = None
    space: str | None = None
    sheet: str | None = None
    columns: Mapping[str, str] | None = None
    database: Any = None
    studies: str | None = None
    versus_studies: str | None = None
    params: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        for name, given in (("by", self.by), ("covariate", self.covariate)):
            if not (
                given is None or (isinstance(given, Sequence) and all(isinstance(one, str) for one in given))
            ):
                raise Error(f"{name} takes the name of a column of the sheet of studies, or a list of names")
        if self.permutes_experiments:
            check_resolution(self.contrast_method)
        self.method  # noqa: B018 (which checks the levels)
        self._check_values()
        for message, applies in self._conflicts().items():
            if applies:
                raise Error(message)

    @property
    def two_groups(self) -> bool:
        return self.versus is not None or self.versus_studies is not None

    @property
    def permutes_experiments(self) -> bool:
        return bool(self.two_groups or self.by or self.covariate)

    @property
    def sphere(self) -> float | None:
        """The radius of the kernel, if it is a sphere."""
        return self.radius or RADIUS_MM if self.kernel == "sphere" else None

    @property
    def method(self) -> Method:
        """Of a group's own analysis."""
        default = CONTRAST_PERMUTATIONS if self.two_groups else Method.permutations
        cluster_p = Method.cluster_p if self.cluster_p is None else self.cluster_p
        permutations = default if self.permutations is None else self.permutations
        return Method(self.correction, self.alpha, cluster_p, permutations, self.seed, self.union)

    @property
    def contrast_method(self) -> Method:
        """Of a contrast, a covariate and the explanations, which all permute experiments."""
        return replace(self.method, permutations=self.permutations or CONTRAST_PERMUTATIONS)

    def settings(self, method: Method) -> dict[str, Any]:
        """What a summary says of the options."""
        plain = "kernel fwhm sample_size pool include_all leave_one_out fail_safe space sheet studies"
        return {
            **asdict(method),
            **({} if method.by_cluster else {"cluster_p": None}),
            **{name: getattr(self, name) for name in plain.split()},
            "versus_studies": self.versus_studies,
            "radius": self.sphere,
            "mask": None if self.mask is None else image_name(self.mask) or "an image in memory",
            "labels": self.labels and os.fspath(self.labels),
            "annotations": self.annotations and os.fspath(self.annotations),
            "columns": self.columns and dict(self.columns),
            "database": database_name(self.database),
            "decode": None if self.decode is None else database_name(self.decode) or "a connection",
            "params": self.params and dict(self.params),
            "versions": {"probdb": probdb.__version__}
            | {name: version(name) for name in ("duckdb", "nilearn", "numba", "numpy")},
        }

    def _check_values(self) -> None:
        for name, value, choices in (
            ("null", self.null or "uniform", ("literature", "uniform")),
            ("kernel", self.kernel, ("gaussian", "sphere")),
        ):
            if value not in choices:
                raise Error(f"there is no {name} {value!r}", hint=f"Choose {' or '.join(choices)}.")
        for name, width in (("the FWHM", self.fwhm), ("the radius", self.radius)):
            if width is not None and not (isinstance(width, Real) and 0 < width <= MAX_WIDTH_MM):
                raise Error(f"{name} is {width!r}, but must be above 0 and at most {MAX_WIDTH_MM} mm")
        for name, count, least, most in (
            ("the sample size", self.sample_size, 1, MAX_SAMPLE_SIZE),
            ("the fail-safe N's most noise experiments", self.fail_safe, 1, MAX_NOISE_EXPERIMENTS),
            ("the size of a subsample", self.subsample_size, 2, MAX_SAMPLE_SIZE),
            ("the number of subsamples", self.subsamples, 1, MAX_SUBSAMPLES),
        ):
            if count is not None and whole_number(name, count, least) > most:
                raise LimitError(f"{name} passes the limit of {most:,}")

    def _conflicts(self) -> dict[str, Any]:
        foci, database, programs = (
            self.foci,
            self.database,
            (self.studies, self.versus_studies) != (None, None),
        )
        is_sphere, compares = self.kernel == "sphere", self.two_groups or self.by
        has_sheet = self.annotations is not None
        permutes = self.permutes_experiments or has_sheet or self.correction != "fdr"
        reads = self.space or self.sheet or self.columns or has_sheet
        names = () if self.names is None or isinstance(self.names, str) else set(self.names) - {""}
        return {
            "there are no foci: name files of foci, or a --database": foci is None and database is None,
            "--studies needs a --database": database is None and programs,
            "--null literature needs a --database": database is None and self.null == "literature",
            "give files of foci or the studies of a --database, not both (--null literature sets the foci "
            "against its literature)": database is not None
            and (foci or self.versus)
            and (programs or foci is None or self.null != "literature"),
            "--versus-studies needs --studies for the first group": self.two_groups
            and foci is None
            and self.studies is None,
            "--param is for the program of --studies": self.params and self.studies is None,
            "--space, --sheet, --column and --annotations are for files of foci; a database takes them when "
            "it is loaded": reads and (foci is None or isinstance(foci, Corpus)),
            "--labels needs an --atlas": self.labels is not None and self.atlas is None,
            "--fwhm and --sample-size both set the kernel: give one": self.fwhm and self.sample_size,
            "a sphere has a --radius, and no --fwhm, --sample-size or --union": is_sphere
            and (self.fwhm or self.sample_size or self.union),
            "--radius is for --kernel sphere": self.radius and not is_sphere,
            "--by and --covariate are for one source of foci, without a second group": self.two_groups
            and (self.by or self.covariate),
            "--names takes two different names, for the groups of --versus": self.names is not None
            and not (self.two_groups and len(names) == len(self.names) == 2),
            "--balanced, --no-strata and --within-main-effects are for a contrast: "
            "give --versus or --by": not compares
            and (self.balanced or self.within_main_effects or not self.strata),
            "--subsample-size is for --balanced or --stability": self.subsample_size
            and not (self.balanced or self.stability),
            "--subsamples is for --stability": self.subsamples and not self.stability,
            f"--cluster-p has no effect on the correction {self.correction}": self.cluster_p
            and not self.method.by_cluster,
            "FDR uses no --permutations": self.permutations and not permutes,
            "FDR draws nothing at random, so --seed has no effect": self.seed
            and not (permutes or self.fail_safe or self.stability),
        }
