"""The automatic regression model: a weighted sum of other families, each with its transforms.

A search selects the members and weights, unless a plan specifies them. A scale model fitted to the
out-of-sample residuals then sets the width of the prediction interval for each row.
"""

from dataclasses import replace
from functools import partial
from statistics import NormalDist

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.linalg import compute_gram
from regstudio.base.memory import Cost
from regstudio.models.auto.distillation import KERNEL_FAMILIES, estimate_distillation_cost
from regstudio.models.auto.evaluator import (
    CandidateEvaluator,
    FamiliesById,
    estimate_member_cost,
    estimate_overhead_bytes,
)
from regstudio.models.auto.members import FittedMembers
from regstudio.models.auto.search import search_blend
from regstudio.models.auto.settings import AutoSettings, BlendMember
from regstudio.models.auto.strategy import choose_first_candidate
from regstudio.models.family import SEARCH_FOLD_COUNT, Family, Fit, Problem, ProblemShape
from regstudio.models.solvers.scaling import compute_column_scaling
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.base import Estimate
from regstudio.prediction.predictors.blend import (
    SCALE_FEATURE_LIMIT,
    Blend,
    ScaleFeatures,
    ScaleModel,
)

# The scale model: a ridge regression of the log absolute out-of-sample residual on ScaleFeatures.
# The scales used for calibration are cross-fitted: each comes from a fit without the row's fold.

KNOT_COUNT = 21
MAX_SCALE_FEATURES = 16
# Ridge penalty pairs: (features from the prediction and member disagreement, features from x).
SCALE_PENALTIES = ((1e4, 1e9), (30, 1e9), (30, 1000), (30, 100), (30, 10))
# Weight, in rows, of the prior that negative and positive residuals have the same scale.
SYMMETRY_PRIOR_ROWS = 10
MIN_ROWS_FOR_SLOPES = 30


def fit_scale_model(
    x: Array, y: Array, point: Array, disagreement: Array, folds: Array
) -> tuple[ScaleModel, Estimate]:
    """Fit the residual scale model, and return it with a cross-fitted estimate for the same rows.

    `x` has shape (rows, columns). `point` is the blend's prediction, `disagreement` the members'
    disagreement and `folds` the fold index; like `y`, they have shape (rows,).
    """
    residuals, scaling = y - point, compute_column_scaling(x)
    quantiles = [
        NormalDist().cdf(score)
        for score in np.linspace(-SCALE_FEATURE_LIMIT, SCALE_FEATURE_LIMIT, KNOT_COUNT)
    ]
    features = ScaleFeatures(
        np.quantile(point, quantiles),
        np.quantile(disagreement, quantiles),
        scaling.center,
        scaling.scale,
    )
    design = features.build_matrix(x, point, disagreement)
    mae = float(abs(residuals).mean()) or 1.0
    # Without `offset`, the logarithm of a residual near 0 would dominate the fit.
    offset = np.median(abs(residuals)) / 3 / mae + 1e-3
    target = np.log(abs(residuals) / mae + offset)
    target -= target.mean()
    penalties = np.array(
        [
            np.where(_build_blend_feature_mask(features.feature_count), *pair)
            for pair in SCALE_PENALTIES[: None if len(y) >= MIN_ROWS_FOR_SLOPES else 1]
        ]
    )

    log_scales = np.zeros((len(penalties), len(y)))
    for fold in np.unique(folds):
        is_holdout = folds == fold
        slopes, intercepts = _fit_ridge_path(design[~is_holdout], target[~is_holdout], penalties)
        log_scales[:, is_holdout] = slopes @ design[is_holdout].T + intercepts[:, None]
    # The Laplace negative log-likelihood, which is robust to the largest residual.
    losses = np.log(
        np.mean(abs(residuals) / mae * np.exp(-log_scales), axis=1) + 1e-12
    ) + log_scales.mean(axis=1)
    best_index = int(losses.argmin())
    scale = np.exp(log_scales[best_index])
    below, above = _compute_one_sided_rms(residuals / scale)
    slopes, intercepts = _fit_ridge_path(design, target, penalties[[best_index]])
    factor = float(np.exp(intercepts[0]))
    scale_model = ScaleModel(features, slopes[0], factor * below, factor * above)
    return scale_model, Estimate(point, scale * below, scale * above)


def _fit_ridge_path(features: Array, target: Array, penalties: Array) -> tuple[Array, Array]:
    """Minimise ‖target − features · β‖² + Σ penalty · β², centred, for each row of `penalties`.

    Only the MAX_SCALE_FEATURES most relevant features are used. Return the slopes, of shape
    (penalty rows, features), and the intercepts that give the fitted values a mean of 0.
    """
    slopes = np.zeros(penalties.shape)
    if len(target) < 2:
        return slopes, np.zeros(len(slopes))
    center = features.mean(axis=0)
    centered = features - center
    cross_products = (target - target.mean()) @ centered
    relevance = abs(cross_products) / np.sqrt(np.einsum("ij,ij->j", centered, centered) + 30)
    relevance[_build_blend_feature_mask(len(relevance))] = np.inf
    selected = np.argsort(-relevance, kind="stable")[:MAX_SCALE_FEATURES]
    gram = compute_gram(centered[:, selected])
    for row, penalty in zip(slopes, penalties, strict=True):
        row[selected] = np.linalg.solve(gram + np.diag(penalty[selected]), cross_products[selected])
    return slopes, -slopes @ center


def _build_blend_feature_mask(feature_count: int) -> Array:
    """Return a mask of the prediction and disagreement features, which are always selected."""
    return np.arange(feature_count) % (feature_count // 2) < 2


def _compute_one_sided_rms(errors: Array) -> tuple[float, float]:
    """Return the RMS of the negative and of the positive `errors`, shrunk to the overall RMS."""
    prior = SYMMETRY_PRIOR_ROWS * np.mean(errors**2)
    sides = errors[errors < 0], errors[errors > 0]
    below, above = (
        np.sqrt((side @ side + prior) / (len(side) + SYMMETRY_PRIOR_ROWS)) for side in sides
    )
    return float(below), float(above)


INTERVAL_METHOD = IntervalMethod(
    "learnt-spread interval",
    "It assumes that new rows err as much as the held-out rows that they resemble.",
)


def fit_blend(families: FamiliesById, problem: Problem, settings: AutoSettings) -> Fit:
    """Fit the blend in `settings.plan`, or search for one if the plan is empty."""
    evaluator = CandidateEvaluator(problem, families)
    leaderboard = None if settings.plan else search_blend(evaluator, settings)
    members = FittedMembers.fit(evaluator, settings, leaderboard, problem.needs_spread)
    components, weights = tuple(members.components), members.weights
    if not problem.needs_spread:
        return members.build_fit(Blend(components, weights, None))

    (x, y), fold_indices = evaluator.evaluation_data, evaluator.fold_indices
    if len(evaluator.folds) == 1:
        fold_indices = np.arange(len(y)) * SEARCH_FOLD_COUNT // len(y)
    scale_model, estimate = fit_scale_model(x, y, *members.predict_nested(), fold_indices)
    fit = replace(
        members.build_fit(Blend(components, weights, scale_model)), interval=INTERVAL_METHOD
    )
    if not evaluator.needs_refit:
        return fit
    # An estimate per training row, NaN if no fold held the row out.
    columns, row_indices = np.full((3, len(problem.y)), np.nan), evaluator.training_indices
    columns[:, row_indices[row_indices >= 0]] = np.array(estimate[:3])[:, row_indices >= 0]
    return replace(fit, predict_out_of_sample=lambda: Estimate(*columns))


def estimate_cost(
    families: FamiliesById,
    shape: ProblemShape,
    settings: AutoSettings,
    first_candidate: BlendMember | None = None,
) -> Cost:
    """Estimate the cost of the plan, or of the search if there is no plan.

    A search skips candidates that exceed the limits, so only its first candidate must meet them.
    """
    members = settings.plan or [first_candidate or choose_first_candidate(shape)]
    costs = [estimate_member_cost(member, shape, families) for member in members]
    seconds = SEARCH_FOLD_COUNT * sum(cost.seconds for cost in costs)
    for member in members:
        if member.model in KERNEL_FAMILIES and not settings.store_rows:
            costs.append(estimate_distillation_cost(*shape))
            seconds += costs[-1].seconds
    memory_bytes = estimate_overhead_bytes(shape) + max(cost.memory_bytes for cost in costs)
    return Cost(memory_bytes, seconds if settings.plan else max(seconds, settings.seconds))


def build_auto_family(families: FamiliesById) -> Family[AutoSettings]:
    """Return the automatic family that selects among `families`."""
    return Family(
        "auto",
        "Automatic",
        "Tries many models within a time budget, and blends the best. Start here.",
        AutoSettings,
        partial(fit_blend, families),
        partial(estimate_cost, families),
        is_model_search=True,
    )
