"""Iteratively reweighted least squares: the inner step of Huber, quantile and GLM fits.

This calls SciPy at every size. `base.linalg` uses NumPy for small arrays, which rounds differently.
"""

from collections.abc import Callable

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.linalg import compute_gram, multiply_matrices
from regstudio.base.memory import Cost
from regstudio.models.family import Problem, ProblemShape
from regstudio.models.solvers import least_squares
from regstudio.models.solvers.least_squares import CenteredColumns


class OrthogonalBasis:
    """The design matrix Z: the intercept and columns, orthogonalised and scaled to unit RMS.

    Z has shape (row_count, rank), comes from one factorisation, and has a constant first column.
    The normal equations on Z are both fast and well conditioned.
    """

    def __init__(self, problem: Problem, penalty: float = 0) -> None:
        columns, self.row_count = CenteredColumns.from_matrix(problem.x), len(problem.y)
        solution, self.column_stds = (
            least_squares.solve_least_squares(columns, problem.y, penalty),
            columns.column_stds,
        )
        self.collinear_columns, self.rank = solution.collinear_columns, solution.rank
        # A constant column gets a zero coefficient, with or without a penalty.
        solution.covariance_root[1:][self.column_stds == 0] = 0
        # Maps coefficients of Z to (intercept, weights).
        self.back_transform = solution.covariance_root * np.sqrt(self.row_count)
        self.design_matrix = np.asfortranarray(
            multiply_matrices(self.back_transform[1:].T, columns.x.T).T
        )
        self.design_matrix[:, 0] = 1
        self.penalty_matrix = np.zeros((self.rank, self.rank))
        if penalty:
            self.set_penalty(penalty)

    def set_penalty(self, strength: float) -> None:
        """Set penalty_matrix P so that cᵀ P c = row_count · strength · ‖standardised weights‖²."""
        self.penalty_matrix = (
            self.row_count
            * strength
            * compute_gram(self.back_transform[1:] * self.column_stds[:, None])
        )

    def compute_linear_predictor(self, coefficients: Array) -> Array:
        """Return Z · coefficients."""
        from scipy.linalg.blas import dgemv

        return dgemv(1.0, self.design_matrix, coefficients)

    def compute_negative_gradient(self, negative_gradients: Array, coefficients: Array) -> Array:
        """Return Zᵀ · negative_gradients − penalty_matrix · coefficients.

        `negative_gradients` is minus the derivative of each row's loss.
        """
        from scipy.linalg.blas import dgemv

        return (
            dgemv(1.0, self.design_matrix, negative_gradients, trans=1)
            - self.penalty_matrix @ coefficients
        )

    def compute_hessian(self, row_weights: Array) -> Array:
        """Return Zᵀ · diag(row_weights) · Z + penalty_matrix."""
        return (
            compute_gram(self.design_matrix * np.sqrt(row_weights)[:, None]) + self.penalty_matrix
        )


def compute_robust_scale(values: Array) -> float:
    """Return the median nonzero magnitude (or 1): a scale robust to outliers and to many zeros."""
    magnitudes = abs(values[values != 0])
    return compute_median(magnitudes) if len(magnitudes) else 1.0


def compute_median(values: Array) -> float:
    """Return the median, using one partition where np.median uses three."""
    half = len(values) // 2
    partitioned = np.partition(values, half)
    return float(partitioned[half] + partitioned[: len(values) - half].max()) / 2


def compute_upper_cholesky(matrix: Array) -> Array:
    """Return the upper Cholesky factor, with rounding-level diagonal jitter so that it exists."""
    from scipy.linalg import cholesky

    jitter = 1e-15 * matrix.trace() + 1e-300
    return cholesky(matrix + jitter * np.eye(len(matrix)), overwrite_a=True, check_finite=False)


def build_cholesky_solver(matrix: Array) -> Callable[[Array], Array]:
    """Factor a positive semidefinite `matrix` and return a solver for any right-hand sides."""
    from scipy.linalg.lapack import dpotrs

    factor = compute_upper_cholesky(matrix)
    return lambda right_hand_side: dpotrs(factor, right_hand_side)[0]


def estimate_irls_cost(
    shape: ProblemShape, iterations: int, vector_count: int, penalty: float = 0
) -> Cost:
    """Estimate the cost of IRLS. An iteration stores `vector_count` arrays of length row_count."""
    row_count, column_count = shape
    rank = column_count if penalty else min(row_count, column_count)
    iteration_flops = row_count * (rank * (rank + 20) + 25 * vector_count) + rank**3 / 3 + 6e5
    memory_bytes = 8 * row_count * (2 * column_count + vector_count) + 32 * rank * (
        column_count + rank
    )
    return Cost(memory_bytes, (iterations + 6) * iteration_flops / 4e9)
