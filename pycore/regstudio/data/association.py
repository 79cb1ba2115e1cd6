"""Association between two columns, computed on ranks for robustness to outliers."""

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.data.columns import to_codes, to_days, to_numbers
from regstudio.data.options import ColumnKind

_MIN_ROWS = 10


def to_numeric_array(column: pd.Series, kind: ColumnKind) -> Array:
    """Return `column` as numbers, days or category codes, with NaN for missing values."""
    if kind in ("number", "date"):
        return to_days(column) if kind == "date" else to_numbers(column)
    codes = to_codes(column)[0]
    return np.where(codes < 0, np.nan, codes)


def compute_association(x: Array, y: Array, x_ordered: bool, y_ordered: bool) -> float:
    """Return an R²-like score: near 1 if `y` is any function of `x`, and 0 if data is insufficient.

    The score measures how little `y` differs between rows that are adjacent in `x`. Rows must be
    shuffled, or ties in `x` would inherit the order of a file that is sorted by `y`.
    """
    both_present = ~np.isnan(x) & ~np.isnan(y)
    x, y = x[both_present], y[both_present]
    if len(x) < _MIN_ROWS or x.min() == x.max() or y.min() == y.max():
        return 0.0
    order = np.argsort(x, kind="stable")
    x, y = x[order], compute_ranks(y)[order]
    deltas = np.diff(y) if x_ordered else np.diff(y)[np.diff(x) == 0]
    if len(deltas) < max(_MIN_ROWS, len(x) / 2) - 1:
        return 0.0
    if not y_ordered:
        priors = np.unique(y, return_counts=True)[1] / len(y)
        # With ordered x, even perfectly separated classes have one change per class boundary.
        change_count = np.count_nonzero(deltas) - (len(priors) - 1 if x_ordered else 0)
        has_enough_rows = len(priors) <= len(y) / _MIN_ROWS
        return (
            float(1 - change_count / len(deltas) / (1 - (priors**2).sum()))
            if has_enough_rows
            else 0.0
        )
    neighbour_score = 1 - np.mean(deltas**2) / (2 * y.var())
    # With few rows, adjacent ranks differ widely even on a line; rank correlation still detects it.
    spearman_score = np.corrcoef(compute_ranks(x), y)[0, 1] ** 2 if x_ordered else 0.0
    return float(max(neighbour_score, spearman_score))


def compute_ranks(values: Array) -> Array:
    """Return the ranks of `values`, starting at 0.5. Ties get their average rank."""
    _, inverse, tie_counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(tie_counts) - tie_counts / 2)[inverse]


def compute_centered_ranks(values: Array) -> Array:
    """Return the ranks of `values` scaled to (−1, 1), with 0 for NaN. Ties share a rank."""
    ranks, is_present = np.zeros(len(values)), ~np.isnan(values)
    ranks[is_present] = 2 * compute_ranks(values[is_present]) / is_present.sum() - 1
    return ranks
