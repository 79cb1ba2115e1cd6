"""Ordinary least squares: minimise ‖y − b − Xw‖².

With normal, homoscedastic errors, a new target is t-distributed about the prediction, with variance
s²(1 + xᵀ(XᵀX)⁻¹x).
"""

import numpy as np
from msgspec.structs import replace

from regstudio.base.formatting import format_count
from regstudio.base.memory import Cost
from regstudio.base.notes import Fix, Note
from regstudio.base.settings import Settings
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers import least_squares
from regstudio.models.solvers.least_squares import CenteredColumns
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.base import Estimate
from regstudio.prediction.predictors.linear import LinearPredictor

INTERVAL_METHOD = IntervalMethod(
    "analytical t interval", "It assumes a linear relationship, and normal errors of one size."
)


class LinearSettings(Settings, frozen=True):
    pass


def fit_linear(problem: Problem, _: LinearSettings) -> Fit:
    """Fit ordinary least squares, with closed-form leave-one-out predictions."""
    x, y = problem.x, problem.y
    columns = CenteredColumns.from_matrix(x)
    solution = least_squares.refine_solution(least_squares.solve_least_squares(columns, y), x, y)
    # With noise_std=1, the variance of the mean at a training row is that row's leverage.
    unit_predictor = LinearPredictor(
        solution.intercept, solution.weights, 1.0, solution.covariance_root
    )
    fitted, residual_dof = unit_predictor.predict(x), len(y) - solution.rank
    notes = least_squares.build_collinearity_notes(problem, solution.collinear_columns)
    if not residual_dof:
        notes.append(_build_saturation_note(len(y)))
    noise_std = (
        float(np.sqrt(np.sum((y - fitted) ** 2) / residual_dof))
        if residual_dof
        else problem.target_scale
    )

    def predict_out_of_sample() -> Estimate:
        return least_squares.predict_leave_one_out(
            y, fitted, unit_predictor.compute_mean_variance(x), noise_std
        )

    return Fit(
        replace(
            unit_predictor,
            noise_std=noise_std,
            covariance_root=solution.covariance_root * noise_std,
            degrees_of_freedom=residual_dof or None,
            collinear_columns=solution.collinear_columns,
        ),
        INTERVAL_METHOD,
        notes,
        facts={"parameters": solution.rank, "residual_standard_deviation": noise_std},
        importance=least_squares.compute_weight_importance(columns.column_stds, solution.weights),
        predict_out_of_sample=predict_out_of_sample,
    )


def _build_saturation_note(row_count: int) -> Note:
    return Note(
        f"There are as many coefficients as the {format_count(row_count, 'training row')}, so the "
        "fit passes through every one and has no standard errors.",
        "critical",
        "Use fewer features, or a model with a penalty.",
        (Fix("Use ridge regression", {"model": "ridge"}),),
    )


def estimate_cost(shape: ProblemShape, _: LinearSettings) -> Cost:
    """Estimate the memory and time of a fit."""
    row_count, column_count = shape
    return Cost(
        16 * row_count * (column_count + 2) + 40 * column_count**2,
        row_count * column_count * (column_count + 30) / 3.5e9,
    )


LINEAR = Family(
    "linear",
    "Linear regression",
    "A weighted sum of the features. Instant, and the easiest to explain: start here. "
    "It cannot follow curves or interactions.",
    LinearSettings,
    fit_linear,
    estimate_cost,
    supports_loo=lambda _: True,
    is_unpenalized=True,
)
