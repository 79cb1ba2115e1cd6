"""Metrics for regression, intervals, ordinal targets and classification.

Numeric predictions and bounds are in the target's units. Classes are encoded as ranks: 0, 1, 2, …
"""

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array

# A score is None where it is undefined, such as R² for a constant target.
Scores = dict[str, float | None]

METRIC_LABELS = {
    "rows": "Rows",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "bias": "Bias",
    "coverage": "Coverage",
    "coverage_low": "Coverage, at least",
    "coverage_high": "Coverage, at most",
    "coverage_error": "Coverage error",
    "interval_width": "Mean width",
    "narrow_width": "Width, 5th percentile",
    "wide_width": "Width, 95th percentile",
    "normalised_width": "Normalised width",
    "interval_score": "Interval score",
    "levels_in_range": "Levels in range",
    "mean_rank_error": "Mean rank error",
    "accuracy": "Accuracy",
    "error_rate": "Error rate",
    "within_one": "Within one",
    "kappa": "Kappa",
    "rank_correlation": "Rank correlation",
    "log_loss": "Log loss",
    "ranked_probability_score": "Ranked probability score",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "roc_auc": "ROC-AUC",
}
FRACTION_METRICS = (
    "coverage",
    "accuracy",
    "within_one",
    "balanced_accuracy",
    "precision",
    "recall",
)
HIGHER_IS_BETTER = (*FRACTION_METRICS, "r2", "kappa", "rank_correlation", "roc_auc")
# Column and axis headings, by part and metric.
PART_METRIC_LABELS = {
    ("validation", "rmse"): "Validation RMSE",
    ("validation", "mean_rank_error"): "Validation mean rank error",
    ("validation", "error_rate"): "Validation error rate",
    ("cross_validation", "rmse"): "Cross-validation RMSE",
    ("cross_validation", "mean_rank_error"): "Cross-validation mean rank error",
    ("cross_validation", "error_rate"): "Cross-validation error rate",
    ("test", "rmse"): "Test RMSE",
    ("test", "mean_rank_error"): "Test mean rank error",
    ("test", "accuracy"): "Test accuracy",
    ("test", "balanced_accuracy"): "Test balanced accuracy",
    ("test", "coverage"): "Test coverage",
}


def compute_rmse(actual: Array, predicted: Array) -> float:
    return float(np.sqrt(np.mean((predicted - actual) ** 2)))


def compute_point_scores(actual: Array, predicted: Array) -> Scores:
    """Return the row count, RMSE, MAE, R² and bias. A bias within rounding error is 0."""
    error = predicted - actual
    return build_finite_scores(
        rows=len(actual),
        rmse=compute_rmse(actual, predicted),
        mae=abs(error).mean(),
        r2=1 - np.mean(error**2) / actual.var() if np.ptp(actual) else np.nan,
        bias=error.mean() if abs(error.mean()) > 1e-10 * abs(error).mean() else 0.0,
    )


def compute_interval_scores(
    actual: Array, lower: Array, upper: Array, confidence_level: float
) -> Scores:
    """Return the coverage, mean width and interval score of the bounds.

    The interval score is the width plus 2/(1 − confidence_level) times the distance by which
    `actual` lies outside the bounds (Winkler, 1972).
    """
    distance = np.maximum(lower - actual, 0) + np.maximum(actual - upper, 0)
    width = np.mean(upper - lower)
    narrow_width, wide_width = np.quantile(upper - lower, [0.05, 0.95], method="nearest")
    return compute_coverage_scores(
        np.where(np.isnan(distance), np.nan, distance == 0), confidence_level
    ) | build_finite_scores(
        interval_width=width,
        narrow_width=narrow_width,
        wide_width=wide_width,
        normalised_width=width / (np.ptp(actual) or np.nan),
        interval_score=width + 2 / (1 - confidence_level) * distance.mean(),
    )


def compute_coverage_scores(covered: Array, confidence_level: float) -> Scores:
    """Return the coverage, its Wilson interval and its difference from `confidence_level`.

    `covered` is 1 for a row inside its interval, 0 for one outside, and NaN for one without bounds.
    """
    coverage = float(covered.mean())
    low, high = compute_wilson_interval(coverage, len(covered))
    return build_finite_scores(
        coverage=coverage,
        coverage_low=low,
        coverage_high=high,
        coverage_error=coverage - confidence_level,
    )


def compute_wilson_interval(rate: float, count: float) -> tuple[float, float]:
    """Return the 95% Wilson confidence interval of a `rate` observed in `count` trials."""
    z2_n = 1.959963984540054**2 / count  # z² / n
    margin = np.sqrt(z2_n * rate * (1 - rate) + z2_n**2 / 4)
    return (rate + z2_n / 2 - margin) / (1 + z2_n), (rate + z2_n / 2 + margin) / (1 + z2_n)


def build_finite_scores(**scores: float) -> Scores:
    """Return `scores` as Python numbers, with None for non-finite values."""
    return {
        name: (value if isinstance(value, int) else float(value)) if np.isfinite(value) else None
        for name, value in scores.items()
    }


# As in scikit-learn: clipping keeps the log loss finite if the actual class has probability 0.
_MIN_PROBABILITY = float(np.finfo(np.float64).eps)


def compute_confusion_matrix(actual: Array, predicted: Array, class_count: int) -> Array:
    """Return the counts, with a row per actual class and a column per predicted class."""
    flat_indices = (actual * class_count + predicted).astype(np.intp)
    return np.bincount(flat_indices, minlength=class_count**2).reshape(class_count, class_count)


def encode_one_hot(actual: Array, class_count: int) -> Array:
    return (actual[:, None] == np.arange(class_count)).astype(np.float64)


def compute_log_losses(actual: Array, probabilities: Array) -> Array:
    """Return each row's negative log probability of its actual class."""
    likelihoods = probabilities[np.arange(len(actual)), actual.astype(np.intp)]
    return -np.log(np.maximum(likelihoods, _MIN_PROBABILITY))


def compute_brier_scores(actual: Array, probabilities: Array) -> Array:
    return ((probabilities - encode_one_hot(actual, probabilities.shape[1])) ** 2).sum(axis=1)


def compute_ranked_probability_scores(actual: Array, probabilities: Array) -> Array:
    """Return each row's mean squared error of the cumulative probabilities (Epstein, 1969)."""
    errors = np.cumsum(probabilities - encode_one_hot(actual, probabilities.shape[1]), axis=1)
    return (errors[:, :-1] ** 2).mean(axis=1)


def compute_ordinal_scores(
    actual: Array, predicted: Array, probabilities: Array | None, class_count: int
) -> Scores:
    """Return the metrics of an ordinal target. Those that need `probabilities` may be None."""
    distance = abs(predicted - actual)
    scores = build_finite_scores(
        rows=len(actual),
        mean_rank_error=distance.mean(),
        accuracy=np.mean(distance == 0),
        within_one=np.mean(distance <= 1),
        kappa=_compute_quadratic_kappa(compute_confusion_matrix(actual, predicted, class_count)),
        rank_correlation=_compute_rank_correlation(actual, predicted),
    )
    if probabilities is None:
        return scores | {"log_loss": None, "ranked_probability_score": None}
    return scores | build_finite_scores(
        log_loss=compute_log_losses(actual, probabilities).mean(),
        ranked_probability_score=compute_ranked_probability_scores(actual, probabilities).mean(),
    )


def compute_range_scores(
    actual: Array, lower: Array, upper: Array, confidence_level: float
) -> Scores:
    """Return the coverage of ordinal ranges and their mean number of classes."""
    covered = np.where(np.isnan(lower), np.nan, (lower <= actual) & (actual <= upper))
    return compute_coverage_scores(covered, confidence_level) | build_finite_scores(
        levels_in_range=np.mean(upper - lower + 1)
    )


def compute_class_scores(
    actual: Array, predicted: Array, probabilities: Array | None, class_count: int
) -> Scores:
    """Return classification metrics: for class 1 if binary, otherwise macro-averaged."""
    counts = compute_confusion_matrix(actual, predicted, class_count)
    precision, recall = compute_precision_recall(counts)
    present = counts.sum(axis=1) > 0
    averaged = np.array([False, True]) if class_count == 2 else present | (counts.sum(axis=0) > 0)
    scores = build_finite_scores(
        rows=len(actual),
        accuracy=np.mean(predicted == actual),
        error_rate=np.mean(predicted != actual),
        balanced_accuracy=recall[present].mean(),
        precision=np.nan_to_num(precision[averaged]).mean(),
        recall=np.nan_to_num(recall[averaged]).mean(),
    )
    if probabilities is None:
        return scores | {"roc_auc": None, "log_loss": None}
    aucs = [
        compute_roc_auc(actual == k, probabilities[:, k])
        for k in np.flatnonzero(present & averaged)
    ]
    return scores | build_finite_scores(
        roc_auc=float(np.mean(aucs or [np.nan])),
        log_loss=compute_log_losses(actual, probabilities).mean(),
    )


def compute_precision_recall(counts: Array) -> tuple[Array, Array]:
    """Return precision and recall per class; NaN if it was never predicted or never occurred."""
    with np.errstate(invalid="ignore"):
        return counts.diagonal() / counts.sum(axis=0), counts.diagonal() / counts.sum(axis=1)


def compute_roc_auc(positive: Array, probability: Array) -> float:
    """Return the probability that a positive row is ranked above a negative row."""
    positive_count, negative_count = float(positive.sum()), float((~positive).sum())
    if not positive_count * negative_count:
        return np.nan
    return float(
        (_compute_midranks(probability)[positive].sum() - positive_count * (positive_count + 1) / 2)
        / (positive_count * negative_count)
    )


def _compute_quadratic_kappa(counts: Array) -> float:
    """Return the quadratic weighted kappa of the confusion matrix `counts`."""
    ranks = np.arange(len(counts), dtype=np.float64)
    cost = (ranks[:, None] - ranks) ** 2
    expected_cost = counts.sum(axis=1) @ cost @ counts.sum(axis=0) / counts.sum()
    return float(1 - (cost * counts).sum() / expected_cost) if expected_cost else np.nan


def _compute_rank_correlation(actual: Array, predicted: Array) -> float:
    """Return Spearman's rank correlation, or NaN if either array is constant."""
    if not (np.ptp(actual) and np.ptp(predicted)):
        return np.nan
    return float(np.corrcoef(_compute_midranks(actual), _compute_midranks(predicted))[0, 1])


def _compute_midranks(values: Array) -> Array:
    return pd.Series(values).rank().to_numpy()
