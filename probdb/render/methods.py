"""A paragraph for the methods section of a paper, made from what was run."""

from collections.abc import Iterator, Mapping
from typing import Any

from probdb.render.significance import Criterion


def methods_paragraph(made: Mapping[str, Any], criterion: Criterion | None, clustering: str | None) -> str:
    """`made` is a result's provenance, and `clustering` says how a map's clusters were found."""
    return " ".join(filter(None, [*_question(made), *_correction(made, criterion), clustering]))


def _question(made: Mapping[str, Any]) -> Iterator[str]:
    corpora = dict.fromkeys(each["name"] for each in made.get("sources", ()) if each["kind"] == "corpus")
    version = f" {made['probdb']}" if "probdb" in made else ""
    studies = f" on the studies of {', '.join(corpora)}" if corpora else ""
    yield f"The analysis was run with probdb{version}{studies}."
    yield made.get("design") or "The question was the probabilistic Datalog program that is given below."
    yield f"Associations were tested with the {made['test']}."


def _correction(made: Mapping[str, Any], criterion: Criterion | None) -> Iterator[str]:
    if criterion is None:
        return
    if criterion.measure == "q_value":
        yield (
            f"The false discovery rate was controlled at {criterion.alpha:g} over all two-sided tests, "
            "by the Benjamini–Hochberg procedure."
        )
        return
    level = "by the largest z score"
    if criterion.measure == "cluster_p_fwe":
        extent = made["correction"].removeprefix("cluster-")
        level = f"by the {extent} of clusters formed at a one-sided p < {made['cluster_p']:g}"
    yield (
        f"The family-wise error rate was controlled at {criterion.alpha:g} {level}, "
        f"with {made['permutations']:,} permutations (seed {made['seed']})."
    )
    if made.get("positive_only"):
        yield "Only positive associations counted in the permutations."
