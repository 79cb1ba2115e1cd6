"""Kernel functions and kernel predictors. Kernel inputs are already divided by length scales."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from regstudio.base.arrays import Array, FittedStruct, check_float_array, check_invariant
from regstudio.base.linalg import multiply_matrices
from regstudio.base.memory import iter_chunks
from regstudio.prediction.predictors.base import Estimate, Predictor

KernelName = Literal["rbf", "matern32", "matern52", "rational_quadratic", "linear", "polynomial"]


def compute_squared_norms(x: Array) -> Array:
    return np.einsum("ij,ij->i", x, x)


def compute_squared_distances(a: Array, b: Array) -> Array:
    """Return squared Euclidean distances, of shape (len(a), len(b))."""
    center = b.mean(axis=0)  # centering avoids cancellation in columns far from zero
    a, b = a - center, b - center
    # Two more columns fold ‖a‖² + ‖b‖² − 2a·b into one product.
    left = np.column_stack([a, compute_squared_norms(a), np.ones(len(a))])
    right = np.column_stack([-2 * b, np.ones(len(b)), compute_squared_norms(b)])
    squared = multiply_matrices(left, right.T)
    return np.abs(squared, out=squared)


class Kernel(FittedStruct, frozen=True):
    """A kernel function. With r = ‖a − b‖:

    rbf                 exp(−r² / 2)
    matern32            (1 + s) exp(−s), where s = √3 r
    matern52            (1 + s + s² / 3) exp(−s), where s = √5 r
    rational_quadratic  (1 + r² / 2 alpha) ^ −alpha
    linear              offset + a · b
    polynomial          (offset + a · b) ^ degree
    """

    name: KernelName
    alpha: float = 1.0
    degree: int = 1
    offset: float = 0.0

    def __post_init__(self) -> None:
        check_invariant(
            self.alpha > 0 and 1 <= self.degree <= 10, "alpha > 0 and 1 <= degree <= 10"
        )

    @property
    def is_stationary(self) -> bool:
        return self.name not in ("linear", "polynomial")

    def compute_matrix(self, a: Array, b: Array) -> Array:
        """Return the (len(a), len(b)) kernel matrix. Peak memory is at most three times that."""
        if self.is_stationary:
            return self.evaluate_distances(compute_squared_distances(a, b))
        return self._evaluate_dot_products(multiply_matrices(a, b.T))

    def compute_diagonal(self, x: Array) -> Array:
        """Return kernel(row, row) for each row of `x`."""
        return (
            np.ones(len(x))
            if self.is_stationary
            else self._evaluate_dot_products(compute_squared_norms(x))
        )

    def evaluate_distances(self, squared: Array) -> Array:
        """Return the kernel values at the squared distances `squared`, overwriting that array."""
        if self.name == "rbf":
            squared *= -0.5
            return np.exp(squared, out=squared)
        if self.name == "rational_quadratic":
            squared *= 0.5 / self.alpha
            np.log1p(squared, out=squared)
            squared *= -self.alpha
            return np.exp(squared, out=squared)
        minus_s = np.sqrt(squared)
        if self.name == "matern32":
            minus_s *= -np.sqrt(3)
            np.subtract(1, minus_s, out=squared)
        else:
            minus_s *= -np.sqrt(5)
            squared *= 5 / 3
            squared -= minus_s
            squared += 1
        squared *= np.exp(minus_s, out=minus_s)
        return squared

    def _evaluate_dot_products(self, products: Array) -> Array:
        """Return (offset + products) ^ degree, overwriting `products`."""
        products += self.offset
        power = products if self.degree == 1 else products.copy()
        for _ in range(self.degree - 1):
            power *= products
        return power


class KernelPredictor(
    Predictor,
    frozen=True,
    rename={
        "center": "centre",
        "length_scales": "lengths",
        "training_rows": "rows",
        "noise_std": "noise",
    },
):
    """Base class of kernel regressors.

    prediction = intercept + Σ weights[i] · kernel((x − center) / length_scales, training_rows[i])
    """

    has_training_rows = True

    kernel: Kernel
    center: Array
    length_scales: Array  # one for each column
    training_rows: Array  # already centered and divided by `length_scales`
    weights: Array
    intercept: float
    noise_std: float  # standard deviation of the observation noise

    def __post_init__(self) -> None:
        check_float_array(self.center, None)
        check_float_array(self.length_scales, len(self.center))
        check_float_array(self.weights, None)
        check_float_array(self.training_rows, len(self.weights), len(self.center))
        check_invariant(len(self.weights) > 0, "at least one training row")
        check_invariant((self.length_scales > 0).all(), "length_scales > 0")
        check_invariant(self.noise_std >= 0, "noise_std >= 0")

    def check_width(self, width: int) -> None:
        check_float_array(self.center, width)

    def iter_scaled_chunks(self, x: Array) -> Iterator[Array]:
        for rows in iter_chunks(len(x), 24 * sum(self.training_rows.shape)):
            yield (x[rows] - self.center) / self.length_scales

    def predict(self, x: Array) -> Array:
        sums = [
            self.kernel.compute_matrix(z, self.training_rows) @ self.weights
            for z in self.iter_scaled_chunks(x)
        ]
        return np.concatenate(sums) + self.intercept


class KernelExpansion(KernelPredictor, frozen=True, tag="kernel_expansion"):
    """A kernel regressor with the constant spread `noise_std`."""

    def compute_estimate(self, x: Array) -> Estimate:
        return Estimate.from_symmetric_spread(self.predict(x), self.noise_std)


class SyntheticExpansion(KernelExpansion, frozen=True, tag="synthetic_expansion"):
    """A kernel regressor whose `training_rows` are synthetic centres, and no rows of the table."""

    has_training_rows = False
