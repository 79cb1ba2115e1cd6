"""Variance components of values that come in clusters, such as groups or blocks of time."""

from typing import NamedTuple

import numpy as np

from regstudio.base.arrays import Array


class VarianceComponents(NamedTuple):
    between: float
    within: float

    @property
    def correlation(self) -> float:
        """The intraclass correlation."""
        return self.between / (self.between + self.within) if self.between else 0.0

    def compute_shrinkage(self, sizes: Array) -> Array:
        """Return the best linear weight of the mean of a cluster with each of `sizes` values."""
        return sizes * self.between / np.maximum(sizes * self.between + self.within, 1e-300)


def estimate_variance_components(values: Array, clusters: Array) -> VarianceComponents:
    """Return the one-way ANOVA estimates. `clusters` are any integers, one for each value."""
    _, codes, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    count, cluster_count = len(values), len(sizes)
    if cluster_count in (0, 1, count):
        return VarianceComponents(0.0, float(values.var()) if count else 0.0)
    means = np.bincount(codes, values) / sizes
    within = np.sum((values - means[codes]) ** 2) / (count - cluster_count)
    mean_square = sizes @ (means - values.mean()) ** 2 / (cluster_count - 1)
    typical_size = (count - np.sum(sizes**2.0) / count) / (cluster_count - 1)
    return VarianceComponents(max(float((mean_square - within) / typical_size), 0), float(within))


def compute_effective_count(clusters: Array, correlation: float) -> float:
    """Return the number of independent values that are worth as much (Kish, 1965)."""
    sizes = np.unique(clusters, return_counts=True)[1].astype(np.float64)
    return float(len(clusters) / (1 + (sizes @ sizes / len(clusters) - 1) * correlation))


def estimate_effective_count(errors: Array, clusters: Array) -> float:
    """Return the effective number of `errors` for a statistic of their magnitudes.

    For normal errors, squares correlate as the square of the errors' own correlation.
    """
    signed, absolute = (
        estimate_variance_components(values, clusters).correlation
        for values in (errors, abs(errors))
    )
    return compute_effective_count(clusters, max(signed**2, absolute))
