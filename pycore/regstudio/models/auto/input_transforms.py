"""Fitting of the transform that reduces the skewness of each right-skewed feature."""

import numpy as np

from regstudio.base.arrays import Array, make_strided_slice
from regstudio.prediction.predictors.blend import AsinhTransform

SKEWNESS_THRESHOLD = 0.75
SKEWNESS_SAMPLE_ROWS = 2_000
# Candidate asinh scales, as multiples of the distance from a column's minimum to its mean.
ASINH_SCALE_FACTORS = (2.0, 0.7, 0.25, 0.08)
# A logarithm needs this ratio of the largest to the smallest raw value. It is preferred to any
# other scale if it leaves at most MAX_LOG_SKEWNESS, because physical laws are often power laws.
MIN_LOG_RATIO = 20
MAX_LOG_SKEWNESS = 0.6
# The asinh scale of a logarithm, as a multiple of the smallest raw value. The curve is then within
# 0.001 of a logarithm on the training range, and still finite at a raw 0.
LOG_SCALE_FACTOR = 0.05


def compute_skewness(values: Array) -> Array:
    """Return the skewness along axis 0, which is 0 for a constant column."""
    centered = values - values.mean(axis=0)
    std = centered.std(axis=0)
    centered /= np.where(std > 0, std, 1)
    return (centered * centered * centered).mean(axis=0)


def fit_asinh_transform(x: Array, term_zeros: Array | None = None) -> AsinhTransform | None:
    """Fit an asinh transform to the right-skewed columns of `x`; return None if there are none.

    `term_zeros` holds each column's value at a raw 0, or NaN. With it, a positive column that spans
    decades gets a logarithm. Each transformed column retains its standard deviation.
    """
    sample = x[make_strided_slice(len(x), SKEWNESS_SAMPLE_ROWS)]
    is_binary = ((sample == sample.min(axis=0)) | (sample == sample.max(axis=0))).all(axis=0)
    is_skewed = (compute_skewness(sample) > SKEWNESS_THRESHOLD) & ~is_binary
    columns = np.flatnonzero(is_skewed).astype(np.int32)
    if not len(columns):
        return None
    sample, origin = sample[:, columns], x.min(axis=0)[columns]
    distance = sample - origin
    scales = np.outer(ASINH_SCALE_FACTORS, distance.mean(axis=0))
    skewness = np.array([abs(compute_skewness(np.arcsinh(distance / scale))) for scale in scales])
    scale = scales[skewness.argmin(axis=0), np.arange(len(columns))]
    if term_zeros is not None:
        zeros = term_zeros[columns]
        smallest = origin - zeros
        # The lower limit rejects a raw 0 that rounding has made positive.
        spans_decades = (smallest > 1e-13 * abs(zeros)) & (
            sample.max(axis=0) - zeros >= MIN_LOG_RATIO * smallest
        )
        log_skewness = compute_skewness(np.log(np.where(spans_decades, sample - zeros, 1)))
        is_log = spans_decades & (
            abs(log_skewness) <= np.maximum(skewness.min(axis=0), MAX_LOG_SKEWNESS)
        )
        origin = np.where(is_log, zeros, origin)
        scale = np.where(is_log, LOG_SCALE_FACTOR * smallest, scale)
    factor = sample.std(axis=0) / np.arcsinh((sample - origin) / scale).std(axis=0)
    return AsinhTransform(columns, origin, scale, factor)
