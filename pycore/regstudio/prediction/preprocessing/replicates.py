"""Labelling of the training rows by independent unit: a group, or a row with its replicates."""

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.linalg import multiply_matrices

# Fewer distinct rows are the settings of a design, and new rows will repeat them.
_MIN_DISTINCT_ROWS = 7
_MAX_COMPARED_ROWS = 1_000
_REPLICATE_RADIUS = 0.1  # as a fraction of the spacing of independent rows


def label_copies(x: Array) -> Array:
    """Label the rows of `x` 0, 1, 2, … so that identical rows share a label."""
    return pd.factorize(np.array([row.tobytes() for row in x], dtype=object))[0]


def label_units(x: Array, groups: Array | None) -> Array:
    """Label the rows of `x` 0, 1, 2, … by `groups`, or else so that replicates share a label."""
    if groups is not None and np.ptp(groups) > 0:
        return pd.factorize(groups)[0]
    labels = label_copies(x)
    if _MIN_DISTINCT_ROWS <= labels.max() + 1 <= _MAX_COMPARED_ROWS:
        labels = _label_neighbours(x[np.unique(labels, return_index=True)[1]])[labels]
    return labels if labels.max() + 1 >= _MIN_DISTINCT_ROWS else np.arange(len(x))


def _label_neighbours(x: Array) -> Array:
    """Label the distinct rows `x` so that those far closer than chance allows share a label."""
    row_count, width = x.shape
    z = np.nan_to_num(x)
    z /= np.maximum(abs(z).max(axis=0), 1e-300)  # keeps the squares finite
    z = (z - z.mean(axis=0)) / np.maximum(z.std(axis=0), 1e-12)
    squared_norms = (z**2).sum(axis=1)
    squared_distances = squared_norms[:, None] + squared_norms - 2 * multiply_matrices(z, z.T)
    radius = _REPLICATE_RADIUS * row_count ** (-1 / width)
    first_neighbours = (squared_distances <= width * radius**2).argmax(axis=1)
    return pd.factorize(first_neighbours[first_neighbours])[0]
