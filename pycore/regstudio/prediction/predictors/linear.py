"""Linear, generalized linear and quantile regression predictors."""

from typing import Literal

import numpy as np

from regstudio.base.arrays import Array, check_float_array, check_invariant
from regstudio.base.linalg import compute_t_quantile, multiply_matrices
from regstudio.base.memory import iter_chunks
from regstudio.prediction.predictors.base import Estimate, Predictor

GlmLink = Literal["identity", "log", "inverse"]
# Far outside the training range a mean may be huge, but its variance must stay finite.
_MAX_EXPONENT = 200
_MIN_INVERSE_MAGNITUDE = 1e-80


class LinearPredictor(
    Predictor,
    frozen=True,
    tag="linear",
    rename={
        "noise_std": "noise",
        "covariance_root": "root",
        "degrees_of_freedom": "freedom",
        "collinear_columns": "collinear",
    },
):
    """A linear model: prediction = intercept + x · weights."""

    intercept: float
    weights: Array
    noise_std: float  # standard deviation of the observation noise
    # A square root of the covariance of (intercept, weights): one row for each of them.
    covariance_root: Array | None = None
    # Set only if the standard errors are valid for inference; then the interval uses Student's t.
    degrees_of_freedom: int | None = None
    collinear_columns: tuple[int, ...] = ()  # columns excluded from the fit; their weights are 0

    def __post_init__(self) -> None:
        check_float_array(self.weights, None)
        if self.covariance_root is not None:
            check_float_array(self.covariance_root, len(self.weights) + 1, None)
        check_invariant(self.noise_std >= 0, "noise_std >= 0")
        check_invariant(
            self.degrees_of_freedom is None or self.degrees_of_freedom > 0,
            "degrees_of_freedom > 0",
        )
        check_invariant(
            all(0 <= j < len(self.weights) for j in self.collinear_columns),
            "collinear_columns in range(len(weights))",
        )

    def check_width(self, width: int) -> None:
        check_float_array(self.weights, width)

    def predict(self, x: Array) -> Array:
        return x @ self.weights + self.intercept

    def compute_estimate(self, x: Array) -> Estimate:
        return Estimate.from_symmetric_spread(
            self.predict(x), np.sqrt(self.noise_std**2 + self.compute_mean_variance(x))
        )

    def compute_mean_variance(self, x: Array) -> Array:
        """Return the sampling variance of intercept + x · weights for each row of `x`."""
        variance = np.zeros(len(x))
        if self.covariance_root is not None:
            for rows in iter_chunks(len(x), 8 * self.covariance_root.shape[1]):
                loadings = multiply_matrices(x[rows], self.covariance_root[1:])
                loadings += self.covariance_root[0]
                variance[rows] = np.einsum("ij,ij->i", loadings, loadings)
        return variance

    def compute_multiplier(self, confidence_level: float) -> float:
        if self.degrees_of_freedom is None:
            return super().compute_multiplier(confidence_level)
        return compute_t_quantile(self.degrees_of_freedom, (1 + confidence_level) / 2)


def evaluate_inverse_link(link: GlmLink, eta: Array) -> tuple[Array, Array]:
    """Return the mean at the linear predictor `eta`, and its derivative with respect to `eta`."""
    if link == "identity":
        return eta, np.ones(len(eta))
    if link == "log":
        mean = np.exp(np.clip(eta, -_MAX_EXPONENT, _MAX_EXPONENT))
        return mean, mean
    mean = 1 / np.copysign(np.maximum(abs(eta), _MIN_INVERSE_MAGNITUDE), eta)
    return mean, -(mean**2)


class GlmPredictor(
    LinearPredictor,
    frozen=True,
    kw_only=True,
    tag="generalised_linear",
    rename={"variance_power": "power"},
):
    """A generalized linear model: link(prediction) = intercept + x · weights.

    The observation variance is noise_std² · prediction ^ variance_power.
    """

    link: GlmLink
    variance_power: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check_invariant(0 <= self.variance_power <= 3, "0 <= variance_power <= 3")

    def predict(self, x: Array) -> Array:
        return evaluate_inverse_link(self.link, super().predict(x))[0]

    def compute_estimate(self, x: Array) -> Estimate:
        mean, derivative = evaluate_inverse_link(self.link, super().predict(x))
        observation_std = self.noise_std * abs(mean) ** (self.variance_power / 2)
        return Estimate.from_symmetric_spread(
            mean, np.hypot(observation_std, derivative * np.sqrt(self.compute_mean_variance(x)))
        )


class QuantilePredictor(
    LinearPredictor,
    frozen=True,
    kw_only=True,
    tag="quantile_lines",
    rename={"bound_coefficients": "outer", "bound_z_score": "reach", "min_spread": "least_spread"},
):
    """A linear quantile model, with lower and upper quantiles `bound_z_score` spreads away."""

    bound_coefficients: Array  # (intercept and weights, lower and upper)
    bound_z_score: float
    min_spread: float  # applies where a bound meets or crosses the prediction

    def __post_init__(self) -> None:
        super().__post_init__()
        check_float_array(self.bound_coefficients, len(self.weights) + 1, 2)
        check_invariant(
            self.bound_z_score > 0 and self.min_spread >= 0, "bound_z_score > 0 and min_spread >= 0"
        )

    def compute_half_widths(self, x: Array) -> tuple[Array, Array]:
        """Return the distances from the prediction to the lower and to the upper quantile."""
        point, (lower, upper) = (
            self.predict(x),
            (x @ self.bound_coefficients[1:] + self.bound_coefficients[0]).T,
        )
        return point - lower, upper - point

    def compute_estimate(self, x: Array) -> Estimate:
        lower_spread, upper_spread = (
            np.maximum(half_width / self.bound_z_score, self.min_spread)
            for half_width in self.compute_half_widths(x)
        )
        return Estimate(self.predict(x), lower_spread, upper_spread)
