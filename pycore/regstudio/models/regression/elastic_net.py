"""Elastic net: minimise ‖y − b − Xw‖² / 2n + penalty · (ratio · ‖w‖₁ + (1 − ratio) · ‖w‖² / 2s).

The columns are standardised, and s is the target's standard deviation. As in glmnet, dividing by s
puts both parts of the penalty in the target's units.

`sklearn.linear_model.enet_path` is not used: the first fit would wait for scikit-learn to load, and
without `_take_active_set_step` it converges slowly on correlated columns.
"""

from typing import Annotated

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_count, format_quoted_list
from regstudio.base.memory import Cost
from regstudio.base.notes import Note
from regstudio.base.settings import DefaultRange, Settings, declare_setting, require_between
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers import least_squares
from regstudio.models.solvers.convergence import MAX_ITERATIONS, SolverHistory
from regstudio.models.solvers.irls import build_cholesky_solver
from regstudio.models.solvers.least_squares import CenteredColumns
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.linear import LinearPredictor

INTERVAL_METHOD = IntervalMethod(
    "residual interval", "It assumes a linear relationship, and errors of one size."
)
DEFAULT_PENALTY = 0.01  # relative to the target's standard deviation


class ElasticNetSettings(Settings, frozen=True):
    """The settings of the elastic net."""

    penalty: Annotated[
        Annotated[float, require_between(0)] | None,
        declare_setting(
            "Overall penalty (lambda)",
            "Shrinks the coefficients; 0 is least squares. In the target's units, as in glmnet.",
            tune=DefaultRange(0.0001, 1, is_log=True, target_scale_power=1),
            blank="1% of the target's standard deviation",
        ),
    ] = None
    l1_ratio: Annotated[
        float,
        require_between(0, 1),
        declare_setting(
            "L1 mixing ratio",
            "0 is ridge, which keeps every feature; 1 is the lasso, which drops the weak ones.",
            tune=DefaultRange(0, 1),
        ),
    ] = 0.5
    iterations: Annotated[
        int,
        require_between(1, MAX_ITERATIONS),
        declare_setting("Maximum iterations", "Passes of coordinate descent.", expert=True),
    ] = 500
    tolerance: Annotated[
        float,
        require_between(1e-12, 1),
        declare_setting(
            "Convergence tolerance",
            "The fit ends once no standardised coefficient changes by more than this.",
            expert=True,
        ),
    ] = 1e-6


def fit_elastic_net(problem: Problem, settings: ElasticNetSettings) -> Fit:
    """Fit the elastic net by coordinate descent on the standardised columns and target."""
    y, scale = problem.y, problem.target_scale
    center, x, gram, column_stds = CenteredColumns.from_matrix(problem.x)
    column_scales, centered_y = np.where(column_stds > 0, column_stds, np.inf), y - y.mean()
    gram /= len(y) * np.outer(column_scales, column_scales)
    correlations = centered_y @ x / (len(y) * scale * column_scales)

    penalty = DEFAULT_PENALTY if settings.penalty is None else settings.penalty / scale
    np.fill_diagonal(gram, 1 + penalty * (1 - settings.l1_ratio))
    history = SolverHistory(problem.progress, settings.iterations)
    standardized_weights = _run_coordinate_descent(
        gram, correlations, penalty * settings.l1_ratio, settings.tolerance, history
    )

    weights = standardized_weights * scale / column_scales
    intercept, nonzero_count = float(y.mean() - center @ weights), int(np.count_nonzero(weights))
    noise_std = least_squares.compute_residual_std(
        problem, centered_y - x @ weights, nonzero_count + 1
    )
    return Fit(
        LinearPredictor(intercept, weights, noise_std),
        INTERVAL_METHOD,
        history.build_notes() + _build_sparsity_notes(problem, weights),
        facts={
            "parameters": nonzero_count + 1,
            "zero_coefficients": len(weights) - nonzero_count,
            "penalty": penalty * scale,
            **history.build_facts(),
        },
        curves=history.build_curves(problem, "Penalised loss, standardised"),
        importance=least_squares.compute_weight_importance(column_stds, weights),
    )


def _run_coordinate_descent(
    gram: Array, correlations: Array, l1: float, tolerance: float, history: SolverHistory
) -> Array:
    """Return the w that minimises wᵀ · gram · w / 2 − correlations · w + l1 · ‖w‖₁.

    `gram` has shape (columns, columns) and a constant diagonal; `correlations` has (columns,).
    """
    weights, negative_gradient = np.zeros(len(gram)), correlations.copy()
    diagonal = gram.item(0)
    while history.is_running:
        old_weights = weights.copy()
        for column, old_weight in enumerate(old_weights.tolist()):
            partial_corr = negative_gradient.item(column) + diagonal * old_weight
            new_weight = (max(partial_corr - l1, 0.0) + min(partial_corr + l1, 0.0)) / diagonal
            if new_weight != old_weight:
                weights[column] = new_weight
                negative_gradient -= (new_weight - old_weight) * gram[column]
        has_converged = bool(abs(weights - old_weights).max() <= tolerance)
        # An active-set step costs about one pass for every 200 columns.
        is_due = len(history.losses) % (1 + np.count_nonzero(weights) // 200) == 0
        if (
            is_due
            and not has_converged
            and (not l1 or (np.sign(weights) == np.sign(old_weights)).all())
        ):
            _take_active_set_step(gram, negative_gradient, l1, weights)
            negative_gradient = correlations - gram @ weights
        loss = (1 - weights @ (correlations + negative_gradient)) / 2 + l1 * abs(weights).sum()
        history.record_iteration(loss, has_converged)
    return weights


def _take_active_set_step(gram: Array, negative_gradient: Array, l1: float, weights: Array) -> None:
    """Apply a Newton step to the nonzero `weights` in place, truncated at the first sign change.

    Coordinate descent alone takes thousands of passes over correlated columns.
    """
    active = np.flatnonzero(weights)
    active_gram = gram[np.ix_(active, active)]
    active_descent = negative_gradient[active] - l1 * np.sign(weights[active])
    # Damping handles collinear columns; iterative refinement removes its bias for the others.
    solve = build_cholesky_solver(active_gram + 1e-9 * np.eye(len(active)))
    step = np.zeros(len(active))
    for _ in range(3):
        step += solve(active_descent - active_gram @ step)
    overshoot = (-step / weights[active]).max() if l1 else 0
    weights[active] += step / max(overshoot, 1)


def _build_sparsity_notes(problem: Problem, weights: Array) -> list[Note]:
    """Return a note that lists the terms with zero coefficients, if there are any."""
    terms = [term for term, weight in zip(problem.terms, weights, strict=True) if not weight]
    if len(terms) == len(weights):
        text = "Every coefficient is zero, so the model predicts the mean."
        return [Note(text, "warning", "Lower the penalty.")]
    text = (
        f"The fit set {format_count(len(terms), 'coefficient')} to zero: "
        f"{format_quoted_list(terms)}."
    )
    return [Note(text)] if terms else []


def estimate_cost(shape: ProblemShape, _: ElasticNetSettings) -> Cost:
    """Estimate the memory and time of a fit."""
    row_count, column_count = shape
    operation_count = row_count * column_count * (column_count + 40) + 3 * column_count**3
    memory_bytes = 8 * row_count * (column_count + 4) + 24 * column_count * (
        column_count + min(row_count, column_count)
    )
    return Cost(memory_bytes, operation_count / 4e9 + column_count * 2e-4)


ELASTIC_NET = Family(
    "elastic_net",
    "Elastic net",
    "Linear regression that shrinks its coefficients and sets the weak ones to zero. "
    "Use it to select among many features.",
    ElasticNetSettings,
    fit_elastic_net,
    estimate_cost,
)
