"""Stochastic and gradient searches for the hyperparameters of maximum marginal likelihood."""

from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.linalg import multiply_matrices
from regstudio.base.progress import Progress
from regstudio.base.views import Figure, Series
from regstudio.models.family import Problem
from regstudio.models.regression.gp.posterior import (
    GpPrior,
    build_exact_system,
    factorize_kernel_matrix,
)
from regstudio.models.solvers.scaling import standardize_target
from regstudio.prediction.predictors.kernels import Kernel, compute_squared_distances

# The gradient's order: these three, then one length scale for each column.
SIGNAL_INDEX, NOISE_INDEX, ALPHA_INDEX = range(3)
LENGTH_SCALE_SLICE = slice(3, None)


def apply_log_steps(prior: GpPrior, log_steps: Array) -> GpPrior:
    """Return `prior` with its hyperparameters multiplied by exp(`log_steps`)."""
    factors = np.exp(log_steps)
    return prior._replace(
        kernel=replace(prior.kernel, alpha=float(prior.kernel.alpha * factors[ALPHA_INDEX])),
        length_scales=prior.length_scales * factors[LENGTH_SCALE_SLICE],
        signal_std=float(prior.signal_std * factors[SIGNAL_INDEX]),
        noise_std=float(prior.noise_std * factors[NOISE_INDEX]),
    )


def compute_nll_and_gradient(prior: GpPrior, x: Array, y: Array) -> tuple[float, Array]:
    """Return the negative log marginal likelihood and its gradient in the log hyperparameters.

    For a covariance C, the derivative is ½ Σ (C⁻¹ − C⁻¹ y yᵀ C⁻¹) ∘ dC. `x` has shape
    (rows, columns), and the gradient has shape (3 + columns,).
    """
    from scipy.linalg.blas import dsymm, dsyr
    from scipy.linalg.lapack import dpotri

    kernel, z = prior.kernel, prior.scale_inputs(x)
    # These matrices are symmetric: transposed, they are in LAPACK's order without a copy.
    if kernel.is_stationary:
        squared_distances = compute_squared_distances(z, z).T
        kernel_matrix = kernel.evaluate_distances(squared_distances.copy(order="F"))
    else:
        kernel_matrix = kernel.compute_matrix(z, z).T
    system = factorize_kernel_matrix(prior, kernel_matrix, y)
    nll = system.compute_negative_log_likelihood(prior.signal_std)
    weights = system.solve_weights() / prior.signal_std
    # Only the lower triangle is filled; the upper triangle stays zero.
    sensitivity = dpotri(system.factor, lower=True, overwrite_c=True)[0]
    sensitivity = dsyr(-1.0, weights, lower=True, a=sensitivity, overwrite_a=True)

    gradient = np.zeros(3 + x.shape[1])
    gradient[NOISE_INDEX] = prior.noise_ratio * sensitivity.trace()
    gradient[SIGNAL_INDEX] = len(y) - weights @ y / prior.signal_std - gradient[NOISE_INDEX]
    if not kernel.is_stationary:
        gradient[LENGTH_SCALE_SLICE] = -np.einsum(
            "ij,ij->j", z, dsymm(1.0, sensitivity, z, lower=True)
        )
        return nll, gradient

    sensitivity *= kernel_matrix
    if kernel.name == "rational_quadratic":
        u = squared_distances / (2 * kernel.alpha)
        gradient[ALPHA_INDEX] = kernel.alpha * np.einsum(
            "ij,ij->", sensitivity, u / (1 + u) - np.log1p(u)
        )
    if kernel.name != "rbf":
        sensitivity *= _compute_log_kernel_derivative(kernel, squared_distances)
    # Σ sensitivity[a, b] (z[a] − z[b])², expanded so that one matrix product covers all columns.
    z -= z.mean(axis=0)
    sums = dsymm(1.0, sensitivity, np.column_stack([z, np.ones(len(z))]), lower=True)
    gradient[LENGTH_SCALE_SLICE] = np.einsum("ij,ij->j", z, z * sums[:, -1:] - sums[:, :-1])
    return nll, gradient


def _compute_log_kernel_derivative(kernel: Kernel, squared_distances: Array) -> Array:
    """Return −2 d log(kernel) / d squared distance. Not for the RBF kernel, where it is 1."""
    if kernel.name == "rational_quadratic":
        return 1 / (1 + squared_distances / (2 * kernel.alpha))
    if kernel.name == "matern32":
        return 3 / (1 + np.sqrt(3 * squared_distances))
    return 1 / (0.6 + squared_distances / (1 + np.sqrt(5 * squared_distances)))


# The gradient search uses a random sample of at most this many rows.
MAX_SEARCH_ROWS = 2_000
# Prior standard deviations of the log steps: about 0, and of each length scale about their mean.
# Without this hyperprior, many length scales would overfit the noise in a few rows.
HYPERPRIOR_STD, LENGTH_SCALE_HYPERPRIOR_STD = 2.0, 1.0
# For the standardised target. Outside these bounds, predictions would lose precision to rounding.
SIGNAL_BOUNDS, NOISE_BOUNDS = (1e-3, 10.0), (1e-3, 2.0)
# A step that gains less log likelihood than this ends the search.
LOG_LIKELIHOOD_TOLERANCE = 0.05


@dataclass
class KernelSearchHistory:
    """The best negative log marginal likelihood after each iteration, in the target's units."""

    problem: Problem
    progress: Progress
    max_iterations: int
    losses: list[float] = field(default_factory=list)

    def record_iteration(self, nll: float, row_count: int) -> None:
        """Append `nll`, converted to the target's units, and report progress."""
        self.losses.append(nll + row_count * float(np.log(self.problem.target_scale)))
        iteration = len(self.losses) - 1
        self.progress.report(
            iteration / self.max_iterations, f"Kernel search, step {iteration}", self.build_figure
        )

    def build_figure(self) -> Figure:
        """Plot the loss against the iteration."""
        iterations = range(len(self.losses))
        return Figure(
            title="Kernel search",
            x_label="Iteration",
            y_label="Negative log marginal likelihood",
            series=(Series("Best so far", "line", list(iterations), list(self.losses)),),
            caption="Lower is better. If it is still falling at the end, search for longer.",
        )


def run_stochastic_search(
    problem: Problem, prior: GpPrior, stored_indices: Array, history: KernelSearchHistory
) -> GpPrior:
    """Minimise the negative log marginal likelihood by random steps of decreasing size.

    A step is accepted if it lowers the loss. After a rejected step, its opposite is tried.
    """
    x, y = problem.x[stored_indices], standardize_target(problem, precision_bits=20)[stored_indices]
    rng = problem.create_rng()
    best_nll, prior = _optimize_amplitude(prior, x, y)
    history.record_iteration(best_nll, len(y))
    rejected_direction = None
    for iteration in range(1, history.max_iterations + 1):
        if problem.progress.stop_requested():
            break
        step_size = max(0.05, 0.6 * (1 - iteration / (history.max_iterations + 1)))
        direction = rng.uniform(-1, 1, 3) if rejected_direction is None else -rejected_direction
        noise_step, alpha_step, length_step = step_size * direction
        length_steps = np.full(x.shape[1], length_step * int(prior.kernel.is_stationary))
        try:
            nll, proposal = _optimize_amplitude(
                apply_log_steps(prior, np.r_[0, noise_step, alpha_step, length_steps]), x, y
            )
        except StudioError:  # reject a proposal that cannot be factorised
            nll = np.inf
        rejected_direction = direction if nll >= best_nll and rejected_direction is None else None
        if nll < best_nll:
            prior, best_nll = proposal, nll
        history.record_iteration(best_nll, len(y))
    return prior


def _optimize_amplitude(prior: GpPrior, x: Array, y: Array) -> tuple[float, GpPrior]:
    """Scale signal and noise by their closed-form optimal factor; return the loss and the prior.

    The common factor changes no prediction. If the search had to fit it, its effect on the
    likelihood would dominate that of the hyperparameters that do.
    """
    system = build_exact_system(prior, x, y)
    signal_std = float(np.clip(np.sqrt(y @ system.solve_weights() / len(y)), *SIGNAL_BOUNDS))
    rescaled_prior = prior._replace(
        signal_std=signal_std, noise_std=prior.noise_std * signal_std / prior.signal_std
    )
    return system.compute_negative_log_likelihood(signal_std), rescaled_prior


def run_gradient_search(
    problem: Problem, prior: GpPrior, block_rows: int, history: KernelSearchHistory
) -> GpPrior:
    """Maximise the summed log likelihood of blocks of nearby rows, plus a hyperprior, by L-BFGS."""
    from scipy.optimize import minimize

    sample_indices = np.sort(problem.create_rng().permutation(len(problem.y))[:MAX_SEARCH_ROWS])
    x, y = problem.x[sample_indices], standardize_target(problem, precision_bits=20)[sample_indices]
    blocks = [
        (x[indices], y[indices]) for indices in partition_rows(prior.scale_inputs(x), block_rows)
    ]
    latest_nll = 0.0

    def compute_objective(log_steps: Array) -> tuple[float, Array]:
        nonlocal latest_nll
        candidate = apply_log_steps(prior, log_steps)
        block_results = [compute_nll_and_gradient(candidate, *block) for block in blocks]
        latest_nll = sum(nll for nll, _ in block_results)
        if not history.losses:
            history.record_iteration(latest_nll, len(y))
        prior_gradient = _compute_prior_gradient(log_steps)
        gradient = prior_gradient + sum(gradient for _, gradient in block_results)
        return (latest_nll + prior_gradient @ log_steps / 2) / len(y), gradient / len(y)

    def record_step(_: Array) -> None:
        history.record_iteration(latest_nll, len(y))
        if problem.progress.stop_requested():
            raise StopIteration

    bounds = np.tile([-7.0, 7.0], (3 + x.shape[1], 1))
    bounds[SIGNAL_INDEX] = np.log(np.divide(SIGNAL_BOUNDS, prior.signal_std))
    bounds[NOISE_INDEX] = np.log(np.divide(NOISE_BOUNDS, prior.noise_std))
    bounds[ALPHA_INDEX] = -4, 4
    options = {
        "maxiter": history.max_iterations,
        "ftol": LOG_LIKELIHOOD_TOLERANCE / len(y),
        "maxcor": 30,
    }
    start = np.clip(0, *bounds.T)
    result = minimize(
        compute_objective,
        start,
        (),
        "L-BFGS-B",
        True,
        bounds=bounds,
        callback=record_step,
        options=options,
    )
    return apply_log_steps(prior, result.x)


def _compute_prior_gradient(log_steps: Array) -> Array:
    """Return the gradient of the normal hyperprior's penalty, which is gradient · log_steps / 2."""
    gradient, mean_length_step = log_steps / HYPERPRIOR_STD**2, log_steps[LENGTH_SCALE_SLICE].mean()
    gradient[LENGTH_SCALE_SLICE] = (
        log_steps[LENGTH_SCALE_SLICE] - mean_length_step
    ) / LENGTH_SCALE_HYPERPRIOR_STD**2
    gradient[LENGTH_SCALE_SLICE] += (
        mean_length_step / HYPERPRIOR_STD**2 / len(log_steps[LENGTH_SCALE_SLICE])
    )
    return gradient


def partition_rows(z: Array, max_block_size: int) -> list[Array]:
    """Split the row indices recursively into even blocks along the first principal component."""

    def split_rows(indices: Array, block_count: int) -> list[Array]:
        if block_count == 1:
            return [indices]
        centered = z[indices] - z[indices].mean(axis=0)
        projection = centered[:, [centered.var(axis=0).argmax()]]
        for _ in range(5):  # power iteration
            projection = multiply_matrices(centered, multiply_matrices(centered.T, projection))
            projection /= np.abs(projection).max() or 1
        indices, left_block_count = (
            indices[np.argsort(projection[:, 0], kind="stable")],
            block_count // 2,
        )
        split_index = len(indices) * left_block_count // block_count
        return split_rows(indices[:split_index], left_block_count) + split_rows(
            indices[split_index:], block_count - left_block_count
        )

    return split_rows(np.arange(len(z)), -(-len(z) // max_block_size))
