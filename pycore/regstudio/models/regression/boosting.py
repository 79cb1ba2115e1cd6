"""Gradient boosting: each stage adds learning rate · a small tree fitted to the residuals so far.

A scale model of a few more trees, fitted to the final absolute residuals, sets the interval width.
"""

from typing import Annotated

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.memory import Cost
from regstudio.base.settings import DefaultRange, Settings, declare_setting, require_between
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers.curves import build_staged_curves
from regstudio.models.solvers.trees import histogram
from regstudio.models.solvers.trees.histogram import (
    MAX_HISTOGRAM_DEPTH,
    HistogramThresholdCount,
    HistogramTreeBuilder,
)
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.trees import BoostedTrees, TreeNodes

INTERVAL_METHOD = IntervalMethod(
    "residual interval",
    "It assumes that new rows err as much as the training rows that they resemble.",
)
# Few shallow trees with large leaves, because a residual is a noisy estimate of the error scale.
SCALE_MODEL_STAGES, SCALE_MODEL_DEPTH = 6, 2
SCALE_MODEL_LEARNING_RATE, SCALE_MODEL_MIN_LEAF = 0.4, 50


class BoostingSettings(Settings, frozen=True):
    """The settings of gradient-boosted regression trees."""

    stages: Annotated[
        int,
        require_between(1, 5000),
        declare_setting(
            "Boosting stages", "Trees, each correcting those before it.", tune=DefaultRange(30, 180)
        ),
    ] = 80
    learning_rate: Annotated[
        float,
        require_between(0.001, 1),
        declare_setting(
            "Learning rate",
            "How much of each stage counts. Smaller values need more stages.",
            tune=DefaultRange(0.01, 0.2, is_log=True),
        ),
    ] = 0.05
    depth: Annotated[
        int,
        require_between(1, MAX_HISTOGRAM_DEPTH),
        declare_setting(
            "Tree depth per stage", "How many features can act together.", tune=DefaultRange(1, 5)
        ),
    ] = 3
    min_leaf: Annotated[
        int,
        require_between(1, 100_000),
        declare_setting(
            "Minimum rows per leaf", "Larger leaves are smoother.", tune=DefaultRange(2, 20)
        ),
    ] = 5
    row_fraction: Annotated[
        float,
        require_between(0.05, 1),
        declare_setting(
            "Row subsampling fraction",
            "Rows drawn for each stage. Below 1, the model overfits less.",
            tune=DefaultRange(0.5, 1),
        ),
    ] = 0.8
    thresholds: HistogramThresholdCount = 20


def fit_boosting(problem: Problem, settings: BoostingSettings) -> Fit:
    """Fit gradient-boosted trees to the squared error, then a scale model for the interval."""
    builder = HistogramTreeBuilder(problem, settings.thresholds, settings.depth)
    rng = problem.create_rng()
    residuals, trees = builder.y.copy(), []
    for stage in range(settings.stages):
        problem.progress.report(stage / settings.stages, f"Stage {stage + 1} of {settings.stages}")
        subsample_mask = _draw_subsample_mask(rng, len(residuals), settings.row_fraction)
        tree, output = builder.grow_tree(
            residuals, subsample_mask, settings.min_leaf, settings.depth
        )
        residuals -= settings.learning_rate * output
        trees.append(tree)
    builder.accumulate_importance(trees, np.ones(len(trees)))
    nodes = builder.flatten_trees(trees, settings.learning_rate * builder.target_scale)

    noise_std, spread_nodes = float(np.sqrt(np.mean(residuals**2))), None
    if problem.needs_spread and noise_std and len(residuals) >= 2 * SCALE_MODEL_MIN_LEAF:
        noise_std, spread_nodes = _fit_scale_model(builder, residuals)
    return Fit(
        BoostedTrees(nodes, builder.target_mean, noise_std * builder.target_scale, spread_nodes),
        INTERVAL_METHOD,
        facts={"stages": settings.stages, "nodes": len(nodes.value), "depth": nodes.depth},
        curves=build_staged_curves(
            problem,
            "Boosting stages",
            lambda x: builder.target_mean + nodes.compute_outputs(x).cumsum(axis=0),
        ),
        importance=builder.compute_importance(),
    )


def _draw_subsample_mask(rng: np.random.Generator, row_count: int, fraction: float) -> Array:
    """Return a mask that includes each row with probability `fraction`.

    16 random bits per row are sufficient, and four times as fast as 64.
    """
    random_values = rng.bit_generator.random_raw(row_count // 4 + 1).view(np.uint16)
    return random_values[:row_count] <= int(fraction * 0xFFFF)


def _fit_scale_model(builder: HistogramTreeBuilder, residuals: Array) -> tuple[float, TreeNodes]:
    """Boost the log of the mean absolute residual. Return the base noise and log-factor trees."""
    all_rows_mask, trees = np.ones(len(residuals), bool), []
    # Adding 5% of the mean prevents a zero-width interval in a region that is fitted exactly.
    abs_residuals = abs(residuals) + 0.05 * abs(residuals).mean()
    log_factor = np.zeros(len(residuals))
    for _ in range(SCALE_MODEL_STAGES):
        ratios = abs_residuals / np.exp(log_factor)
        tree, output = builder.grow_tree(
            ratios / ratios.mean(), all_rows_mask, SCALE_MODEL_MIN_LEAF, SCALE_MODEL_DEPTH
        )
        log_factor += SCALE_MODEL_LEARNING_RATE * np.log(output)
        trees.append(
            tree._replace(leaf_values=np.log(np.where(tree.leaf_values > 0, tree.leaf_values, 1)))
        )
    noise_std = np.sqrt(np.mean((residuals / np.exp(log_factor)) ** 2))
    return float(noise_std), builder.flatten_trees(trees, SCALE_MODEL_LEARNING_RATE)


def estimate_cost(shape: ProblemShape, settings: BoostingSettings) -> Cost:
    tree_count = settings.stages + SCALE_MODEL_STAGES
    return histogram.estimate_histogram_cost(shape, tree_count, settings.depth, settings.thresholds)


BOOSTING = Family(
    "boosting",
    "Gradient-boosted trees",
    "Small trees, each correcting the last. Often the most accurate on large tables once tuned, "
    "but it does not follow trends beyond the training range.",
    BoostingSettings,
    fit_boosting,
    estimate_cost,
)
