"""A regression tree: split the rows by "feature ≤ threshold" to minimise the squared error.

A leaf predicts the mean of its training targets; their standard deviation gives the interval.
"""

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.memory import Cost
from regstudio.base.settings import Settings
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers.curves import MAX_CURVE_ROWS, build_staged_curves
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
from regstudio.prediction.predictors.trees import DecisionTree

INTERVAL_METHOD = IntervalMethod(
    "leaf interval", "It assumes that new rows vary like the training rows of their leaf."
)


class TreeSettings(Settings, frozen=True):
    """The settings of a regression tree."""

    depth: MaxDepth = 8
    min_leaf: MinLeafSize = 5
    thresholds: ThresholdCount = 24
    features_per_split: FeaturesPerSplit = "all"


def fit_tree(problem: Problem, settings: TreeSettings) -> Fit:
    """Fit a regression tree, and store the target's standard deviation at each node."""
    builder = CartBuilder(problem, settings.thresholds)
    tree = builder.grow_tree(settings.depth, settings.min_leaf, settings.features_per_split)
    nodes, node_row_counts = builder.flatten_trees([tree]), tree.n_node_samples.astype(np.int32)
    variance = np.maximum(tree.impurity, 0) * node_row_counts / np.maximum(node_row_counts - 1, 1)

    def predict_by_depth(x: Array) -> Array:
        return nodes.value[np.vstack(list(nodes.traverse_trees(x)))]

    return Fit(
        DecisionTree(nodes, np.sqrt(variance) * builder.target_scale, node_row_counts),
        INTERVAL_METHOD,
        facts={"leaves": int(tree.n_leaves), "depth": nodes.depth},
        curves=build_staged_curves(problem, "Depth", predict_by_depth, first_step=0),
        importance=builder.compute_importance(),
    )


def estimate_cost(shape: ProblemShape, settings: TreeSettings) -> Cost:
    """Estimate the memory and time of a fit."""
    row_count, column_count = shape
    node_count = estimate_max_nodes(row_count, settings.depth, settings.min_leaf)
    visit_count = (
        row_count
        * resolve_max_features(settings.features_per_split, column_count)
        * np.log2(node_count + 1)
    )
    memory_bytes = (
        row_count * (4 * column_count + 64)
        + 200 * node_count
        + 8 * column_count * min(row_count, MAX_CURVE_ROWS)
    )
    return Cost(memory_bytes, (visit_count + 5 * row_count * column_count) / 7e7)


TREE = Family(
    "tree",
    "Decision tree",
    "A set of if-then rules that a person can read. Follows thresholds and interactions, in steps.",
    TreeSettings,
    fit_tree,
    estimate_cost,
)
