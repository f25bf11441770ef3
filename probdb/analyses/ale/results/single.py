"""The result of one group of experiments. Maps and tables are computed when they are first needed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from probdb.analyses.ale.inputs.groups import Group
from probdb.analyses.ale.methods import robustness
from probdb.analyses.ale.methods.estimation import Estimate
from probdb.analyses.ale.results.analysis import Analysis, NamedMaps
from probdb.analyses.ale.results.tables import (
    Table,
    cluster_table,
    contribution_table,
    experiment_table,
    peak_table,
)
from probdb.arrays.types import Floats, Ints
from probdb.stats.correction import Finding, Maxima, Method, critical_value
from probdb.stats.evidence_maps import GRADES, evidence_maps, log10_p_to_z
from probdb.voxels.clusters import Cluster, numbered
from probdb.voxels.geometry.mask import Mask


@dataclass(frozen=True, eq=False, repr=False)
class AleResult(Analysis):
    """Where the experiments of one group converge."""

    group: Group
    fit: Estimate
    finding: Finding
    retained: Floats | None = None
    fail_safe: Ints | None = None
    stability: robustness.Stability | None = None

    @cached_property
    def clusters(self) -> list[Cluster]:
        return self.finding.clusters

    @cached_property
    def maps(self) -> NamedMaps:
        fit, clusters = self.fit, numbered(self.clusters, self.mask)
        log10_null, ale = fit.log_null / np.log(10), fit.ale
        by_bin = {"z": np.maximum(log10_p_to_z(log10_null), 0), **evidence_maps(log10_null)}
        return {
            "ale": ale,
            "p": (10**log10_null)[fit.bins],
            "log10_p": fit.log10_p,
            "clusters": clusters,
            "ale_thresholded": np.where(clusters > 0, ale, 0),
            **{name: values[fit.bins] for name, values in by_bin.items()},
            **({"stability": self.stability.shares} if self.stability else {}),
        }

    def _tables(self) -> dict[str, Table]:
        clusters, maps = self.clusters, self.maps
        at_peak = {name: maps[name] for name in ("ale", "z", "p", "log10_p", "log10_bfb", "posterior_bound")}
        at_peak = {"z_score" if name == "z" else name: values for name, values in at_peak.items()}
        at_peak["decibans"] = 10 * maps["log10_bfb"]
        words = [f"at most {grade}" if level else grade for level, grade in enumerate(GRADES)]
        at_peak["grade"] = np.array(words, object)[maps["bfb_grade"]]
        if self.stability:
            at_peak["stability"] = self.stability.shares

        parts = robustness.contributions(self.fit, clusters)
        own: Table = {
            "corrected_p": self.finding.corrected_p,
            "experiments": (parts.foci > 0).sum(axis=1).tolist(),
            "largest_share": parts.share.max(axis=1).tolist(),
        }
        if self.retained is not None:
            own["leave_one_out"] = (self.retained > 0).mean(axis=1).tolist()
        if self.fail_safe is not None:
            low, *_, high = ordered = np.sort(self.fail_safe, axis=0).tolist()
            own |= {"fail_safe_n": ordered[len(ordered) // 2], "fail_safe_low": low, "fail_safe_high": high}
        return {
            "clusters": cluster_table(clusters, self.mask, self.anatomy, own, at_peak),
            "peaks": peak_table(clusters, self.mask, self.anatomy, at_peak),
            "contributions": contribution_table(self.group.experiments, parts, self.retained),
            "experiments": experiment_table(self.group, self.mask.grid),
        }

    def _facts(self) -> dict[str, Any]:
        group, fit = self.group, self.fit
        surviving, one = self.maps["clusters"] > 0, group.experiments[0]

        def forming_ale(threshold: int | None) -> float | None:
            if threshold is None or fit.test or not fit.method.by_cluster:
                return None
            return float(
                threshold if one.radius else one.statistic(np.array((threshold - 0.5) * one.width(self.mask)))
            )

        return {
            "analysis": "ale",
            "name": group.name,
            "experiments": len(group.experiments),
            "foci": sum(len(experiment.foci) for experiment in group.experiments),
            "subjects": group.subjects,
            "talairach_foci": group.talairach_foci,
            "brett_foci": group.brett_foci,
            "min_cluster_mm3": min_cluster_mm3(fit.maxima, fit.method, self.mask),
            "cluster_forming_ale": forming_ale(fit.threshold),
            "permuted_forming_ale": forming_ale(fit.permuted_threshold),
            "min_surviving_ale": float(fit.ale[surviving].min()) if surviving.any() else None,
            "max_ale": float(fit.ale.max()),
            "min_log10_p": float(fit.log10_p.min()),
            "fail_safe_draws": None if self.fail_safe is None else len(self.fail_safe),
            "subsample_size": self.stability and self.stability.size,
            "subsamples": self.stability and self.stability.subsamples,
            "files": list(group.files),
            "notes": list(group.notes),
        }


def min_cluster_mm3(maxima: Maxima | None, method: Method, mask: Mask) -> float | None:
    if maxima is None or method.correction != "cluster-size":
        return None
    return critical_value(maxima.size, method) * mask.voxel_mm3
