"""A random forest: the mean of trees, each grown on a bootstrap sample of the rows.

The interval is based on the standard deviation of the trees' predictions.
"""

from typing import Annotated

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.memory import Cost
from regstudio.base.notes import Fix
from regstudio.base.settings import (
    DefaultRange,
    Settings,
    declare_setting,
    require_above,
    require_between,
)
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers.curves import build_staged_curves
from regstudio.models.solvers.trees.cart import (
    CartBuilder,
    FeaturesPerSplit,
    MaxDepth,
    MinLeafSize,
    ThresholdCount,
    estimate_max_nodes,
    resolve_max_features,
)
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.base import Estimate
from regstudio.prediction.predictors.trees import ForestPredictor, TreeNodes

INTERVAL_METHOD = IntervalMethod(
    "between-trees interval", "It assumes that the trees disagree as much as they err."
)
MAX_FOREST_NODES = 8_000_000
# With fewer trees, a row has too few out-of-bag predictions to estimate the forest's spread.
MIN_OUT_OF_BAG_TREES = 30
MAX_OUT_OF_BAG_ROWS = 5_000


class ForestSettings(Settings, frozen=True):
    """The settings of a random forest."""

    trees: Annotated[
        int,
        require_between(1, 2000),
        declare_setting(
            "Number of trees", "More are steadier, and slower.", tune=DefaultRange(10, 100)
        ),
    ] = 40
    depth: MaxDepth = 8
    min_leaf: MinLeafSize = 5
    row_fraction: Annotated[
        float,
        require_above(0, 1),
        declare_setting(
            "Row sampling fraction", "Rows drawn for each tree. Fewer make the trees differ more."
        ),
    ] = 0.8
    thresholds: ThresholdCount = 20
    features_per_split: FeaturesPerSplit = "sqrt"


def fit_forest(problem: Problem, settings: ForestSettings) -> Fit:
    """Fit a random forest, and record which rows are out of bag for each tree."""
    builder = CartBuilder(problem, settings.thresholds)
    rng, row_count = problem.create_rng(), len(problem.y)
    sample_size = max(1, round(settings.row_fraction * row_count))
    oob_rows = np.sort(rng.permutation(row_count)[:MAX_OUT_OF_BAG_ROWS])
    trees, oob_mask = [], np.empty((settings.trees, len(oob_rows)), bool)
    for index in range(settings.trees):
        problem.progress.report(index / settings.trees, f"Tree {index + 1} of {settings.trees}")
        draw_counts = np.bincount(
            rng.integers(0, row_count, sample_size, dtype=np.int32), minlength=row_count
        )
        oob_mask[index] = draw_counts[oob_rows] == 0
        sample_weight = draw_counts.astype(np.float64)
        trees.append(
            builder.grow_tree(
                settings.depth, settings.min_leaf, settings.features_per_split, sample_weight
            )
        )
    nodes = builder.flatten_trees(trees)

    def predict_staged(x: Array) -> Array:
        return nodes.compute_outputs(x).cumsum(axis=0) / np.arange(1, settings.trees + 1)[:, None]

    def predict_out_of_sample() -> Estimate:
        point, spread = np.full((2, row_count), np.nan)
        for batch in nodes.iter_batches(len(oob_rows)):
            batch_rows = oob_rows[batch]
            point[batch_rows], spread[batch_rows] = _predict_out_of_bag(
                nodes, problem.x[batch_rows], oob_mask[:, batch]
            )
        return Estimate.from_symmetric_spread(point, spread)

    return Fit(
        ForestPredictor(nodes),
        INTERVAL_METHOD,
        facts={"trees": settings.trees, "nodes": len(nodes.value), "depth": nodes.depth},
        curves=build_staged_curves(problem, "Number of trees", predict_staged),
        importance=builder.compute_importance(),
        predict_out_of_sample=predict_out_of_sample if supports_out_of_bag(settings) else None,
    )


def _predict_out_of_bag(nodes: TreeNodes, x: Array, oob_mask: Array) -> tuple[Array, Array]:
    """Return each row's mean and standard deviation over its out-of-bag trees.

    `oob_mask` has shape (trees, rows). A row with fewer than two such trees gets NaN.
    """
    outputs, tree_counts = nodes.compute_outputs(x), oob_mask.sum(axis=0)
    tree_counts = np.where(tree_counts > 1, tree_counts, np.nan)
    mean = (outputs * oob_mask).sum(axis=0) / tree_counts
    return mean, np.sqrt(((outputs - mean) ** 2 * oob_mask).sum(axis=0) / (tree_counts - 1))


def supports_out_of_bag(settings: ForestSettings) -> bool:
    return settings.trees >= MIN_OUT_OF_BAG_TREES


def check_node_limit(nodes_per_tree: float, tree_count: int) -> None:
    """Raise StudioError if the forest could exceed `MAX_FOREST_NODES`.

    `nodes_per_tree` is the maximum node count that each unit of the `trees` setting adds.
    """
    if nodes_per_tree * tree_count > MAX_FOREST_NODES:
        limit = int(MAX_FOREST_NODES // nodes_per_tree)
        raise StudioError(
            f"This forest could grow to {nodes_per_tree * tree_count:,.0f} nodes; the limit is "
            f"{MAX_FOREST_NODES:,}. Use fewer or shallower trees, or larger leaves.",
            *([Fix(f"Use {limit} trees", {"settings": {"trees": limit}})] if limit else []),
            option="trees",
        )


def estimate_cost(shape: ProblemShape, settings: ForestSettings) -> Cost:
    """Estimate the memory and time of a fit. Raise StudioError above the node limit."""
    row_count, column_count = shape
    distinct_row_count = row_count * (1 - np.exp(-settings.row_fraction))
    nodes_per_tree = estimate_max_nodes(distinct_row_count, settings.depth, settings.min_leaf)
    check_node_limit(nodes_per_tree, settings.trees)
    visit_count = (
        distinct_row_count
        * resolve_max_features(settings.features_per_split, column_count)
        * np.log2(nodes_per_tree + 1)
    )
    return Cost(
        row_count * (4 * column_count + 80)
        + settings.trees * (170 * nodes_per_tree + 40 * min(row_count, 2000)),
        settings.trees * (visit_count / 5e7 + 0.001) + row_count * column_count / 1.4e7,
        advice="Use fewer or shallower trees, or fewer rows.",
    )


FOREST = Family(
    "forest",
    "Random forest",
    "The average of many different trees. Follows curves and interactions with little tuning, "
    "but not trends beyond the training range.",
    ForestSettings,
    fit_forest,
    estimate_cost,
    supports_out_of_bag,
)
