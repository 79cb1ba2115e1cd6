"""Ridge regression: minimise ‖y − b − Xw‖² + penalty · ‖w‖².

The covariance of the coefficients is estimated from bootstrap samples.
"""

from typing import Annotated

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.linalg import multiply_matrices
from regstudio.base.memory import Cost
from regstudio.base.settings import DefaultRange, Settings, declare_setting, require_between
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers import least_squares
from regstudio.models.solvers.least_squares import CenteredColumns
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.base import Estimate
from regstudio.prediction.predictors.linear import LinearPredictor

INTERVAL_METHOD = IntervalMethod(
    "bootstrap interval", "It assumes a linear relationship, and errors of one size."
)


class RidgeSettings(Settings, frozen=True):
    """The settings of ridge regression."""

    penalty: Annotated[
        float,
        require_between(0),
        declare_setting(
            "Ridge strength (lambda)",
            "Shrinks the coefficients. Raise it if the model overfits.",
            tune=DefaultRange(0.001, 100, is_log=True),
        ),
    ] = 1.0
    bootstraps: Annotated[
        int,
        require_between(5, 500),
        declare_setting("Bootstrap samples", "More give a steadier interval.", expert=True),
    ] = 30


def fit_ridge(problem: Problem, settings: RidgeSettings) -> Fit:
    """Fit ridge regression by eigendecomposition of the penalised Gram matrix."""
    from scipy.linalg import eigh

    y, (center, x, gram, column_stds) = problem.y, CenteredColumns.from_matrix(problem.x)
    # Normalising the columns keeps small eigenvalues accurate when feature scaling is disabled.
    column_norms = np.sqrt(gram.diagonal() + settings.penalty)
    column_norms[column_norms == 0] = 1
    gram.flat[:: len(gram) + 1] += settings.penalty
    eigenvalues, eigenvectors = eigh(gram / np.outer(column_norms, column_norms))
    is_retained = eigenvalues > 1e-13 * max(eigenvalues[-1], 1)
    inverse_root = (
        eigenvectors[:, is_retained] / np.sqrt(eigenvalues[is_retained]) / column_norms[:, None]
    )

    weights = inverse_root @ ((y - y.mean()) @ x @ inverse_root)
    fitted = x @ weights + y.mean()
    effective_dof = 1 + is_retained.sum() - settings.penalty * np.sum(inverse_root**2)
    noise_std = float(np.sqrt(np.sum((y - fitted) ** 2) / max(len(y) - effective_dof, 1)))
    covariance_root = None
    if problem.needs_spread:
        covariance_root = _bootstrap_covariance_root(
            problem, x, y - fitted, inverse_root, settings.bootstraps
        )
        covariance_root[0] -= center @ covariance_root[1:]
    predictor = LinearPredictor(
        float(y.mean() - center @ weights), weights, noise_std, covariance_root
    )

    def predict_out_of_sample() -> Estimate:
        loadings = multiply_matrices(x, inverse_root)
        leverage = 1 / len(y) + np.einsum("ij,ij->i", loadings, loadings)
        point = least_squares.predict_leave_one_out(y, fitted, leverage, noise_std).point
        return predictor.compute_estimate(problem.x)._replace(point=point)

    return Fit(
        predictor,
        INTERVAL_METHOD,
        facts={"parameters": len(weights) + 1, "effective_parameters": float(effective_dof)},
        importance=least_squares.compute_weight_importance(column_stds, weights),
        predict_out_of_sample=predict_out_of_sample,
    )


def _bootstrap_covariance_root(
    problem: Problem, x: Array, residuals: Array, inverse_root: Array, sample_count: int
) -> Array:
    """Return a root of the coefficients' covariance, of shape (columns + 1, sample_count).

    The wild bootstrap flips residual signs at random, so all samples share one factorisation.
    """
    rng = problem.create_rng()
    perturbations = np.empty((x.shape[1] + 1, sample_count))
    for start in range(0, sample_count, 32):
        batch = slice(start, min(start + 32, sample_count))
        signs = rng.integers(0, 2, (batch.stop - start, len(x)), dtype=np.int8) * 2 - 1
        resampled = signs * residuals
        perturbations[0, batch] = resampled.mean(axis=1)
        perturbations[1:, batch] = multiply_matrices(resampled, x).T
    perturbations[1:] = multiply_matrices(
        inverse_root, multiply_matrices(inverse_root.T, perturbations[1:])
    )
    return perturbations / np.sqrt(sample_count)


def estimate_cost(shape: ProblemShape, settings: RidgeSettings) -> Cost:
    """Estimate the memory and time of a fit, including the bootstrap."""
    row_count, column_count = shape
    operation_count = (
        row_count * column_count * (column_count + 2 * settings.bootstraps) + 10 * column_count**3
    )
    return Cost(row_count * (16 * column_count + 350) + 48 * column_count**2, operation_count / 2e9)


RIDGE = Family(
    "ridge",
    "Ridge regression",
    "Linear regression with shrunken coefficients. Steadier when features are many or correlated.",
    RidgeSettings,
    fit_ridge,
    estimate_cost,
    supports_loo=lambda _: True,
)
