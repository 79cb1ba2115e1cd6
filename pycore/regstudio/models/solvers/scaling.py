"""Standardisation of features and target, which makes iterative fits independent of units."""

from typing import NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.memory import iter_chunks
from regstudio.models.family import Problem


class ColumnScaling(NamedTuple):
    center: Array
    scale: Array
    is_varying: Array


def compute_column_scaling(x: Array) -> ColumnScaling:
    """Return each column's mean and scale.

    The scale is the standard deviation. For a two-valued column it is the range, so that a rare
    category does not become an outlier.
    """
    center, low, high = x.mean(axis=0), x.min(axis=0), x.max(axis=0)
    sum_squares, is_binary = np.zeros(len(center)), np.ones(len(center), bool)
    for rows in iter_chunks(len(x), 64 * len(center)):
        chunk = x[rows]
        is_binary &= ((chunk == low) | (chunk == high)).all(axis=0)
        chunk = chunk - center
        sum_squares += np.einsum("ij,ij->j", chunk, chunk)
    scale = np.where(is_binary, high - low, np.sqrt(sum_squares / len(x)))
    return ColumnScaling(center, np.where(scale > 0, scale, 1.0), scale > 0)


def standardize_target(problem: Problem, precision_bits: int = 28) -> Array:
    """Return the standardised target, rounded to multiples of 2**-precision_bits.

    The rounding makes sums exact and the result identical under a change of units.
    """
    return (
        np.rint((problem.y - problem.y.mean()) / problem.target_scale * 2**precision_bits)
        / 2**precision_bits
    )
