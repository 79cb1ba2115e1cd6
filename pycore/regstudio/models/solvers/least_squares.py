"""Least squares on centred, scaled columns, shared by the linear families."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_quoted_list
from regstudio.base.linalg import (
    compute_column_products,
    compute_gram,
    compute_upper_cholesky,
    invert_upper_triangular,
    multiply_matrices,
)
from regstudio.base.notes import Note
from regstudio.models.family import FeatureImportance, Problem
from regstudio.prediction.predictors.base import Estimate
from regstudio.prediction.predictors.kernels import compute_squared_norms


class CenteredColumns(NamedTuple):
    """Mean-centred columns with their Gram matrix and standard deviations."""

    center: Array
    x: Array  # column-major; a constant column is exactly 0
    gram_matrix: Array  # xᵀx
    column_stds: Array

    @classmethod
    def from_matrix(cls, x: Array) -> CenteredColumns:
        """Centre a copy of `x`, which has shape (row_count, column_count)."""
        # In column-major order NumPy uses pairwise summation, so the means have full precision.
        x = x.copy(order="F")
        center = x.sum(axis=0) / len(x)
        x -= center
        gram = compute_gram(x)
        # Centring a constant leaves only rounding error, which must not be scaled up.
        is_constant = gram.diagonal() <= len(x) * (1e-14 * center) ** 2
        x[:, is_constant] = gram[is_constant] = gram[:, is_constant] = 0
        return cls(center, x, gram, np.sqrt(gram.diagonal() / len(x)))


# A column is collinear if less than this fraction of its norm is orthogonal to earlier columns.
# A tenth-degree polynomial (NIST's Filip) is above it; an exact duplicate's rounding error, below.
COLLINEARITY_TOLERANCE = 1e-10
MAX_REFINEMENT_CELLS = 5_000
# Up to this variance inflation, the normal equations retain about 11 digits. Above it, use QR.
MAX_VARIANCE_INFLATION = 1e4


@dataclass(frozen=True)
class LeastSquaresSolution:
    intercept: float
    weights: Array  # 0 for collinear columns
    covariance_root: Array  # square root of the covariance of (intercept, weights), for unit noise
    collinear_columns: tuple[int, ...]

    @property
    def rank(self) -> int:
        return self.covariance_root.shape[1]


def solve_least_squares(
    columns: CenteredColumns, y: Array, penalty: float = 0
) -> LeastSquaresSolution:
    """Minimise mean squared error + penalty · ‖standardised weights‖².

    `y` has shape (row_count,). Without a penalty, only the first of a set of collinear columns is
    retained; a penalty distributes the effect among them.
    """
    row_count, column_count = columns.x.shape
    column_norms = np.where(columns.column_stds > 0, columns.column_stds * row_count**0.5, np.inf)
    y_mean = y.sum() / row_count
    arguments = columns, column_norms, y - y_mean, penalty
    independent, r_inverse, scaled_weights = _solve_by_cholesky(*arguments) or _solve_by_qr(
        *arguments
    )
    weights, covariance_root = (
        np.zeros(column_count),
        np.zeros((column_count + 1, len(independent) + 1)),
    )
    weights[independent] = scaled_weights / column_norms[independent]
    covariance_root[1 + independent, 1:] = r_inverse / column_norms[independent, None]
    covariance_root[0] = -columns.center @ covariance_root[1:]
    covariance_root[0, 0] = row_count**-0.5
    collinear = tuple(sorted(set(range(column_count)).difference(independent.tolist())))
    return LeastSquaresSolution(
        float(y_mean - columns.center @ weights), weights, covariance_root, collinear
    )


class _Factorization(NamedTuple):
    """The solution for columns scaled to unit norm."""

    independent_columns: Array
    r_inverse: Array  # inverse of the upper triangular factor R
    weights: Array


def _solve_by_cholesky(
    columns: CenteredColumns, column_norms: Array, y: Array, penalty: float
) -> _Factorization | None:
    """Solve the normal equations, which is several times faster than QR.

    Return None unless every column is either exactly collinear or far from collinear.
    """
    identity = np.eye(len(column_norms))
    gram = columns.gram_matrix / column_norms / column_norms[:, None] + penalty * identity
    try:
        # With jitter, collinear columns do not fail the factorisation; they give small pivots.
        is_independent = (
            compute_upper_cholesky(gram + 1e-12 * identity).diagonal() ** 2
            > 1 / MAX_VARIANCE_INFLATION
        )
        independent, dependent = is_independent.nonzero()[0], (~is_independent).nonzero()[0]
        if not len(independent) or (penalty and len(dependent)):
            return None
        r_inverse = invert_upper_triangular(
            compute_upper_cholesky(gram[independent][:, independent])
        )
    except np.linalg.LinAlgError:
        return None
    if not compute_squared_norms(r_inverse).max() <= MAX_VARIANCE_INFLATION:
        return None
    if len(dependent):
        # `gram` is too imprecise to prove collinearity: check the residuals on earlier columns.
        combinations = -identity[:, dependent]
        combinations[independent] = (
            r_inverse
            @ (r_inverse.T @ gram[independent][:, dependent])
            * (independent[:, None] < dependent)
        )
        residuals = multiply_matrices(columns.x, combinations / column_norms[:, None])
        if compute_squared_norms(residuals.T).max() > COLLINEARITY_TOLERANCE**2:
            return None
    xty = compute_column_products(columns.x, y) / column_norms
    return _Factorization(independent, r_inverse, r_inverse @ (xty[independent] @ r_inverse))


def _solve_by_qr(
    columns: CenteredColumns, column_norms: Array, y: Array, penalty: float
) -> _Factorization:
    """Solve by QR factorisation of [x, y], dropping collinear columns."""
    from scipy.linalg import solve_triangular

    row_count, column_count = columns.x.shape
    augmented = np.empty((row_count, column_count + 1), order="F")
    np.divide(columns.x, column_norms, out=augmented[:, :column_count])
    augmented[:, column_count] = y
    r_factor = _compute_r_factor(augmented)
    if penalty:
        r_factor = _compute_r_factor(
            np.vstack([r_factor, np.sqrt(penalty) * np.eye(column_count, column_count + 1)])
        )
    r_factor, independent = _drop_collinear_columns(r_factor)
    rank = len(independent)
    right_hand_sides = np.column_stack([np.eye(rank), r_factor[:rank, -1]])
    solution = solve_triangular(r_factor[:rank, :rank], right_hand_sides)
    return _Factorization(independent, solution[:, :-1], solution[:, -1])


def refine_solution(solution: LeastSquaresSolution, x: Array, y: Array) -> LeastSquaresSolution:
    """Apply one step of iterative refinement if `x` has at most MAX_REFINEMENT_CELLS cells.

    This recovers the digits that QR loses with nearly collinear columns and large residuals. It
    needs Xᵀr without rounding error, which is too slow for larger fits.
    """
    if x.size > MAX_REFINEMENT_CELLS:
        return solution
    (x_high, x_low), residuals = (
        _split_significand(x),
        y - x @ solution.weights - solution.intercept,
    )
    high, low = _split_significand(residuals)
    exact_products = np.array([math.fsum(column) for column in (x_high.T * high).tolist()])
    gradient = np.append(math.fsum(residuals), exact_products + low @ x_high + residuals @ x_low)
    step = solution.covariance_root @ (gradient @ solution.covariance_root)
    intercept, weights = float(solution.intercept + step[0]), solution.weights + step[1:]
    return replace(solution, intercept=intercept, weights=weights)


def _split_significand(values: Array) -> tuple[Array, Array]:
    """Return the (high, low) parts of Veltkamp's split. A product of two high parts is exact."""
    scaled = values * (2**27 + 1)
    high = scaled - (scaled - values)
    return high, values - high


def _compute_r_factor(matrix: Array) -> Array:
    from scipy.linalg import qr

    return qr(matrix, mode="raw", overwrite_a=True, check_finite=False)[1]


def _drop_collinear_columns(r_factor: Array) -> tuple[Array, Array]:
    """Return R without collinear columns, and the retained indices. R's last column is y."""
    from scipy.linalg import qr_delete

    independent, column = list(range(r_factor.shape[1] - 1)), 0
    rotation = np.eye(len(r_factor), order="F")
    while column < len(independent):
        if column < len(r_factor) and abs(r_factor[column, column]) > COLLINEARITY_TOLERANCE:
            column += 1
        else:
            rotation, r_factor = qr_delete(
                rotation, r_factor, column, which="col", overwrite_qr=True, check_finite=False
            )
            del independent[column]
    return r_factor, np.array(independent, dtype=np.intp)


def build_collinearity_notes(problem: Problem, collinear: tuple[int, ...]) -> list[Note]:
    """Return a warning that names the `collinear` columns, if there are any."""
    if not collinear:
        return []
    names = format_quoted_list(problem.terms[column] for column in collinear)
    text = f"Left out as constant or collinear with earlier columns: {names}."
    return [Note(text, "warning", "The coefficients of those earlier columns carry their effect.")]


def compute_residual_std(problem: Problem, residuals: Array, parameter_count: float) -> float:
    """Return the residual standard deviation, or the target's if no degrees of freedom remain."""
    degrees_of_freedom = len(residuals) - parameter_count
    return (
        float(np.sqrt(residuals @ residuals / degrees_of_freedom))
        if degrees_of_freedom > 0
        else problem.target_scale
    )


def compute_weight_importance(column_stds: Array, weights: Array) -> FeatureImportance:
    """Return the absolute standardised coefficients as feature importances."""
    return FeatureImportance("Size of the standardised coefficient", abs(weights) * column_stds)


def predict_leave_one_out(y: Array, fitted: Array, leverage: Array, noise_std: float) -> Estimate:
    """Return the leave-one-out estimates of a linear smoother; NaN for rows with leverage 1."""
    leverage_complement = np.where(leverage < 1 - 1e-8, 1 - leverage, np.nan)
    return Estimate.from_symmetric_spread(
        y - (y - fitted) / leverage_complement, noise_std / np.sqrt(leverage_complement)
    )
