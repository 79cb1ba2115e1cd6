"""Detection of drift between the training distribution and the current one, for each input.

Fisher's exact test compares the training and current proportions in each bin of the training
summary. A Bonferroni correction covers all tests on a file, so neither a small sample nor many
inputs raise the false-alarm rate.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_number
from regstudio.prediction.input_summary import InputHistogram, InputSummary
from regstudio.review.monitoring.records import InputDrift

DRIFT_SIGNIFICANCE = 0.05
# The minimum change in a bin's proportion. In a large file even a negligible one is significant.
MIN_DRIFT_SHIFT = 0.1


class _BinCounts(NamedTuple):
    """The counts of one bin in the training data and in the current data."""

    label: str
    training_count: int
    training_total: int
    current_count: int
    current_total: int

    @property
    def shift(self) -> float:
        return abs(
            self.current_count / self.current_total - self.training_count / self.training_total
        )


def detect_drift(summary: InputSummary, frame: pd.DataFrame) -> list[InputDrift]:
    """Return each input's most shifted bin, preferring significant bins. Drifted inputs first."""
    log_factorials = np.log(np.arange(summary.row_count + len(frame) + 1).clip(1)).cumsum()
    names, results = [name for name in summary.inputs if name in frame], []
    for name in names:
        histogram = summary.inputs[name]
        bins = list(
            _generate_bin_counts(
                histogram, summary.row_count, histogram.bin_column(frame[name]), len(frame)
            )
        )
        test_count = len(names) * len(bins)
        p_values = {
            counts: min(1.0, test_count * _compute_fisher_p_value(counts, log_factorials))
            for counts in bins
        }
        significant_bins = [counts for counts in bins if p_values[counts] < DRIFT_SIGNIFICANCE]
        top_bin = max(significant_bins or bins, key=lambda counts: counts.shift)
        drifted = bool(significant_bins) and top_bin.shift >= MIN_DRIFT_SHIFT
        training_fraction = top_bin.training_count / top_bin.training_total
        current_fraction = top_bin.current_count / top_bin.current_total
        results.append(
            InputDrift(
                name, top_bin.label, training_fraction, current_fraction, p_values[top_bin], drifted
            )
        )
    return sorted(results, key=lambda drift: (not drift.drifted, -abs(drift.now - drift.training)))


def _generate_bin_counts(
    training: InputHistogram, training_total: int, current: InputHistogram, current_total: int
) -> Iterator[_BinCounts]:
    """Yield the counts for each histogram bin, for all other categories and for missing values."""
    training_present, current_present = (
        training_total - training.missing_count,
        current_total - current.missing_count,
    )
    if training_present and current_present:
        labels = [f"at most {format_number(edge, 6)}" for edge in training.bin_edges] or [
            f"“{category}”" for category in training.categories
        ]
        for label, training_count, current_count in zip(
            labels, training.counts, current.counts, strict=True
        ):
            yield _BinCounts(
                label, training_count, training_present, current_count, current_present
            )
        if training.categories:
            training_count, current_count = (
                training_present - sum(training.counts),
                current_present - sum(current.counts),
            )
            yield _BinCounts(
                "a rare or new level",
                training_count,
                training_present,
                current_count,
                current_present,
            )
    yield _BinCounts(
        "missing", training.missing_count, training_total, current.missing_count, current_total
    )


def _compute_fisher_p_value(counts: _BinCounts, log_factorials: Array) -> float:
    """Return the two-sided p-value: twice the smaller tail of the hypergeometric distribution."""
    _, training_count, training_total, current_count, current_total = counts
    total = training_count + current_count
    k = np.arange(max(0, total - current_total), min(total, training_total) + 1)
    cells = (k, training_total - k, total - k, current_total - total + k)
    log_weights = -np.sum([log_factorials[cell] for cell in cells], axis=0)
    weights = np.exp(log_weights - log_weights.max())
    return float(
        2
        * min(weights[k <= training_count].sum(), weights[k >= training_count].sum())
        / weights.sum()
    )
