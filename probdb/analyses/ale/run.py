"""The analyses of one run, from groups that have been read and checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from probdb.analyses.ale.explanations import decoded, explained
from probdb.analyses.ale.inputs.design import Covariate, Split
from probdb.analyses.ale.inputs.groups import Group, in_both
from probdb.analyses.ale.methods import robustness
from probdb.analyses.ale.methods.contrast import contrast, foci_warnings, resolution_warnings, subsample_size
from probdb.analyses.ale.methods.covariate import dependence
from probdb.analyses.ale.methods.estimation import correct, estimate
from probdb.analyses.ale.methods.literature import Literature
from probdb.analyses.ale.methods.ranking import check_memory
from probdb.analyses.ale.options import SUBSAMPLES, Options
from probdb.analyses.ale.results.analysis import Analysis
from probdb.analyses.ale.results.comparisons import ConjunctionResult, ContrastResult, CovariateResult
from probdb.analyses.ale.results.folder import folder_names
from probdb.analyses.ale.results.single import AleResult
from probdb.errors import Error
from probdb.render.anatomy import Anatomy
from probdb.stats.correction import Method
from probdb.voxels.geometry.mask import Mask

Kind = TypeVar("Kind", bound=Analysis)


@dataclass(frozen=True, eq=False)
class Run:
    options: Options
    mask: Mask
    anatomy: Anatomy | None
    literature: Literature | None
    decoder: Any
    _settings: dict[Method, dict[str, Any]] = field(default_factory=dict)

    def checked(self, groups: list[Group], splits: list[Split], covariates: list[Covariate]) -> list[str]:
        """Refuse what can't be done, and return all warnings, so that both are known before the work."""
        options, method = self.options, self.options.contrast_method
        if options.permutes_experiments:
            check_memory(sum(len(group.experiments) for group in groups), self.mask, method)
        named = [*groups, *(group for split in splits for group in split.groups)]
        pairs = [
            (own, split.rests[own.name])
            for split in splits
            for own in split.groups
            if own.name in split.rests
        ]
        pairs += [(groups[0], groups[1])] if options.two_groups else []
        sampled = named * options.stability + [group for pair in pairs for group in pair] * options.balanced
        for group in sampled:
            if (options.subsample_size or 0) > len(group.experiments):
                raise Error(
                    f"a subsample of {options.subsample_size} can't be drawn from the "
                    f"{len(group.experiments)} experiments{f' of {group.name!r}' if group.name else ''}",
                    hint="Lower --subsample-size, or leave it out.",
                )
        warnings = [
            f"Group {own.name!r}: {text}" if own.name else text for own in named for text in own.warnings
        ]
        warnings += [text for split in splits for text in split.warnings]
        warnings += [text for covariate in covariates for text in covariate.warnings]
        for first, second in pairs:
            warnings += [
                f"{first.name!r} against {second.name!r}: {text}" for text in self._doubts(first, second)
            ]
        return warnings

    def whole(self, group: Group, splits: list[Split], covariates: list[Covariate]) -> Analysis:
        """The main effect, with the groups and covariates as its parts."""
        main, parts = self._main_effect(group), dict[str, Analysis]()
        folders = folder_names(
            [split.column for split in splits] + [covariate.column for covariate in covariates]
        )
        for folder, split in zip(folders, splits, strict=False):
            parts |= self._by(split, folder)
        for folder, covariate in zip(folders[len(splits) :], covariates, strict=True):
            method = self.options.contrast_method
            found = dependence(covariate.experiments, covariate.values, self.mask, method)
            parts[folder] = self._decoded(
                CovariateResult(*self._common(method), covariate, found, warnings=covariate.warnings)
            )
        return replace(main, parts={path: replace(part, is_brief=True) for path, part in parts.items()})

    def two_groups(self, *groups: Group) -> Analysis:
        first, second = (
            self._main_effect(group, studies=program, versus_studies=None)
            for group, program in zip(
                groups, (self.options.studies, self.options.versus_studies), strict=True
            )
        )
        return replace(
            self._contrast(first, second, ("first", "second")), parts={"first": first, "second": second}
        )

    def _by(self, split: Split, folder: str) -> dict[str, Analysis]:
        mains = {group: self._main_effect(group, by=split.column) for group in split.groups}
        parts: dict[str, Analysis] = {}
        for name, (group, main) in zip(
            folder_names([group.name for group in mains]), mains.items(), strict=True
        ):
            parts[f"{folder}/{name}"] = main
            if rest := split.rests.get(group.name):
                other = mains.get(rest) or self._plain(rest, by=split.column)
                parts[f"{folder}/{name}/versus_rest"] = self._contrast(
                    main, other, ("group", "rest"), by=split.column
                )
        if len(mains) > 1:
            common = self._common(self.options.method, by=split.column)
            parts[folder] = self._decoded(ConjunctionResult(*common, list(mains.values())))
        return parts

    def _plain(self, group: Group, **settings: Any) -> AleResult:
        method = self.options.method
        fit = estimate(group.experiments, self.mask, method, self.literature)
        common = self._common(method, **settings, **({"permutations": None} if fit.maxima is None else {}))
        return AleResult(*common, group, fit, correct(fit), warnings=group.warnings)

    def _main_effect(self, group: Group, **settings: Any) -> AleResult:
        options, result = self.options, self._plain(group, **settings)
        fit, clusters = result.fit, result.clusters
        if options.leave_one_out:
            result = replace(result, retained=robustness.leave_one_out(fit, clusters))
        if options.fail_safe:
            result = replace(result, fail_safe=robustness.fail_safe_n(fit, clusters, options.fail_safe))
        if options.stability:
            size = options.subsample_size or subsample_size(len(group.experiments))
            result = replace(
                result, stability=robustness.stability(fit, size, options.subsamples or SUBSAMPLES)
            )
        if options.annotations or options.by or options.covariate:
            reports = robustness.foci_inside(group.experiments, clusters, self.mask) > 0
            table = explained(group.experiments, group.codes, reports, options.contrast_method)
            counted = {**result.settings, "explanation_permutations": options.contrast_method.permutations}
            result = replace(result, settings=counted, explanations={"explanations": table})
        return self._decoded(result)

    def _contrast(
        self, first: AleResult, second: AleResult, sides: Sequence[str], **settings: Any
    ) -> ContrastResult:
        options, method, groups = self.options, self.options.contrast_method, (first.group, second.group)
        smaller = min(len(group.experiments) for group in groups)
        size = options.subsample_size or subsample_size(smaller) if options.balanced else None
        difference = contrast(
            first.group.experiments, second.group.experiments, self.mask, method, size, options.strata
        )
        common = self._common(
            method, within_main_effects=options.within_main_effects, strata=options.strata, **settings
        )
        return self._decoded(
            ContrastResult(*common, first, second, sides, difference, warnings=self._doubts(*groups))
        )

    def _doubts(self, first: Group, second: Group) -> list[str]:
        sizes = len(first.experiments), len(second.experiments)
        return [
            *in_both(first, second),
            *resolution_warnings(*sizes, self.mask.size, self.options.contrast_method),
            *foci_warnings(first.experiments, second.experiments, self.options.strata),
        ]

    def _decoded(self, result: Kind) -> Kind:
        if self.decoder is None:
            return result
        table = decoded(self.decoder, result.clusters, self.mask)
        return replace(result, explanations={**result.explanations, "decoding": table})

    def _common(self, method: Method, **own: Any) -> tuple[Mask, Anatomy | None, dict[str, Any]]:
        if method not in self._settings:
            self._settings[method] = {
                **self.options.settings(method),
                "null": "literature" if self.literature else "uniform",
                "literature": self.literature and self.literature.description,
                "mask_voxels": self.mask.size,
                "voxel_mm": list(self.mask.grid.step),
                "atlas": self.anatomy and self.anatomy.atlas,
            }
        return self.mask, self.anatomy, {**self._settings[method], **own}
