"""Every rewrite that the planner knows, in the order in which it tries those of one subject.

No rule is needed for a right answer. The docstring of each has a before and after, and its first sentence is
what `explain` prints. docs/architecture.md shows how to add one.
"""

from probdb.logic.formulas import Formula
from probdb.logic.program import Program
from probdb.plan.nodes import Table
from probdb.planner.context import Rewrite
from probdb.planner.lifted.circuit import Circuit
from probdb.planner.lower.subjects import (
    Conjunction,
    GroupBy,
    Join,
    Margin,
    Negation,
    NoneOf,
    Query,
    Reduce,
    Statement,
)
from probdb.planner.optimize import (
    cells,
    corpus_counts,
    group_extremes,
    join_index,
    lifting,
    moments,
    on_arrays,
    products,
    signed_sums,
)
from probdb.planner.pairs import draws, extreme_maps, orderings, searches, sums
from probdb.planner.programs import demand, distances, pushdown
from probdb.planner.relations import resampling
from probdb.planner.spatial import (
    aggregates,
    nearest,
    normal_forms,
    overlaps,
    recognition,
    seeds,
    statements,
    voxel_sums,
)
from probdb.planner.target import Needs

RULES = (
    # The whole program.
    Rewrite(Program, distances.recognise_distances),
    Rewrite(Program, demand.linearise_closures),
    Rewrite(Program, demand.magic_sets),
    Rewrite(Program, pushdown.pushdown_constants),
    # The body of a rule.
    Rewrite(Conjunction, seeds.aggregate_at_seeds, Needs.KERNELS),
    Rewrite(Conjunction, recognition.recognise_spheres),
    Rewrite(Conjunction, recognition.absorb_conditions, Needs.KERNELS),
    Rewrite(Conjunction, recognition.pool_groups, Needs.KERNELS),
    Rewrite(Conjunction, recognition.normalise_coordinates),
    Rewrite(Conjunction, extreme_maps.map_of_extremes, Needs.KERNELS),
    # A rule as a whole.
    Rewrite(Statement, statements.factor_coin, Needs.KERNELS),
    Rewrite(Statement, statements.coin_as_spheres, Needs.KERNELS),
    Rewrite(Statement, statements.aggregate_as_spheres, Needs.KERNELS),
    Rewrite(Query, resampling.mark_estimates, Needs.RESAMPLING),
    Rewrite(GroupBy, moments.moments_from_sums, Needs.MATRICES),
    Rewrite(GroupBy, sums.inner_products, Needs.MATRICES),
    Rewrite(GroupBy, sums.aggregate_before_join, Needs.KERNELS),
    Rewrite(GroupBy, aggregates.split_aggregates, Needs.KERNELS),
    Rewrite(GroupBy, searches.nearest_match, Needs.KERNELS),
    Rewrite(GroupBy, orderings.running_aggregate),
    Rewrite(GroupBy, sums.partial_aggregate),
    # A probability.
    Rewrite(Circuit, lifting.at_least_k),
    Rewrite(Circuit, lifting.lift),
    Rewrite(Circuit, seeds.coins_at_seeds, Needs.KERNELS),
    Rewrite(NoneOf, group_extremes.leave_one_out),
    # A sum-product: its normal forms, and then the operators that can compute it.
    Rewrite(Reduce, resampling.keep_inner_sums, Needs.RESAMPLING),
    Rewrite(Reduce, normal_forms.noisy_or_to_log_sum, Needs.KERNELS),
    Rewrite(Reduce, normal_forms.plane_from_map, Needs.KERNELS),
    Rewrite(Reduce, normal_forms.coins_to_weights, Needs.KERNELS),
    Rewrite(Reduce, normal_forms.absorb_weights, Needs.KERNELS),
    Rewrite(Reduce, normal_forms.merge_nested_sums, Needs.KERNELS),
    Rewrite(Reduce, voxel_sums.voxel_map, Needs.KERNELS),
    Rewrite(Reduce, overlaps.region_overlap, Needs.KERNELS),
    Rewrite(Reduce, nearest.nearest_join, Needs.KERNELS),
    Rewrite(Reduce, aggregates.sphere_extremes, Needs.KERNELS),
    Rewrite(Reduce, aggregates.voxel_summary, Needs.KERNELS),
    Rewrite(Reduce, draws.sum_of_the_others, Needs.MATRICES),
    Rewrite(Reduce, products.split_diagonal, Needs.MATRICES),
    Rewrite(Reduce, signed_sums.signed_sum, Needs.MATRICES),
    Rewrite(Reduce, products.matrix_product, Needs.MATRICES),
    Rewrite(Margin, corpus_counts.corpus_counts, Needs.MEMORY),
    # A join.
    Rewrite(Formula, normal_forms.exists_to_count, Needs.KERNELS),
    Rewrite(Formula, join_index.join_index, Needs.MEMORY),
    Rewrite(Formula, searches.spatial_semi_join, Needs.KERNELS),
    Rewrite(Formula, searches.spatial_join, Needs.KERNELS),
    Rewrite(Formula, orderings.exceeds_extreme),
    Rewrite(Join, cells.join_on_cells),
    Rewrite(Negation, group_extremes.group_extremes),
    # The finished plan.
    Rewrite(Table, on_arrays.maps_on_arrays, Needs.MATRICES),
)
RULE_NAMES = tuple(rule.name for rule in RULES)
