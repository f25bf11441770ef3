"""The results that set experiments against each other: contrasts, conjunctions and covariates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from probdb.analyses.ale.inputs.design import Covariate
from probdb.analyses.ale.methods.contrast import Difference
from probdb.analyses.ale.methods.covariate import Dependence
from probdb.analyses.ale.methods.ranking import Ranking
from probdb.analyses.ale.methods.robustness import contributions, mean_activation
from probdb.analyses.ale.results.analysis import Analysis, NamedMaps
from probdb.analyses.ale.results.single import AleResult, min_cluster_mm3
from probdb.analyses.ale.results.tables import Table, cluster_table, contribution_table, peak_table
from probdb.arrays.types import Flags, Floats
from probdb.stats.correction import Finding
from probdb.voxels.clusters import Cluster, find_clusters, numbered


@dataclass(frozen=True, eq=False, repr=False)
class ContrastResult(Analysis):
    """Where two groups differ, and where both converge. `first` and `second` are their own results."""

    first: AleResult
    second: AleResult
    sides: Sequence[str]  # what the names of columns call the two
    difference: Difference

    @cached_property
    def _findings(self) -> list[Finding]:
        ranking = self.difference.ranking
        if not self.settings["within_main_effects"]:
            return ranking.findings()
        pairs = zip(ranking.findings(), (self.first, self.second), strict=True)
        return [_within(finding, group.maps["clusters"] > 0, ranking) for finding, group in pairs]

    @cached_property
    def clusters(self) -> list[Cluster]:
        return [cluster for finding in self._findings for cluster in finding.clusters]

    @cached_property
    def maps(self) -> NamedMaps:
        first, second, balanced = self.first.maps, self.second.maps, self.difference.balanced
        values = first["ale"] - second["ale"] if balanced is None else balanced
        maps = _ranked_maps("ale", values, self.difference.ranking, self.clusters)
        return maps | {"conjunction": np.minimum(first["ale_thresholded"], second["ale_thresholded"])}

    def _tables(self) -> dict[str, Table]:
        mask, maps, groups = self.mask, self.maps, (self.first, self.second)
        each = {f"ale_{side}": group.maps["ale"] for side, group in zip(self.sides, groups, strict=True)}
        at_peak = {**each, "difference": maps["ale"], "z_score": maps["z"], "p": maps["p"]}
        labels = [group.group.name for group in groups] if "by" in self.settings else self.sides
        sides = [side for side, finding in enumerate(self._findings) for _ in finding.clusters]
        own: Table = {
            "direction": [f"{labels[side]} > {labels[1 - side]}" for side in sides],
            "favours": [groups[side].group.name for side in sides],
            "corrected_p": [p for finding in self._findings for p in finding.corrected_p],
            "in_main_effect": [
                float((groups[side].maps["clusters"][cluster.voxels] > 0).mean())
                for side, cluster in zip(sides, self.clusters, strict=True)
            ],
        }
        parts = [
            contributions(group.fit, own.clusters) for group, own in zip(groups, self._findings, strict=True)
        ]
        own["experiments"] = [count for part in parts for count in (part.foci > 0).sum(axis=1).tolist()]
        own["largest_share"] = [share for part in parts for share in part.share.max(axis=1).tolist()]
        ahead, behind = (
            contribution_table(group.group.experiments, part, None, first)
            for group, part, first in zip(groups, parts, (1, sides.count(0) + 1), strict=True)
        )
        shared = find_clusters(mask, maps["conjunction"] > 0, maps["conjunction"])
        return {
            "clusters": cluster_table(self.clusters, mask, self.anatomy, own, at_peak),
            "peaks": peak_table(self.clusters, mask, self.anatomy, at_peak),
            "contributions": {name: ahead[name] + behind[name] for name in ahead},
            "conjunction": cluster_table(shared, mask, self.anatomy, {}, each),
        }

    def _facts(self) -> dict[str, Any]:
        groups, ranking = (self.first.summary, self.second.summary), self.difference.ranking
        totals = {name: [group[name] for group in groups] for name in ("experiments", "foci", "subjects")}
        return {
            "analysis": "contrast",
            **{name: None if None in counts else sum(counts) for name, counts in totals.items()},
            "conjunction_clusters": len(self.tables["conjunction"]["cluster"]),
            "min_cluster_mm3": min_cluster_mm3(ranking.maxima, ranking.method, self.mask),
            "balanced_size": self.difference.size,
            "sides": list(self.sides),
            "first": groups[0],
            "second": groups[1],
        }


@dataclass(frozen=True, eq=False, repr=False)
class ConjunctionResult(Analysis):
    """Where all groups of a column converge: the minimum of their corrected maps."""

    members: Sequence[AleResult]

    @cached_property
    def _least(self) -> Floats:
        return np.asarray(np.min([member.maps["ale_thresholded"] for member in self.members], axis=0))

    @cached_property
    def clusters(self) -> list[Cluster]:
        return find_clusters(self.mask, self._least > 0, self._least)

    @cached_property
    def maps(self) -> NamedMaps:
        return {"ale_thresholded": self._least, "clusters": numbered(self.clusters, self.mask)}

    def _tables(self) -> dict[str, Table]:
        return {"clusters": cluster_table(self.clusters, self.mask, self.anatomy, {}, {"ale": self._least})}

    def _facts(self) -> dict[str, Any]:
        return {"analysis": "conjunction", "groups": [member.group.name for member in self.members]}


@dataclass(frozen=True, eq=False, repr=False)
class CovariateResult(Analysis):
    """Where activation rises or falls with a number. The table `activation` has the scatter plots' points."""

    covariate: Covariate
    dependence: Dependence

    @cached_property
    def _findings(self) -> list[Finding]:
        return self.dependence.ranking.findings()

    @cached_property
    def clusters(self) -> list[Cluster]:
        return [cluster for finding in self._findings for cluster in finding.clusters]

    @cached_property
    def maps(self) -> NamedMaps:
        return _ranked_maps("r", self.dependence.r, self.dependence.ranking, self.clusters)

    def _tables(self) -> dict[str, Table]:
        clusters, experiments, (rising, falling) = self.clusters, self.covariate.experiments, self._findings
        foci, means = mean_activation(experiments, clusters, self.mask, self.settings["union"])
        at_peak = {"r": self.maps["r"], "z_score": self.maps["z"], "p": self.maps["p"]}
        own: Table = {
            "direction": ["rises"] * len(rising.clusters) + ["falls"] * len(falling.clusters),
            "corrected_p": rising.corrected_p + falling.corrected_p,
            "experiments": (foci > 0).sum(axis=1).tolist(),
        }
        return {
            "clusters": cluster_table(clusters, self.mask, self.anatomy, own, at_peak),
            "peaks": peak_table(clusters, self.mask, self.anatomy, at_peak),
            "activation": {
                "cluster": [number for number in range(1, len(clusters) + 1) for _ in experiments],
                "experiment": [one.name for one in experiments] * len(clusters),
                "value": self.covariate.values.tolist() * len(clusters),
                "foci": foci.ravel().tolist(),
                "activation": means.ravel().tolist(),
            },
        }

    def _facts(self) -> dict[str, Any]:
        values, ranking = self.covariate.values, self.dependence.ranking
        return {
            "analysis": "covariate",
            "covariate": self.covariate.column,
            "experiments": len(values),
            "range": [float(values.min()), float(values.max())],
            "min_cluster_mm3": min_cluster_mm3(ranking.maxima, ranking.method, self.mask),
        }


def _ranked_maps(name: str, values: Floats, ranking: Ranking, clusters: list[Cluster]) -> NamedMaps:
    numbers = numbered(clusters, ranking.mask)
    return {
        name: values,
        "p": ranking.p,
        "log10_p": np.log10(ranking.p),
        "z": ranking.z,
        "clusters": numbers,
        f"{name}_thresholded": np.where(numbers > 0, values, 0),
    }


def _within(finding: Finding, inside: Flags, ranking: Ranking) -> Finding:
    """The pieces of the clusters that lie inside, each with the corrected p of the whole."""
    numbers = numbered(finding.clusters, ranking.mask)
    pieces = find_clusters(ranking.mask, inside & (numbers > 0), ranking.heights)
    return Finding(pieces, [finding.corrected_p[numbers[piece.voxels[0]] - 1] for piece in pieces])
