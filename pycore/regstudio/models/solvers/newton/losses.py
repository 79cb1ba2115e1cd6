"""Losses summed over rows, with their first and second derivatives with respect to the scores.

Scores have shape (score_count, row_count). `predictors.categorical.heads` defines their meaning.
"""

from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement
from typing import Literal, NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.prediction.predictors.categorical.heads import CDF_BY_LINK, OrdinalLink

# The Hessian classes store each row's second derivatives as compactly as their structure allows.
# `multiply_vector` takes an array with the shape of the scores.

# (i, j, each row's second derivative by scores i and j), for every i ≤ j that is not all zero.
HessianEntries = Iterator[tuple[int, int, Array]]


class TridiagonalHessian(NamedTuple):
    """Per-row Hessians in which only adjacent scores interact."""

    diagonal: Array
    off_diagonal: Array | None = None  # entry (k, k + 1)

    def multiply_vector(self, vector: Array) -> Array:
        result = self.diagonal * vector
        if self.off_diagonal is not None:
            result[:-1] += self.off_diagonal * vector[1:]
            result[1:] += self.off_diagonal * vector[:-1]
        return result

    def iterate_entries(self) -> HessianEntries:
        yield from ((k, k, values) for k, values in enumerate(self.diagonal))
        if self.off_diagonal is not None:
            yield from ((k, k + 1, values) for k, values in enumerate(self.off_diagonal))


class SoftmaxHessian(NamedTuple):
    """The covariance of the indicators "y is k"."""

    probabilities: Array

    def multiply_vector(self, vector: Array) -> Array:
        return self.probabilities * (vector - (self.probabilities * vector).sum(axis=0))

    def iterate_entries(self) -> HessianEntries:
        for i, j in combinations_with_replacement(range(len(self.probabilities)), 2):
            yield (i, j, self.probabilities[i] * ((i == j) - self.probabilities[j]))


class AdjacentCategoryHessian(NamedTuple):
    """The covariance of the indicators "y is above step k", each scaled by its class gap."""

    probabilities: Array
    class_gaps: Array  # (score_count, 1)

    def multiply_vector(self, vector: Array) -> Array:
        class_products = SoftmaxHessian(self.probabilities).multiply_vector(
            (vector * self.class_gaps).cumsum(axis=0)
        )
        return compute_reverse_cumsum(class_products) * self.class_gaps

    def iterate_entries(self) -> HessianEntries:
        upper_tail = compute_reverse_cumsum(self.probabilities) * self.class_gaps
        for i, j in combinations_with_replacement(range(len(upper_tail)), 2):
            yield i, j, (self.class_gaps[i] - upper_tail[i]) * upper_tail[j]


def compute_reverse_cumsum(values: Array) -> Array:
    return values[::-1].cumsum(axis=0)[::-1]


ScoreHessian = TridiagonalHessian | SoftmaxHessian | AdjacentCategoryHessian


class LogDistribution(NamedTuple):
    """A link's CDF G and density g, as logarithms to preserve precision in the tails."""

    log_cdf: Array  # ln G
    log_sf: Array  # ln (1 − G)
    log_pdf: Array  # ln g
    log_pdf_derivative: Array  # g′ / g


def _evaluate_logistic(z: Array) -> LogDistribution:
    log_cdf = np.minimum(z, 0) - np.log1p(np.exp(-abs(z)))
    return LogDistribution(log_cdf, log_cdf - z, 2 * log_cdf - z, 1 - 2 * np.exp(log_cdf))


def _evaluate_normal(z: Array) -> LogDistribution:
    from scipy.special import log_ndtr

    log_small_tail = log_ndtr(-abs(z))
    log_large_tail = np.log1p(-np.exp(log_small_tail))
    log_cdf, log_sf = (
        np.where(z < 0, log_small_tail, log_large_tail),
        np.where(z < 0, log_large_tail, log_small_tail),
    )
    return LogDistribution(log_cdf, log_sf, -(z * z + np.log(2 * np.pi)) / 2, -z)


def _evaluate_gumbel(z: Array) -> LogDistribution:
    hazard = np.exp(np.clip(z, -700, 300))
    log_cdf = np.where(z < -30, z, np.log(-np.expm1(-hazard)))
    return LogDistribution(log_cdf, -hazard, z - hazard, 1 - hazard)


def _evaluate_cauchy(z: Array) -> LogDistribution:
    cdf, denominator = CDF_BY_LINK["cauchit"], 1 + z * z
    return LogDistribution(
        np.log(cdf(z)), np.log(cdf(-z)), -np.log(np.pi * denominator), -2 * z / denominator
    )


LOG_DISTRIBUTIONS: dict[OrdinalLink, Callable[[Array], LogDistribution]] = {
    "logit": _evaluate_logistic,
    "probit": _evaluate_normal,
    "cloglog": _evaluate_gumbel,
    "cauchit": _evaluate_cauchy,
}


def compute_inverse_cdf(link: OrdinalLink, probabilities: Array) -> Array:
    """Return the quantiles of the distribution of `link` at `probabilities`."""
    if link == "probit":
        from scipy.special import ndtri

        return ndtri(probabilities)
    if link == "cloglog":
        return np.log(-np.log1p(-probabilities))
    return (
        np.log(probabilities / (1 - probabilities))
        if link == "logit"
        else np.tan(np.pi * (probabilities - 0.5))
    )


MarginLossName = Literal["logistic", "hinge", "squared_hinge"]


class LossDerivatives(NamedTuple):
    value: float  # not finite if any row's true class has probability 0
    gradient: Array
    hessian: ScoreHessian


# Takes (scores, smoothing). Only nonsmooth losses use `smoothing`.
ScoreLoss = Callable[[Array, float], LossDerivatives]


def build_cumulative_loss(y: Array, link: OrdinalLink) -> ScoreLoss:
    """Return the cumulative link loss, −ln(G(upper) − G(lower)).

    `upper` and `lower` are the negated scores of the thresholds on either side of the row's class.
    """
    rows, is_highest = np.arange(len(y)), y == y.max()
    is_lowest, upper_index, lower_index = y == 0, y - is_highest, np.maximum(y - 1, 0)

    def compute_loss(scores: Array, _: float) -> LossDerivatives:
        z = -scores[lower_index, rows]
        upper, lower = (
            LOG_DISTRIBUTIONS[link](-scores[upper_index, rows]),
            LOG_DISTRIBUTIONS[link](z),
        )
        upper.log_cdf[is_highest], upper.log_sf[is_highest], upper.log_pdf[is_highest] = (
            0,
            -np.inf,
            -np.inf,
        )
        lower.log_cdf[is_lowest], lower.log_sf[is_lowest], lower.log_pdf[is_lowest] = (
            -np.inf,
            0,
            -np.inf,
        )
        # The difference is taken in the nearer tail, to avoid cancellation.
        log_larger = np.where(z > 0, lower.log_sf, upper.log_cdf)
        log_smaller = np.where(z > 0, upper.log_sf, lower.log_cdf)
        log_likelihood = log_larger + np.log(-np.expm1(log_smaller - log_larger))
        upper_ratio, lower_ratio = (
            np.exp(upper.log_pdf - log_likelihood),
            np.exp(lower.log_pdf - log_likelihood),
        )

        # Padding at each end of axis 0 receives the entries that belong to no threshold.
        gradient, diagonal, off_diagonal = np.zeros((3, len(scores) + 2, len(y)))
        gradient[y + 1, rows], gradient[y, rows] = upper_ratio, -lower_ratio
        diagonal[y + 1, rows] = upper_ratio * (upper_ratio - upper.log_pdf_derivative)
        diagonal[y, rows] = lower_ratio * (lower_ratio + lower.log_pdf_derivative)
        off_diagonal[y, rows] = -upper_ratio * lower_ratio
        return LossDerivatives(
            -log_likelihood.sum(),
            gradient[1:-1],
            TridiagonalHessian(diagonal[1:-1], off_diagonal[1:-2]),
        )

    return compute_loss


def _compute_logistic_loss(margin: Array, _: float) -> tuple[Array, Array, Array]:
    distribution = LOG_DISTRIBUTIONS["logit"](margin)
    return -distribution.log_cdf, -np.exp(distribution.log_sf), np.exp(distribution.log_pdf)


def _compute_smooth_hinge_loss(margin: Array, smoothing: float) -> tuple[Array, Array, Array]:
    slack = 1 - margin
    root = np.sqrt(slack * slack + smoothing**2)
    value = (slack + root) / 2
    return value, -value / root, (smoothing / root) ** 2 / (2 * root)


def _compute_squared_hinge_loss(margin: Array, _: float) -> tuple[Array, Array, Array]:
    slack = np.maximum(1 - margin, 0)
    return slack * slack, -2 * slack, 2.0 * (slack > 0)


_MARGIN_LOSSES = {
    "logistic": _compute_logistic_loss,
    "hinge": _compute_smooth_hinge_loss,
    "squared_hinge": _compute_squared_hinge_loss,
}


def compute_threshold_signs(y: Array) -> Array:
    """Return (thresholds, rows) signs: 1 if the row's class is above the threshold, else −1."""
    return np.where(y > np.arange(y.max())[:, None], 1.0, -1.0)


def build_threshold_loss(y: Array, margin: MarginLossName, immediate: bool) -> ScoreLoss:
    """Return the sum of the `margin` loss over all thresholds and rows.

    With `immediate`, only the two thresholds adjacent to the row's class contribute (Rennie and
    Srebro, 2005).
    """
    signs = compute_threshold_signs(y)
    if immediate:
        signs *= abs(np.arange(len(signs))[:, None] + 0.5 - y) < 1
    is_active = signs != 0

    def compute_loss(scores: Array, smoothing: float) -> LossDerivatives:
        value, derivative, curvature = _MARGIN_LOSSES[margin](signs * scores, smoothing)
        return LossDerivatives(
            value.sum(where=is_active),
            derivative * signs,
            TridiagonalHessian(curvature * is_active),
        )

    return compute_loss


def build_softmax_loss(y: Array) -> ScoreLoss:
    """Return the multinomial negative log-likelihood, with the logit of class 0 fixed at 0."""
    rows = np.arange(len(y))

    def compute_loss(scores: Array, _: float) -> LossDerivatives:
        logits = np.vstack([np.zeros(len(y)), scores])
        logits -= logits.max(axis=0)
        probabilities = np.exp(logits)
        normalizer = probabilities.sum(axis=0)
        probabilities /= normalizer
        gradient = probabilities.copy()
        gradient[y, rows] -= 1
        return LossDerivatives(
            (np.log(normalizer) - logits[y, rows]).sum(),
            gradient[1:],
            SoftmaxHessian(probabilities[1:]),
        )

    return compute_loss


def build_adjacent_category_loss(y: Array, gaps: Array) -> ScoreLoss:
    """Return the negative log-likelihood of the adjacent-category model.

    `gaps` is the difference in declared class index between consecutive observed classes.
    """
    softmax_loss, gaps = build_softmax_loss(y), gaps[:, None]

    def compute_loss(scores: Array, smoothing: float) -> LossDerivatives:
        value, gradient, hessian = softmax_loss((scores * gaps).cumsum(axis=0), smoothing)
        assert isinstance(hessian, SoftmaxHessian)
        return LossDerivatives(
            value,
            compute_reverse_cumsum(gradient) * gaps,
            AdjacentCategoryHessian(hessian.probabilities, gaps),
        )

    return compute_loss
