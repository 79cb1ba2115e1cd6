"""Calibration and discrimination of predicted probabilities: reliability and ROC curves."""

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.views import Figure, Series, TextBlock
from regstudio.prediction.metrics import compute_roc_auc, compute_wilson_interval, encode_one_hot
from regstudio.review.figures import build_reference_line, round_values
from regstudio.review.scored_rows import ScoredRows

MAX_CURVES = 7  # the number of colours in the plot palette
_BIN_COUNT = 10
_ROC_POINT_COUNT = 200
_PERCENT_RANGE = np.array([0.0, 100.0])


def select_frequent_classes(row_counts: Array) -> Array:
    """Return the sorted codes of up to `MAX_CURVES` classes with the largest `row_counts`."""
    return np.sort(
        np.argsort(-row_counts, kind="stable")[: min(MAX_CURVES, np.count_nonzero(row_counts))]
    )


def plot_reliability(scored: ScoredRows) -> Figure:
    """Plot a reliability diagram that pools the probabilities of all classes and rows."""
    probabilities = scored.estimate.probabilities
    predicted, one_hot = (
        probabilities.ravel(),
        encode_one_hot(scored.actual, probabilities.shape[1]),
    )
    bin_indices = np.minimum(predicted * _BIN_COUNT, _BIN_COUNT - 1).astype(np.intp)
    sizes = np.bincount(bin_indices)
    is_nonempty = sizes > 0
    mean_probability, frequency = (
        np.bincount(bin_indices, v)[is_nonempty] / sizes[is_nonempty]
        for v in (predicted, one_hot.ravel())
    )
    intervals = list(
        map(compute_wilson_interval, frequency.tolist(), sizes[is_nonempty].tolist(), strict=True)
    )
    lower, upper = 100 * np.array(intervals).T
    x, y = round_values(100 * mean_probability), round_values(100 * frequency)
    return Figure(
        "Reliability of the probabilities",
        "Probability given (%)",
        "How often it came true (%)",
        (
            Series("All levels", "points", x, y, round_values(lower), round_values(upper)),
            build_reference_line("As given", _PERCENT_RANGE, _PERCENT_RANGE),
        ),
        "True probabilities lie on the dashed line, give or take the bars, which show what chance "
        f"allows with {scored.row_count_text}. A flatter run of points means that the model is "
        "too sure.",
    )


def summarize_confidence(scored: ScoredRows) -> TextBlock:
    """Describe the mean confidence and the accuracy."""
    confidence, is_correct = compute_confidence(scored)
    return TextBlock(
        f"On {scored.row_count_text}, the model gave its predictions a probability of "
        f"{confidence.mean():.0%} on average, and {is_correct.mean():.0%} of them were right."
    )


def compute_confidence(scored: ScoredRows) -> tuple[Array, Array]:
    """Return, per row, the probability of the predicted class and whether it is correct."""
    confidence = scored.estimate.probabilities[np.arange(len(scored)), scored.prediction]
    return confidence, scored.prediction == scored.actual


def plot_roc_curves(scored: ScoredRows) -> Figure:
    """Plot one-vs-rest ROC curves; for two classes, only the second class's."""
    class_labels, probabilities = (
        scored.outcomes.dataset.class_labels,
        scored.estimate.probabilities,
    )
    row_counts = np.bincount(scored.actual, minlength=len(class_labels))
    plotted_codes = [1] if len(class_labels) == 2 else select_frequent_classes(row_counts)
    curves = [
        _build_roc_series(class_labels[code], scored.actual == code, probabilities[:, code])
        for code in plotted_codes
        if 0 < row_counts[code] < len(scored)
    ]
    return Figure(
        "ROC curves",
        "Other rows taken for the class (%)",
        "Rows of the class found (%)",
        (*curves, build_reference_line("Guessing", _PERCENT_RANGE, _PERCENT_RANGE)),
        "Each class against the rest, as less and less probability is asked for. The nearer a "
        "curve is to the top left corner, the better.",
    )


def _build_roc_series(name: str, is_positive: Array, probability: Array) -> Series:
    """Return the ROC curve in percent, at up to `_ROC_POINT_COUNT` thresholds."""
    order = np.argsort(-probability, kind="stable")
    ends = np.flatnonzero(np.diff(probability[order], append=-1))  # one point per threshold
    ends = ends[np.unique(np.linspace(0, len(ends) - 1, _ROC_POINT_COUNT).round().astype(np.intp))]
    false_positive_rate, true_positive_rate = (
        round_values(np.append(0, 100 * np.cumsum(mask[order])[ends] / mask.sum()))
        for mask in (~is_positive, is_positive)
    )
    return Series(
        f"{name} (area {compute_roc_auc(is_positive, probability):.3f})",
        "line",
        false_positive_rate,
        true_positive_rate,
    )
