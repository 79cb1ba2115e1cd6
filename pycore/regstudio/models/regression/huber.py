"""Huber regression: squared loss for residuals within threshold · s, absolute loss beyond.

The scale s = median |residual| / 0.6745 is estimated again at each reweighting, as in R's rlm.
"""

from typing import Annotated

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_count
from regstudio.base.memory import Cost
from regstudio.base.notes import Note
from regstudio.base.settings import DefaultRange, Settings, declare_setting, require_between
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers import irls, least_squares
from regstudio.models.solvers.convergence import MAX_ITERATIONS, SolverHistory
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.linear import LinearPredictor

INTERVAL_METHOD = IntervalMethod(
    "residual interval", "It assumes a linear relationship, and errors of one size."
)
# Relative to the target's robust scale. The residual scale tends to 0 if most rows fit exactly.
MIN_RELATIVE_SCALE = 1e-9
# The Hessian affects the step length but not the solution, so its factorisation is reused until
# a row's weight has changed by this fraction.
REFACTORIZATION_THRESHOLD = 0.2


class HuberSettings(Settings, frozen=True):
    """The settings of Huber regression."""

    threshold: Annotated[
        float,
        require_between(0.2, 10),
        declare_setting(
            "Huber threshold",
            "Rows more than this many robust standard deviations off the line count for less.",
            tune=DefaultRange(0.8, 3),
        ),
    ] = 1.345
    iterations: Annotated[
        int,
        require_between(1, MAX_ITERATIONS),
        declare_setting("Maximum iterations", "How often the rows may be reweighted.", expert=True),
    ] = 80
    tolerance: Annotated[
        float,
        require_between(1e-12, 1),
        declare_setting(
            "Convergence tolerance",
            "The fit ends once the line moves by less than this many robust standard deviations.",
            expert=True,
        ),
    ] = 1e-6
    stabiliser: Annotated[
        float,
        require_between(0, 1),
        declare_setting(
            "Numerical ridge stabiliser",
            "A small ridge penalty that steadies nearly collinear features. May be 0.",
            tune=DefaultRange(1e-8, 0.01, is_log=True),
            expert=True,
        ),
    ] = 1e-8


def fit_huber(problem: Problem, settings: HuberSettings) -> Fit:
    """Fit Huber regression by iteratively reweighted least squares."""
    basis, target_median = irls.OrthogonalBasis(problem), irls.compute_median(problem.y)
    y, row_count = problem.y - target_median, basis.row_count
    min_scale = MIN_RELATIVE_SCALE * irls.compute_robust_scale(y)
    basis.set_penalty(settings.stabiliser / row_count)
    coefficients = basis.compute_negative_gradient(y, np.zeros(basis.rank)) / row_count
    residuals = y - basis.compute_linear_predictor(coefficients)
    history = SolverHistory(problem.progress, settings.iterations)
    factorized_weights = np.zeros(row_count)
    while history.is_running:
        abs_residuals = abs(residuals)
        scale = max(irls.compute_median(abs_residuals) / 0.6745, min_scale)
        cutoff = settings.threshold * scale
        row_weights = cutoff / np.maximum(abs_residuals, cutoff)
        negative_gradient = basis.compute_negative_gradient(row_weights * residuals, coefficients)
        if (
            abs(row_weights - factorized_weights) > REFACTORIZATION_THRESHOLD * factorized_weights
        ).any():
            solve = irls.build_cholesky_solver(basis.compute_hessian(row_weights))
            factorized_weights = row_weights
        step = solve(negative_gradient)
        coefficients += step
        residuals = y - basis.compute_linear_predictor(coefficients)
        clipped_residuals = row_weights * abs_residuals
        history.record_iteration(
            clipped_residuals @ (abs_residuals - clipped_residuals / 2) / row_count,
            np.sqrt(step @ step) <= settings.tolerance * scale or scale == min_scale,
        )

    raw_coefficients, residual_dof = basis.back_transform @ coefficients, row_count - basis.rank
    error_scale = (
        _compute_standard_error(residuals, cutoff, basis.rank)
        if residual_dof and scale > min_scale
        else None
    )
    outlier_count = int((abs(residuals) > cutoff).sum())
    notes = (
        least_squares.build_collinearity_notes(problem, basis.collinear_columns)
        + history.build_notes()
    )
    if scale == min_scale:
        text = "The line passes exactly through most training rows, so it has no standard errors."
        notes.append(Note(text, "warning", "The other rows have no say in it."))
    elif outlier_count:
        text = f"Down-weighted for a large residual: {format_count(outlier_count, 'training row')}."
        notes.append(Note(text))
    return Fit(
        LinearPredictor(
            float(raw_coefficients[0] + target_median),
            raw_coefficients[1:],
            least_squares.compute_residual_std(problem, residuals, basis.rank),
            basis.back_transform * (error_scale / np.sqrt(row_count)) if error_scale else None,
            residual_dof if error_scale else None,
            basis.collinear_columns,
        ),
        INTERVAL_METHOD,
        notes,
        facts={
            "parameters": basis.rank,
            "down_weighted_rows": outlier_count,
            "robust_scale": scale,
            **history.build_facts(),
        },
        curves=history.build_curves(problem, "Huber loss"),
        importance=least_squares.compute_weight_importance(basis.column_stds, raw_coefficients[1:]),
    )


def _compute_standard_error(residuals: Array, cutoff: float, rank: int) -> float | None:
    """Return the robust s in s²(XᵀX)⁻¹ (Huber, Robust Statistics, 1981, section 7.6)."""
    row_count, is_inlier = len(residuals), abs(residuals) <= cutoff
    if not is_inlier.any():
        return None
    clipped, inlier_fraction = np.clip(residuals, -cutoff, cutoff), is_inlier.mean()
    correction = 1 + rank * is_inlier.var(ddof=1) / (row_count * inlier_fraction**2)
    return float(np.sqrt(clipped @ clipped / (row_count - rank)) * correction / inlier_fraction)


def estimate_cost(shape: ProblemShape, settings: HuberSettings) -> Cost:
    return irls.estimate_irls_cost(shape, min(settings.iterations, 10), vector_count=8)


HUBER = Family(
    "huber",
    "Huber robust regression",
    "Linear regression that gives less weight to rows far from the line. "
    "Use it when the target has outliers.",
    HuberSettings,
    fit_huber,
    estimate_cost,
    is_unpenalized=True,
)
