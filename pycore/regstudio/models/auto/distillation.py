"""Distillation of a kernel model f onto synthetic centres, so that it stores no training row.

The result g = Σ weights[j] · kernel(·, centres[j]) minimises
Σ (g(row) − f(row))² / variance(row) + ‖g − f‖², in the kernel's norm. A row's variance is the part
of its prior variance that the centres do not explain, as in FITC (Snelson and Ghahramani, 2006).
"""

import hashlib
from collections.abc import Callable

import numpy as np

from regstudio.base.arrays import Array, make_strided_slice
from regstudio.base.linalg import compute_gram, multiply_matrices, solve_lower_triangular
from regstudio.base.memory import Cost, iter_chunks
from regstudio.models.solvers.scaling import compute_column_scaling
from regstudio.prediction.predictors.categorical.svm import KernelOneVsOne, SyntheticOneVsOne
from regstudio.prediction.predictors.gp import factorize_with_jitter
from regstudio.prediction.predictors.kernels import (
    Kernel,
    KernelPredictor,
    SyntheticExpansion,
    compute_squared_distances,
    compute_squared_norms,
)

MAX_CENTERS, MIN_CENTERS, CENTERS_PER_ROW = 1_500, 32, 4
MAX_FITTED_ROWS = 2_500
NEIGHBOR_COUNT = 10
# Independent noise on each column, relative to its spread in the neighbourhood. Without it, the
# centres of a wide table lie in affine subspaces whose intersections are the rows.
COLUMN_NOISE = 0.3
# A column that marks fewer rows than this, such as a rare level, would single out their centres.
MIN_MARKED_ROWS = 5
# Centres are spread more widely than rows, so that g also follows f beyond the outermost rows.
LOG_SPREAD_MEAN, LOG_SPREAD_STD = 0.1, 0.5
JITTER = 1e-9
KERNEL_FAMILIES = ("gp", "svm")


def count_centers(row_count: int, column_count: int) -> int:
    """Return the number of centres. With more, the weights would peak around each row."""
    count = int(row_count * min(CENTERS_PER_ROW, column_count / 2))
    return min(max(count, MIN_CENTERS), MAX_CENTERS)


def draw_centers(rows: Array, center_count: int, rng: np.random.Generator) -> Array:
    """Draw each centre from a normal distribution like that of a row's distinct neighbours."""
    rows = np.unique(rows, axis=0)
    neighbor_count = min(NEIGHBOR_COUNT, len(rows))
    anchors = rng.permutation(len(rows))[:center_count]
    distances = compute_squared_distances(rows[anchors], rows).astype(np.float32)
    neighbors = np.argsort(distances, axis=1, kind="stable")[:, :neighbor_count]
    neighbors = np.sort(neighbors, axis=1)[np.arange(center_count) % len(anchors)]
    mixing = rng.normal(0, max(neighbor_count - 1, 1) ** -0.5, neighbors.shape)
    centers = COLUMN_NOISE * rng.normal(size=(center_count, rows.shape[1]))
    spreads = np.exp(rng.normal(LOG_SPREAD_MEAN, LOG_SPREAD_STD, (center_count, 1)))
    for chunk in iter_chunks(center_count, 24 * neighbor_count * rows.shape[1]):
        values = rows[neighbors[chunk]]
        means = values.mean(axis=1)
        centers[chunk] *= values.std(axis=1)
        centers[chunk] += np.einsum("ij,ijk->ik", mixing[chunk], values - means[:, None])
        centers[chunk] *= spreads[chunk]
        centers[chunk] += means
    is_rare = (rows != np.median(rows, axis=0)).sum(axis=0) < MIN_MARKED_ROWS
    centers[:, is_rare] = rng.permuted(centers[:, is_rare], axis=0)
    return centers


def create_private_rng(x: Array) -> np.random.Generator:
    """Return a generator that is seeded by the rows `x`, and so needs the table to reproduce.

    With the recipe's seed, a reader could repeat the draws and solve the centres for the rows.
    """
    scaling = compute_column_scaling(x)
    # Rounding hides the differences between processors.
    cells = np.rint((x - scaling.center) / scaling.scale * 9_973).astype("<i8")
    return np.random.default_rng(int.from_bytes(hashlib.sha256(cells.tobytes()).digest()))


def fit_weights(
    kernel: Kernel, centers: Array, rows: Array, evaluate: Callable[[Array], Array]
) -> Array:
    """Return weights of shape (centres, outputs). `evaluate` is f, with one column per output."""
    from scipy.linalg import cho_solve, solve_triangular

    factor = factorize_with_jitter(kernel.compute_matrix(centers, centers), 0.0, JITTER)[0]
    # In these coordinates the kernel's norm is Euclidean, and `projection` is nearest to f.
    projection = solve_lower_triangular(factor, evaluate(centers))
    features = solve_lower_triangular(factor, kernel.compute_matrix(rows, centers).T).T
    errors = evaluate(rows) - multiply_matrices(features, projection)
    variance = np.maximum(kernel.compute_diagonal(rows) - compute_squared_norms(features), 0)
    precision_root = (variance + JITTER)[:, None] ** -0.5
    features *= precision_root
    errors *= precision_root
    # The dual system is the smaller one if there are fewer rows than centres.
    is_dual = len(rows) < len(centers)
    gram = compute_gram(features.T if is_dual else features)
    gram_factor = factorize_with_jitter(gram, 1.0, JITTER)[0], True
    if is_dual:
        projection += multiply_matrices(features.T, cho_solve(gram_factor, errors))
    else:
        projection += cho_solve(gram_factor, multiply_matrices(features.T, errors))
    return np.ascontiguousarray(solve_triangular(factor, projection, trans="T", lower=True))


def _distill_function(
    kernel: Kernel,
    x: Array,
    center: Array,
    length_scales: Array | float,
    evaluate: Callable[[Array], Array],
) -> tuple[Array, Array]:
    """Return the scaled centres and the weights for `evaluate`, a function of unscaled rows."""
    x = x[make_strided_slice(len(x), MAX_FITTED_ROWS)]
    rows = (x - center) / length_scales
    centers = draw_centers(rows, count_centers(*x.shape), create_private_rng(x))
    weights = fit_weights(kernel, centers, rows, lambda z: evaluate(z * length_scales + center))
    return centers, weights


def distill_regressor(model: KernelPredictor, x: Array) -> SyntheticExpansion:
    """Return the point predictions of `model`, which was fitted on `x`, on synthetic centres."""
    centers, weights = _distill_function(
        model.kernel,
        x,
        model.center,
        model.length_scales,
        lambda x: model.predict(x)[:, None] - model.intercept,
    )
    return SyntheticExpansion(
        model.kernel,
        model.center,
        model.length_scales,
        centers,
        weights[:, 0],
        model.intercept,
        model.noise_std,
    )


def distill_classifier(model: KernelOneVsOne, x: Array) -> SyntheticOneVsOne:
    """Return the margins of `model`, which was fitted on `x`, on synthetic centres."""
    centers, weights = _distill_function(
        model.kernel,
        x,
        model.center,
        model.length_scale,
        lambda x: model.compute_margins(x) - model.intercepts,
    )
    return SyntheticOneVsOne(
        class_count=model.class_count,
        observed_classes=model.observed_classes,
        intercepts=model.intercepts,
        probability_model=model.probability_model,
        kernel=model.kernel,
        center=model.center,
        length_scale=model.length_scale,
        basis_centers=centers,
        weights=weights,
    )


def estimate_distillation_cost(row_count: int, column_count: int) -> Cost:
    """Estimate the memory and time of one distillation."""
    row_count = min(row_count, MAX_FITTED_ROWS)
    center_count = count_centers(row_count, column_count)
    total_count, gram_size = row_count + center_count, min(row_count, center_count)
    operation_count = (center_count**3 + gram_size**3) / 3
    operation_count += row_count * center_count * (center_count + gram_size)
    return Cost(
        24 * total_count * (center_count + column_count),
        operation_count / 5e9 + total_count**2 * (column_count + 30) / 2.8e9,
    )
