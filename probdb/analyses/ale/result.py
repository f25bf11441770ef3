"""What `probdb.ale` returns. NamedMaps and tables are computed when they are first needed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from probdb.analyses.ale import robustness
from probdb.analyses.ale.analysis import Analysis, NamedMaps
from probdb.analyses.ale.contrast import Difference
from probdb.analyses.ale.estimation import Estimate
from probdb.analyses.ale.groups import Group
from probdb.analyses.ale.tables import (
    Table,
    cluster_table,
    contribution_table,
    experiment_table,
    peak_table,
)
from probdb.arrays.types import Floats
from probdb.stats.correction import Finding, Maxima, Method, critical_value
from probdb.stats.evidence_maps import GRADES, evidence_maps, log10_p_to_z
from probdb.voxels.clusters import Cluster, find_clusters, numbered
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.weighted.activation import ale_of, bin_width


@dataclass(frozen=True, eq=False, repr=False)
class AleResult(Analysis):
    group: Group
    fit: Estimate
    finding: Finding
    retained: Floats | None = None
    fail_safe: list[int] | None = None

    @cached_property
    def maps(self) -> NamedMaps:
        fit, clusters = self.fit, numbered(self.finding.clusters, self.mask)
        log10_null = fit.log_null / np.log(10)
        by_bin = {"z": np.maximum(log10_p_to_z(log10_null), 0), **evidence_maps(log10_null)}
        return {
            "ale": fit.ale,
            "p": 10**fit.log10_p,
            "log10_p": fit.log10_p,
            "clusters": clusters,
            "ale_thresholded": np.where(clusters > 0, fit.ale, 0),
            **{name: values[fit.bins] for name, values in by_bin.items()},
        }

    @cached_property
    def tables(self) -> dict[str, Table]:
        clusters, maps = self.finding.clusters, self.maps
        at_peak = {name: maps[name] for name in ("ale", "z", "p", "log10_p", "log10_bfb", "posterior_bound")}
        at_peak = {"z_score" if name == "z" else name: values for name, values in at_peak.items()}
        at_peak["decibans"] = 10 * maps["log10_bfb"]
        words = [f"at most {grade}" if level else grade for level, grade in enumerate(GRADES)]
        at_peak["grade"] = np.array(words, object)[maps["bfb_grade"]]

        parts = robustness.contributions(self.fit, clusters)
        own: Table = {
            "corrected_p": self.finding.corrected_p,
            "experiments": (parts.foci > 0).sum(axis=1).tolist(),
            "largest_share": parts.share.max(axis=1).tolist(),
        }
        if self.retained is not None:
            own["leave_one_out"] = (self.retained > 0).mean(axis=1).tolist()
        if self.fail_safe is not None:
            own["fail_safe_n"] = self.fail_safe
        return {
            "clusters": cluster_table(clusters, self.mask, self.anatomy, own, at_peak),
            "peaks": peak_table(clusters, self.mask, self.anatomy, at_peak),
            "contributions": contribution_table(self.group.experiments, parts, self.retained),
            "experiments": experiment_table(self.group.experiments, self.mask.grid),
        }

    @cached_property
    def summary(self) -> dict[str, Any]:
        group, fit = self.group, self.fit
        surviving = self.maps["clusters"] > 0

        def forming_ale(threshold: int | None) -> float | None:
            if threshold is None or not fit.method.by_cluster:
                return None
            return float(ale_of(np.array((threshold - 0.5) * bin_width(self.mask))))

        return {
            "experiments": len(group.experiments),
            "foci": sum(len(experiment.foci) for experiment in group.experiments),
            "subjects": group.subjects,
            "talairach_foci": group.talairach_foci,
            "clusters": len(self.finding.clusters),
            "min_cluster_mm3": _min_cluster_mm3(fit.maxima, fit.method, self.mask),
            "cluster_forming_ale": forming_ale(fit.threshold),
            "permuted_forming_ale": forming_ale(fit.permuted_threshold),
            "min_surviving_ale": float(fit.ale[surviving].min()) if surviving.any() else None,
            "max_ale": float(fit.ale.max()),
            "min_log10_p": float(fit.log10_p.min()),
            **self.settings,
            "files": list(group.files),
            "notes": list(group.notes),
            "warnings": list(group.warnings),
        }


@dataclass(frozen=True, eq=False, repr=False)
class ContrastResult(Analysis):
    first: AleResult
    second: AleResult
    difference: Difference
    findings: list[Finding]
    warnings: list[str]

    @property
    def groups(self) -> dict[str, Analysis]:
        return {"first": self.first, "second": self.second}

    @cached_property
    def maps(self) -> NamedMaps:
        difference, clusters = self.difference, numbered(self._clusters, self.mask)
        return {
            "ale": difference.ale,
            "p": difference.p,
            "log10_p": np.log10(difference.p),
            "z": difference.z,
            "clusters": clusters,
            "ale_thresholded": np.where(clusters > 0, difference.ale, 0),
            "conjunction": np.minimum(*(group.maps["ale_thresholded"] for group in self.groups.values())),
        }

    @cached_property
    def tables(self) -> dict[str, Table]:
        findings, mask, both = self.findings, self.mask, self.maps["conjunction"]
        each = {"ale_first": self.first.maps["ale"], "ale_second": self.second.maps["ale"]}
        at_peak = {**each, "difference": self.difference.ale, "z_score": self.maps["z"], "p": self.maps["p"]}
        directions = zip(("first > second", "second > first"), findings, strict=True)
        own: Table = {
            "direction": [direction for direction, finding in directions for _ in finding.clusters],
            "corrected_p": [p for finding in findings for p in finding.corrected_p],
        }
        shared = find_clusters(mask, both > 0, both)
        return {
            "clusters": cluster_table(self._clusters, mask, self.anatomy, own, at_peak),
            "peaks": peak_table(self._clusters, mask, self.anatomy, at_peak),
            "conjunction": cluster_table(shared, mask, self.anatomy, {}, each),
        }

    @cached_property
    def summary(self) -> dict[str, Any]:
        groups = {name: group.summary for name, group in self.groups.items()}
        totals = {
            name: [group[name] for group in groups.values()] for name in ("experiments", "foci", "subjects")
        }
        return {
            **{name: None if None in counts else sum(counts) for name, counts in totals.items()},
            "clusters": len(self._clusters),
            "conjunction_clusters": len(self.tables["conjunction"]["cluster"]),
            "min_cluster_mm3": _min_cluster_mm3(self.difference.maxima, self.difference.method, self.mask),
            **self.settings,
            "warnings": self.warnings,
            **groups,
        }

    @property
    def _clusters(self) -> list[Cluster]:
        return [cluster for finding in self.findings for cluster in finding.clusters]


def _min_cluster_mm3(maxima: Maxima | None, method: Method, mask: Mask) -> float | None:
    if maxima is None or method.correction != "cluster-size":
        return None
    return critical_value(maxima.size, method) * mask.voxel_mm3
