"""The posterior of a Gaussian process, given its kernel and training rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.linalg import compute_gram
from regstudio.base.memory import iter_chunks
from regstudio.base.progress import Progress
from regstudio.models.family import Problem
from regstudio.prediction.predictors.base import Estimate
from regstudio.prediction.predictors.gp import (
    GaussianProcess,
    compute_explained_variance,
    factorize_with_jitter,
)
from regstudio.prediction.predictors.kernels import Kernel

# The priors and linear systems below are for the standardised target.


class GpPrior(NamedTuple):
    """The hyperparameters of a Gaussian process.

    covariance(a, b) = signal_std² · kernel(a / length_scales, b / length_scales), plus noise_std²
    on the diagonal.
    """

    kernel: Kernel
    center: Array
    length_scales: Array
    signal_std: float
    noise_std: float
    jitter: float

    @property
    def noise_ratio(self) -> float:
        return (self.noise_std / self.signal_std) ** 2

    def scale_inputs(self, x: Array) -> Array:
        return (x - self.center) / self.length_scales


@dataclass(frozen=True)
class CholeskySystem:
    """The linear system factor · factorᵀ · weights = right_hand_side.

    Its leading block of size k is the system of the first k stored rows.
    """

    factor: Array
    right_hand_side: Array
    jitter: float

    def solve_weights(self) -> Array:
        from scipy.linalg.lapack import dpotrs

        return dpotrs(self.factor, self.right_hand_side, lower=True)[0]

    def take_leading_block(self, size: int) -> CholeskySystem:
        factor = np.asfortranarray(self.factor[:size, :size])
        return replace(self, factor=factor, right_hand_side=self.right_hand_side[:size])

    def compute_inverse_diagonal(self) -> Array:
        """Return the diagonal of (factor · factorᵀ)⁻¹."""
        from scipy.linalg.lapack import dtrtri

        inverse_factor = dtrtri(self.factor, lower=True)[0]
        return np.einsum("ij,ij->j", inverse_factor, inverse_factor)

    def compute_negative_log_likelihood(self, signal_std: float) -> float:
        """Return the negative log marginal likelihood. Valid only for an exact system."""
        quadratic_term = self.right_hand_side @ self.solve_weights() / signal_std**2
        log_normalizer = np.log(self.factor.diagonal() * (signal_std * np.sqrt(2 * np.pi))).sum()
        return float(quadratic_term / 2 + log_normalizer)


def factorize_kernel_matrix(prior: GpPrior, kernel_matrix: Array, y: Array) -> CholeskySystem:
    """Factorise (K + λI) weights = y, where K is `kernel_matrix` and λ is the noise ratio."""
    factor, jitter = factorize_with_jitter(kernel_matrix, prior.noise_ratio, prior.jitter)
    return CholeskySystem(factor, y, jitter)


def build_exact_system(prior: GpPrior, x: Array, y: Array) -> CholeskySystem:
    scaled_x = prior.scale_inputs(x)
    return factorize_kernel_matrix(prior, prior.kernel.compute_matrix(scaled_x, scaled_x), y)


def build_projected_system(
    prior: GpPrior, stored_x: Array, x: Array, y: Array, progress: Progress
) -> CholeskySystem:
    """Factorise (CᵀC + λK) weights = Cᵀy, where C is the kernel between `x` and `stored_x`.

    This is the projected process: Rasmussen and Williams (2006), section 8.3.4.
    """
    scaled_x = prior.scale_inputs(stored_x)
    gram, right_hand_side = prior.kernel.compute_matrix(scaled_x, scaled_x), np.zeros(len(scaled_x))
    gram *= prior.noise_ratio + prior.jitter
    for batch in iter_chunks(len(x), 24 * sum(scaled_x.shape)):
        progress.report(batch.start / len(x), "Learning from every row")
        kernel_matrix = prior.kernel.compute_matrix(prior.scale_inputs(x[batch]), scaled_x)
        gram += compute_gram(kernel_matrix)
        right_hand_side += y[batch] @ kernel_matrix
    # Terms below the rounding error of CᵀC are lost, so that error is the minimum jitter.
    rounding_error = 1e-13 * (float(gram.diagonal().mean()) or 1.0)
    return CholeskySystem(
        factorize_with_jitter(gram, 0.0, rounding_error)[0], right_hand_side, prior.jitter
    )


MAX_LOO_ROWS = 3_000


@dataclass(frozen=True)
class GpPosterior:
    """A prior conditioned on the training rows, exactly or by the projected process."""

    problem: Problem
    prior: GpPrior
    stored_indices: Array  # into the rows of problem.x
    system: CholeskySystem
    is_projected: bool

    @classmethod
    def from_problem(
        cls, problem: Problem, prior: GpPrior, stored_indices: Array, is_projected: bool
    ) -> GpPosterior:
        """Condition `prior` on the stored rows, or on all rows if `is_projected`."""
        x, y = problem.x, (problem.y - problem.y.mean()) / problem.target_scale
        if is_projected:
            system = build_projected_system(prior, x[stored_indices], x, y, problem.progress)
        else:
            system = build_exact_system(prior, x[stored_indices], y[stored_indices])
        return cls(problem, prior, stored_indices, system, is_projected)

    def take_leading_rows(self, size: int) -> GpPosterior:
        """Return the posterior that stores only the first `size` of the stored rows."""
        return replace(
            self,
            stored_indices=self.stored_indices[:size],
            system=self.system.take_leading_block(size),
        )

    def build_predictor(self) -> GaussianProcess:
        """Return the predictor, in the target's units.

        Its variance uses only the stored rows, so it is conservative for a subset.
        """
        problem, prior = self.problem, self.prior
        return GaussianProcess(
            prior.kernel,
            prior.center,
            prior.length_scales,
            training_rows=prior.scale_inputs(problem.x[self.stored_indices]),
            weights=self.system.solve_weights() * problem.target_scale,
            intercept=float(problem.y.mean()),
            noise_std=prior.noise_std * problem.target_scale,
            signal_std=prior.signal_std * problem.target_scale,
            ridge=prior.noise_ratio + self.system.jitter,
        )

    def predict_leave_one_out(self, process: GaussianProcess) -> Estimate:
        """Return closed-form leave-one-out estimates for a sample of rows, and NaN for the rest."""
        x, y = self.problem.x, self.problem.y
        point, spread = np.full((2, len(y)), np.nan)
        # Spawn a generator: the permutation that drew the subset would favour the stored rows.
        sample_indices = self.problem.create_rng().spawn(1)[0].permutation(len(y))[:MAX_LOO_ROWS]
        unstored_indices = np.setdiff1d(sample_indices, self.stored_indices)
        if len(unstored_indices):
            point[unstored_indices], spread[unstored_indices], *_ = process.compute_estimate(
                x[unstored_indices]
            )

        exact_system = (
            replace(self.system, factor=process.cholesky_factor)
            if self.is_projected
            else self.system
        )
        precision = exact_system.compute_inverse_diagonal()
        spread[self.stored_indices] = process.signal_std / np.sqrt(precision)
        if self.is_projected:
            for batch in iter_chunks(len(sample_indices), 24 * sum(process.training_rows.shape)):
                batch_indices = sample_indices[batch]
                kernel_matrix = process.kernel.compute_matrix(
                    self.prior.scale_inputs(x[batch_indices]), process.training_rows
                )
                residuals = y[batch_indices] - process.intercept - kernel_matrix @ process.weights
                leverage = compute_explained_variance(self.system.factor, kernel_matrix)
                point[batch_indices] = y[batch_indices] - residuals / np.maximum(1 - leverage, 1e-9)
        else:
            point[self.stored_indices] = y[self.stored_indices] - process.weights / precision
        unsampled_indices = np.setdiff1d(self.stored_indices, sample_indices)
        point[unsampled_indices] = spread[unsampled_indices] = np.nan
        return Estimate.from_symmetric_spread(point, spread)
