"""Linear quantile regression: minimise the mean of max(q · r, (q − 1) · r), with r = y − b − Xw.

Two more fits, at quantiles that differ by the confidence level, give the interval's bounds.
"""

from collections.abc import Callable
from statistics import NormalDist
from typing import Annotated, NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_count
from regstudio.base.memory import Cost
from regstudio.base.notes import Note
from regstudio.base.settings import DefaultRange, Settings, declare_setting, require_between
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers import irls, least_squares
from regstudio.models.solvers.convergence import MAX_ITERATIONS, SolverHistory
from regstudio.models.solvers.irls import (
    OrthogonalBasis,
    build_cholesky_solver,
    compute_robust_scale,
)
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.linear import LinearPredictor, QuantilePredictor

# The Frisch–Newton interior-point method (Portnoy and Koenker, 1997), with a ridge penalty.
#
# Each residual is positive_residuals − negative_residuals, both above 0. Each row has a dual in
# (0, 1), and dual_slack = 1 − dual. At the optimum, Zᵀ(dual − 1 + q) = penalty · coefficients,
# and positive_residuals · dual_slack = negative_residuals · dual = 0.
# Newton steps with Mehrotra's correction reduce those two products to 0 together.

# The fit converges when the duality gap is below this fraction of the loss.
DUALITY_GAP_TOLERANCE = 1e-10
# The maximum step, as a fraction of the distance to the boundary of the feasible region.
FRACTION_TO_BOUNDARY = 0.99


class PrimalDualPoint(NamedTuple):
    """The primal and dual variables, or a search direction in them."""

    coefficients: Array
    positive_residuals: Array
    negative_residuals: Array
    dual: Array
    dual_slack: Array

    def compute_duality_gap(self) -> float:
        return float(
            self.positive_residuals @ self.dual_slack + self.negative_residuals @ self.dual
        )

    def take_step(self, direction: PrimalDualPoint, use_common_length: bool) -> PrimalDualPoint:
        """Return the point after the longest step along `direction` that keeps it interior.

        The primal and dual step lengths may differ; a penalty requires `use_common_length`.
        """
        shrink_rates = [
            -(step / value).min() for value, step in zip(self[1:], direction[1:], strict=True)
        ]
        primal_length, dual_length = (
            FRACTION_TO_BOUNDARY / max(*pair, FRACTION_TO_BOUNDARY)
            for pair in (shrink_rates[:2], shrink_rates[2:])
        )
        if use_common_length:
            primal_length = dual_length = min(primal_length, dual_length)
        step_lengths = primal_length, primal_length, primal_length, dual_length, dual_length
        return PrimalDualPoint(
            *(a + length * b for a, b, length in zip(self, direction, step_lengths, strict=True))
        )


def minimize_pinball_loss(
    basis: OrthogonalBasis, y: Array, quantile: float, history: SolverHistory
) -> Array:
    """Minimise the penalised pinball loss at `quantile` by the interior-point method.

    `y` is standardised, of shape (rows,). Return coefficients in `basis`, of shape (basis.rank,).
    """
    point, is_penalized = _build_initial_point(basis, y, quantile), bool(basis.penalty_matrix.any())
    residuals = y - basis.compute_linear_predictor(point.coefficients)
    reference_loss = len(y) * compute_robust_scale(y)
    while history.is_running:
        solve_newton = _build_newton_solver(basis, point, residuals, quantile)
        affine_step, gap = solve_newton(0.0, 0.0), point.compute_duality_gap()
        barrier = (
            (point.take_step(affine_step, is_penalized).compute_duality_gap() / gap) ** 3
            * gap
            / (2 * len(y))
        )
        direction = solve_newton(
            (barrier - affine_step.positive_residuals * affine_step.dual_slack) / point.dual_slack,
            (barrier - affine_step.negative_residuals * affine_step.dual) / point.dual,
        )
        point = point.take_step(direction, is_penalized)
        residuals = y - basis.compute_linear_predictor(point.coefficients)
        loss = (abs(residuals).sum() + (2 * quantile - 1) * residuals.sum()) / 2
        # Clip the loss in the tolerance: it is 0 for a perfect fit, and an outlier inflates it.
        history.record_iteration(
            loss / len(y),
            point.compute_duality_gap()
            <= DUALITY_GAP_TOLERANCE * np.clip(loss, 1e-4 * reference_loss, reference_loss),
        )
    return point.coefficients


def _build_initial_point(basis: OrthogonalBasis, y: Array, quantile: float) -> PrimalDualPoint:
    """Return an interior point from least squares, with the intercept shifted to `quantile`."""
    coefficients = basis.compute_negative_gradient(y, np.zeros(basis.rank)) / len(y)
    coefficients[0] += np.quantile(y - basis.compute_linear_predictor(coefficients), quantile)
    residuals = y - basis.compute_linear_predictor(coefficients)
    margin = abs(residuals).mean() + 1e-6
    positive_residuals = np.maximum(residuals, 0) + margin
    negative_residuals = np.maximum(-residuals, 0) + margin
    return PrimalDualPoint(
        coefficients,
        positive_residuals,
        negative_residuals,
        np.full(len(y), 1 - quantile),
        np.full(len(y), quantile),
    )


def _build_newton_solver(
    basis: OrthogonalBasis, point: PrimalDualPoint, residuals: Array, quantile: float
) -> Callable[[Array | float, Array | float], PrimalDualPoint]:
    """Return a function from target positive and negative residuals to the Newton direction.

    All of its calls share one factorisation.
    """
    positive_ratio = point.positive_residuals / point.dual_slack
    negative_ratio = point.negative_residuals / point.dual
    row_weights = 1 / (positive_ratio + negative_ratio)
    solve = build_cholesky_solver(basis.compute_hessian(row_weights))
    negative_gradients = quantile - point.dual_slack

    def solve_newton(
        positive_target: Array | float, negative_target: Array | float
    ) -> PrimalDualPoint:
        shifted_residuals = residuals - positive_target + negative_target
        coefficient_step = solve(
            basis.compute_negative_gradient(
                row_weights * shifted_residuals + negative_gradients, point.coefficients
            )
        )
        dual_step = row_weights * (
            shifted_residuals - basis.compute_linear_predictor(coefficient_step)
        )
        return PrimalDualPoint(
            coefficient_step,
            positive_target - point.positive_residuals + positive_ratio * dual_step,
            negative_target - point.negative_residuals - negative_ratio * dual_step,
            dual_step,
            -dual_step,
        )

    return solve_newton


INTERVAL_METHOD = IntervalMethod(
    "quantile interval", "It assumes that the outer quantiles are linear too."
)
MIN_RELATIVE_SPREAD = 0.05  # relative to the mean absolute residual


class QuantileSettings(Settings, frozen=True):
    """The settings of quantile regression."""

    quantile: Annotated[
        float,
        require_between(0.01, 0.99),
        declare_setting(
            "Central quantile", "The share of values below the prediction; 0.5 is the median."
        ),
    ] = 0.5
    l2: Annotated[
        float,
        require_between(0, 1000),
        declare_setting(
            "L2 regularisation",
            "Shrinks the standardised coefficients; 0 leaves them free.",
            tune=DefaultRange(1e-6, 0.01, is_log=True),
        ),
    ] = 0.0
    iterations: Annotated[
        int,
        require_between(1, MAX_ITERATIONS),
        declare_setting(
            "Maximum iterations per quantile", "The optimum usually takes 10 to 60.", expert=True
        ),
    ] = 200


def fit_quantile(problem: Problem, settings: QuantileSettings) -> Fit:
    """Fit the central quantile and, if an interval is needed, the two outer quantiles."""
    basis, target_median = irls.OrthogonalBasis(problem, settings.l2), np.median(problem.y)
    y, quantiles = (problem.y - target_median) / problem.target_scale, [settings.quantile]
    if problem.needs_spread:
        quantiles += compute_outer_quantiles(settings.quantile, problem.confidence_level)
    coefficients, histories = np.empty((len(basis.back_transform), len(quantiles))), []
    for index, quantile in enumerate(quantiles):
        progress_range = index / len(quantiles), (index + 1) / len(quantiles)
        history = SolverHistory(
            problem.progress.part(*progress_range, f"Quantile {quantile:.3g}"), settings.iterations
        )
        coefficients[:, index] = basis.back_transform @ minimize_pinball_loss(
            basis, y, quantile, history
        )
        histories.append(history)
    coefficients *= problem.target_scale
    coefficients[0] += target_median

    intercept, weights = float(coefficients[0, 0]), coefficients[1:, 0].copy()
    residuals = problem.y - intercept - problem.x @ weights
    noise_std = least_squares.compute_residual_std(problem, residuals, basis.rank)
    worst_history = max(
        histories, key=lambda history: (not history.has_converged, len(history.losses))
    )
    notes = (
        least_squares.build_collinearity_notes(problem, basis.collinear_columns)
        + worst_history.build_notes()
    )
    predictor = LinearPredictor(
        intercept, weights, noise_std, collinear_columns=basis.collinear_columns
    )
    if problem.needs_spread:
        residual_scale = float(abs(residuals).mean()) if basis.rank < basis.row_count else noise_std
        predictor = QuantilePredictor(
            intercept,
            weights,
            noise_std,
            collinear_columns=basis.collinear_columns,
            bound_coefficients=coefficients[:, 1:].copy(),
            bound_z_score=NormalDist().inv_cdf((1 + problem.confidence_level) / 2),
            min_spread=MIN_RELATIVE_SPREAD * residual_scale,
        )
        notes += _build_crossing_notes(
            np.minimum(*predictor.compute_half_widths(problem.x)) / problem.target_scale
        )
    return Fit(
        predictor,
        INTERVAL_METHOD,
        notes,
        facts={
            "parameters": basis.rank,
            "quantiles": ", ".join(f"{quantile:.4g}" for quantile in sorted(quantiles)),
            **worst_history.build_facts(),
        },
        curves=histories[0].build_curves(problem, "Pinball loss, standardised"),
        importance=least_squares.compute_weight_importance(basis.column_stds, weights),
    )


def compute_outer_quantiles(central_quantile: float, confidence_level: float) -> list[float]:
    """Return the lower and upper quantiles of an interval at `confidence_level`.

    The tails are equal unless `central_quantile` lies in one; that tail then shrinks to exclude it.
    """
    tail_probability = 1 - confidence_level
    lower_quantile = tail_probability / 2
    if central_quantile <= lower_quantile + 1e-9:
        lower_quantile = central_quantile / 2
    elif 1 - central_quantile <= lower_quantile + 1e-9:
        lower_quantile = tail_probability - (1 - central_quantile) / 2
    return [lower_quantile, lower_quantile + confidence_level]


def _build_crossing_notes(half_widths: Array) -> list[Note]:
    """Return a note if an outer quantile crosses the central one (a negative half-width)."""
    crossing_count = int((half_widths < -1e-6).sum())
    text = (
        "An outer quantile crosses the central one at "
        f"{format_count(crossing_count, 'training row')}."
    )
    return [Note(text, advice="The bound is kept on its own side there.")] if crossing_count else []


def estimate_cost(shape: ProblemShape, settings: QuantileSettings) -> Cost:
    iteration_count = min(settings.iterations, round(4 * np.log10(shape.row_count + 1) ** 1.3))
    return irls.estimate_irls_cost(shape, 3 * iteration_count, vector_count=28, penalty=settings.l2)


QUANTILE = Family(
    "quantile",
    "Quantile regression",
    "A line through the median, or another quantile, with a line for each bound. "
    "Resists outliers, and follows a spread that grows or is lopsided.",
    QuantileSettings,
    fit_quantile,
    estimate_cost,
    is_unpenalized=True,
)
