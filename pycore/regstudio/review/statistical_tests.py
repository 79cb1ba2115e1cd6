"""Statistical tests for the findings. None assumes normal or homoscedastic errors."""

import math

import numpy as np

from regstudio.base.arrays import Array
from regstudio.review.scored_rows import ScoredRows

# Upper tail probabilities, implemented here so that the first review does not have to load SciPy.


def compute_normal_tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


def compute_chi_squared_tail(statistic: float, degrees_of_freedom: int) -> float:
    """Return P(χ² > statistic), by the series of Abramowitz and Stegun, 26.4.4 and 26.4.5."""
    if statistic <= 0:
        return 1.0
    half, parity = statistic / 2, degrees_of_freedom % 2
    powers = (step + parity / 2 for step in range(degrees_of_freedom // 2))
    series = sum(math.exp(p * math.log(half) - half - math.lgamma(p + 1)) for p in powers)
    return series + parity * math.erfc(math.sqrt(half))


def compute_binomial_tail(min_count: int, trial_count: int, probability: float) -> float:
    """Return P(X >= min_count) for X ~ Binomial(trial_count, probability)."""
    k = np.arange(trial_count)
    return _compute_tail_from_ratios(
        min_count, (trial_count - k) / (k + 1) * probability / (1 - probability)
    )


def compute_beta_binomial_tail(min_count: int, trial_count: int, a: float, b: float) -> float:
    """Return P(X >= min_count) for X ~ BetaBinomial(trial_count, a, b)."""
    k = np.arange(trial_count)
    return _compute_tail_from_ratios(
        min_count, (trial_count - k) / (k + 1) * (k + a) / (trial_count - k - 1 + b)
    )


def _compute_tail_from_ratios(min_count: int, ratios: Array) -> float:
    """Return P(X >= min_count), where ratios[k] = P(X = k + 1) / P(X = k)."""
    log_weights = np.append(0, np.log(ratios).cumsum())
    weights = np.exp(log_weights - log_weights.max())
    return float(weights[min_count:].sum() / weights.sum())


# The family-wise error rate of each kind of finding, over all columns and groups that it tests.
SIGNIFICANCE_LEVEL = 0.01
ONE_SIDED_CRITICAL_Z = 2.326  # the normal quantile at 1 - SIGNIFICANCE_LEVEL


def assign_clusters(scored: ScoredRows) -> Array:
    """Return each row's cluster index. Rows of one group or time block are not independent."""
    return scored.outcomes.dataset.split.assign_clusters(scored.row_indices)


def compute_variance_inflation(scored: ScoredRows) -> float:
    """Return the factor by which the fit's sampling error inflates a residual sum's variance."""
    # The residuals of folds that cover the table sum to nearly 0, like those of a fit.
    is_self_contained = scored.part == "train" or (
        len(scored.outcomes.parts[scored.part]) == scored.record.fitted_rows
        and scored.outcomes.is_cross_validated(scored.part)
    )
    return 1.0 if is_self_contained else 1 + len(scored) / scored.record.fitted_rows


def run_score_test(basis: Array, values: Array, clusters: Array, inflation: float = 1.0) -> float:
    """Return the p-value for the hypothesis that no column of `basis` is related to `values`.

    The variance is a sandwich estimate over `clusters`, multiplied by `inflation`.
    """
    scores = np.column_stack([np.bincount(clusters, column * values) for column in basis.T])
    # The statistic 1ᵀS(SᵀS)⁻¹Sᵀ1 is the explained sum of squares of ones regressed on S = scores.
    solution, _, rank, _ = np.linalg.lstsq(scores, np.ones(len(scores)), rcond=1e-9)
    return (
        compute_chi_squared_tail((scores @ solution).sum() / inflation, int(rank)) if rank else 1.0
    )


def compute_adjusted_r2(basis: Array, values: Array) -> float:
    """Return the adjusted R² of `values` regressed on `basis`. Both must be centred."""
    solution, _, rank, _ = np.linalg.lstsq(basis, values, rcond=1e-9)
    unexplained = np.sum((values - basis @ solution) ** 2) / np.sum(values**2)
    return float(1 - unexplained * (len(values) - 1) / max(1, len(values) - 1 - rank))


def compute_standard_error(values: Array, clusters: Array) -> float:
    """Return the standard error of the mean of `values`, which are independent between clusters."""
    codes = np.unique(clusters, return_inverse=True)[1]
    if not codes.any():  # a single cluster shows no variation, so its rows must stand in
        codes = np.arange(len(values))
    sums = np.bincount(codes, values - values.mean())
    return float(np.sqrt(sums @ sums * len(sums) / (len(sums) - 1)) / len(values))


def compute_coverage_p_value(
    miss_count: int, row_count: int, confidence_level: float, calibration_size: float | None
) -> float:
    """Return the probability of `miss_count` or more misses if the intervals are valid.

    A calibrated interval's coverage is beta-distributed, so its miss count is beta-binomial.
    """
    if not calibration_size:
        return compute_binomial_tail(miss_count, row_count, 1 - confidence_level)
    a, b = (
        (calibration_size + 1) * (1 - confidence_level),
        (calibration_size + 1) * confidence_level,
    )
    return compute_beta_binomial_tail(miss_count, row_count, a, b)
