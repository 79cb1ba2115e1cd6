"""A Gaussian process: a kernel expansion whose spread grows away from the training rows."""

from functools import cached_property

import numpy as np

from regstudio.base.arrays import Array, check_invariant
from regstudio.base.errors import StudioError
from regstudio.base.linalg import compute_lower_cholesky, solve_lower_triangular
from regstudio.base.memory import require_memory
from regstudio.prediction.predictors.base import Estimate
from regstudio.prediction.predictors.kernels import KernelPredictor, compute_squared_norms

MAX_GP_ROWS = 2_000
JITTER_ATTEMPTS = 8


def factorize_with_jitter(matrix: Array, ridge: float, jitter: float) -> tuple[Array, float]:
    """Return the lower Cholesky factor of matrix + (ridge + jitter) I, and the final jitter."""
    for _ in range(JITTER_ATTEMPTS):
        shifted = matrix.copy(order="K")
        np.fill_diagonal(shifted, matrix.diagonal() + (ridge + jitter))
        # The matrix is symmetric, so its transpose can serve as LAPACK's column-major input.
        column_major = shifted if shifted.flags.f_contiguous else shifted.T
        factor = compute_lower_cholesky(column_major)
        if factor is not None and np.isfinite(factor.diagonal()).all():
            return factor, jitter
        jitter *= 10
    raise StudioError(
        "The covariance matrix is not positive definite, even with more jitter. "
        "Raise the observation noise or the jitter, or standardise the features.",
        option="jitter",
    )


def compute_explained_variance(factor: Array, cross_kernel: Array) -> Array:
    """Return kᵀ (factor factorᵀ)⁻¹ k for each row k of `cross_kernel`, which is overwritten."""
    return compute_squared_norms(solve_lower_triangular(factor, cross_kernel.T).T)


class GaussianProcess(
    KernelPredictor, frozen=True, dict=True, tag="gp", rename={"signal_std": "signal"}
):
    """A Gaussian process regressor.

    variance = noise_std² + signal_std² (k(x, x) − kᵀ (K + ridge I)⁻¹ k)
    """

    signal_std: float  # prior standard deviation of the latent function about the intercept
    ridge: float  # (noise_std / signal_std)², plus the jitter

    def __post_init__(self) -> None:
        super().__post_init__()
        check_invariant(
            len(self.training_rows) <= MAX_GP_ROWS,
            f"at most {MAX_GP_ROWS:,} rows in a Gaussian process",
        )
        check_invariant(self.signal_std >= 0 and self.ridge > 0, "signal_std >= 0 and ridge > 0")

    @cached_property
    def cholesky_factor(self) -> Array:
        """The factor of K + ridge I. Not stored: it would make a package 100 times as large."""
        require_memory(
            24 * len(self.training_rows) ** 2,
            "This Gaussian process's interval",
            "Use a device with more memory, or train again on a smaller subset.",
        )
        return factorize_with_jitter(
            self.kernel.compute_matrix(self.training_rows, self.training_rows), 0.0, self.ridge
        )[0]

    def compute_estimate(self, x: Array) -> Estimate:
        estimates, factor = [], self.cholesky_factor
        for z in self.iter_scaled_chunks(x):
            cross_kernel = self.kernel.compute_matrix(z, self.training_rows)
            point = cross_kernel @ self.weights + self.intercept
            variance = np.maximum(
                self.kernel.compute_diagonal(z) - compute_explained_variance(factor, cross_kernel),
                0,
            )
            estimates.append(
                Estimate.from_symmetric_spread(
                    point, np.hypot(self.noise_std, self.signal_std * np.sqrt(variance))
                )
            )
        return Estimate.from_chunks(estimates)
