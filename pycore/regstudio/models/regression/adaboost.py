"""AdaBoost.R2 (Drucker, 1997): each tree is grown on rows resampled by the earlier errors.

The prediction is a weighted median. A tree with mean relative error e has the weight
learning_rate · ln((1 − e) / e).
"""

from typing import Annotated

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.memory import Cost
from regstudio.base.notes import Note
from regstudio.base.settings import DefaultRange, Settings, declare_setting, require_between
from regstudio.base.views import Figure
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers.curves import build_error_figure, sample_curve_rows
from regstudio.models.solvers.trees import histogram
from regstudio.models.solvers.trees.histogram import (
    MAX_HISTOGRAM_DEPTH,
    HistogramThresholdCount,
    HistogramTree,
    HistogramTreeBuilder,
)
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.trees import (
    TreeNodes,
    WeightedMedian,
    compute_weighted_medians,
)

INTERVAL_METHOD = IntervalMethod(
    "between-trees interval", "It assumes that errors are larger where the trees disagree."
)
CURVE_POINT_COUNT = 12
EstimatorCount = Annotated[
    int,
    require_between(1, 2000),
    declare_setting(
        "Maximum number of trees",
        "Boosting ends sooner once a tree is no better than chance.",
        tune=DefaultRange(20, 200),
    ),
]
LearningRate = Annotated[
    float,
    require_between(0.001, 2),
    declare_setting(
        "Learning rate",
        "How quickly attention moves to the hard rows. Smaller values need more trees.",
        tune=DefaultRange(0.05, 1, is_log=True),
    ),
]


class AdaBoostSettings(Settings, frozen=True):
    """The settings of AdaBoost regression."""

    estimators: EstimatorCount = 50
    learning_rate: LearningRate = 1.0
    depth: Annotated[
        int,
        require_between(1, MAX_HISTOGRAM_DEPTH),
        declare_setting(
            "Base tree depth",
            "1 gives stumps, which are too coarse for most numeric targets.",
            tune=DefaultRange(1, 8),
        ),
    ] = 3
    thresholds: HistogramThresholdCount = 32


def fit_adaboost(problem: Problem, settings: AdaBoostSettings) -> Fit:
    """Fit AdaBoost.R2, and estimate its interval from the training error."""
    builder = HistogramTreeBuilder(problem, settings.thresholds, settings.depth)
    trees, estimator_weights = _fit_boosted_trees(problem, settings, builder)
    builder.accumulate_importance(trees, estimator_weights)
    nodes = builder.flatten_trees(trees, builder.target_scale, builder.target_mean)

    # The between-tree variance accounts for up to half of `mse`, and noise for the remainder.
    x, y = sample_curve_rows(problem)["Training"]
    point, spread, *_ = WeightedMedian(nodes, estimator_weights, 0.0, 1.0).compute_estimate(x)
    mse, tree_variance = float(np.mean((y - point) ** 2)), float(np.mean(spread**2))
    variance_fraction = 1.0 if 2 * tree_variance <= mse else mse / (2 * tree_variance)
    noise_std = (mse - variance_fraction * tree_variance) ** 0.5
    return Fit(
        WeightedMedian(nodes, estimator_weights, noise_std, variance_fraction),
        INTERVAL_METHOD,
        build_early_stop_notes(len(trees), settings.estimators),
        facts={"retained_trees": len(trees), "nodes": len(nodes.value), "depth": nodes.depth},
        curves=[_build_learning_curve(problem, nodes, estimator_weights)]
        if problem.needs_curves
        else [],
        importance=builder.compute_importance(),
    )


def build_early_stop_notes(tree_count: int, max_trees: int) -> list[Note]:
    note = Note(f"Boosting kept {tree_count:,} of {max_trees:,} trees: no further tree helped.")
    return [note] if tree_count < max_trees else []


def _fit_boosted_trees(
    problem: Problem, settings: AdaBoostSettings, builder: HistogramTreeBuilder
) -> tuple[list[HistogramTree], Array]:
    """Return the trees and their weights. Stop at a perfect fit or a mean error of 0.5 or more."""
    rng, row_count, max_trees = problem.create_rng(), len(builder.y), settings.estimators
    sample_weight = np.full(row_count, 1 / row_count)
    trees: list[HistogramTree] = []
    estimator_weights: list[float] = []
    for index in range(max_trees):
        problem.progress.report(index / max_trees, f"Tree {index + 1} of {max_trees}")
        tree, output = builder.grow_tree(
            builder.y, rng.multinomial(row_count, sample_weight), 1, settings.depth
        )
        errors = abs(output - builder.y)
        if errors.max() < 1e-7:
            return [tree], np.ones(1)
        errors /= errors.max()
        mean_error = max(sample_weight @ errors, 1e-12)
        if mean_error >= 0.5:
            return (trees, np.array(estimator_weights)) if trees else ([tree], np.ones(1))
        trees.append(tree)
        estimator_weights.append(settings.learning_rate * np.log((1 - mean_error) / mean_error))
        sample_weight *= np.exp(estimator_weights[-1] * (errors - 1))
        sample_weight /= sample_weight.sum()
    return trees, np.array(estimator_weights)


def _build_learning_curve(problem: Problem, nodes: TreeNodes, estimator_weights: Array) -> Figure:
    """Plot RMSE against tree count, at only a few counts because each needs a separate median."""
    tree_counts = np.unique(
        np.geomspace(1, len(estimator_weights), CURVE_POINT_COUNT).round().astype(int)
    )
    is_included = np.arange(len(estimator_weights)) < tree_counts[:, None]
    staged_weights = estimator_weights * is_included
    errors = {
        name: problem.compute_rmse(
            compute_weighted_medians(nodes.compute_outputs(x).T, staged_weights), y
        )
        for name, (x, y) in sample_curve_rows(problem).items()
    }
    return build_error_figure("Number of trees", tree_counts.tolist(), errors)


def estimate_cost(shape: ProblemShape, settings: AdaBoostSettings) -> Cost:
    """Estimate the memory and time of growing the trees and resampling the rows."""
    tree_cost = histogram.estimate_histogram_cost(
        shape, settings.estimators, settings.depth, settings.thresholds
    )
    sampling_seconds = settings.estimators * (
        shape.row_count / 1e7 + min(shape.row_count, 2000) / 2e6
    )
    return tree_cost._replace(seconds=tree_cost.seconds + sampling_seconds)


ADABOOST = Family(
    "adaboost",
    "AdaBoost",
    "Small trees, each concentrating on the rows that the last ones missed. "
    "Sensitive to outliers; gradient boosting is usually more accurate.",
    AdaBoostSettings,
    fit_adaboost,
    estimate_cost,
)
