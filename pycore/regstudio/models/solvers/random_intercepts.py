"""Group offsets under a linear mixed model: y = x β + offset[group] + noise.

Subtracting them before another family is fitted removes the noise between groups from its target.
"""

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.linalg import compute_gram
from regstudio.models.solvers.scaling import compute_column_scaling
from regstudio.prediction.dependent_rows import estimate_variance_components

_MAX_COLUMNS = 100
_ITERATIONS = 3
# With this many groups, other families can learn a curve in a feature that is constant within each.
# The offsets of a linear model would hide that curve from them.
_MIN_GROUPS_FOR_CURVES = 30


def estimate_random_intercepts(x: Array, y: Array, groups: Array) -> Array:
    """Return each row's best linear unbiased offset, by iterated generalised least squares."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if x.shape[1] > min(_MAX_COLUMNS, len(y) / 3) or len(sizes) in (1, len(y)):
        return np.zeros(len(y))
    scaling = compute_column_scaling(x)
    data = np.column_stack([(x - scaling.center) / scaling.scale, np.ones(len(y)), y - y.mean()])
    means = np.column_stack([np.bincount(codes, column) / sizes for column in data.T])
    is_group_level = np.var(data - means[codes], axis=0) < 0.2 * np.var(data, axis=0)
    if len(sizes) >= _MIN_GROUPS_FOR_CURVES and any(
        len(np.unique(column)) > 2 for column in x.T[is_group_level[:-2]]
    ):
        return np.zeros(len(y))

    shrinkage = np.full(len(sizes), 0.9)
    for _ in range(_ITERATIONS):
        gram = compute_gram(data - ((1 - np.sqrt(1 - shrinkage))[:, None] * means)[codes])
        slopes = np.linalg.solve(gram[:-1, :-1] + 1e-6 * np.eye(len(gram) - 1), gram[:-1, -1])
        residuals = data[:, -1] - data[:, :-1] @ slopes
        shrinkage = estimate_variance_components(residuals, codes).compute_shrinkage(sizes)
    return (shrinkage * np.bincount(codes, residuals) / sizes)[codes]
