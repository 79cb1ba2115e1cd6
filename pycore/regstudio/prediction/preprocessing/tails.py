"""Prediction of how far a new value can exceed the largest value of a sample."""

import math

import numpy as np

from regstudio.base.arrays import Array


def estimate_tail_margin(descending: Array, sample_size: int, probability: float) -> float:
    """Return the margin over `descending[0]` that a new value exceeds with about `probability`.

    `descending` holds the largest of `sample_size` values. In an exponential tail, the sum S of
    the excesses of the k largest over the next has a gamma distribution, which gives

        P(new > largest + margin) ≈ (1 + margin / S)^−k / (sample_size + 1).

    This treats S as independent of the largest value, which understates the probability for an
    exponential tail, and offsets the overstatement for a lighter one, such as a normal tail.
    """
    k = min(len(descending) - 1, max(3, round(math.sqrt(sample_size))), 8)
    ratio = 1 / ((sample_size + 1) * probability)
    if k < 1 or ratio <= 1:
        return 0.0
    return float((descending[:k] - descending[k]).sum() * (ratio ** (1 / k) - 1))


def compute_group_maxima(values: Array, groups: Array) -> Array:
    """Return the largest of `values` in each of `groups`, in descending order."""
    order = np.argsort(-values)
    return values[order[np.sort(np.unique(groups[order], return_index=True)[1])]]
