"""Conformal calibration of prediction intervals and of ordinal class ranges.

If n holdout scores and a new score are exchangeable, the new score is at most the
⌈(n + 1) · confidence_level⌉-th smallest with a probability of at least `confidence_level`.

For a numeric target, the nonconformity score is the absolute error divided by the model's spread.
For an ordinal class, it is the total probability of the classes that precede it, starting from the
prediction's side, or its rank distance from the prediction if the model has no probabilities. Both
increase away from the prediction, so the classes within any threshold form a contiguous range.

Scores that come in clusters count as fewer. If there are too few for that rank, the threshold is a
quantile of Student's t, which assumes roughly normal errors.
"""

import math
from fractions import Fraction
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from regstudio.base.arrays import (
    Array,
    FittedStruct,
    check_float_array,
    check_invariant,
    make_strided_slice,
)
from regstudio.base.linalg import compute_t_quantile
from regstudio.prediction.dependent_rows import estimate_effective_count
from regstudio.prediction.predictors.base import Estimate
from regstudio.prediction.predictors.categorical.base import CategoricalEstimate
from regstudio.prediction.spread_curve import SpreadCurve, fit_spread_curve

# More scores would enlarge the package without improving coverage at the displayed precision.
MAX_CALIBRATION_SCORES = 10_000
# This fraction of the median absolute error is added to every spread, so that a row whose spread is
# near 0 by chance (a small leaf, neighbours with equal targets) does not get a zero-width interval.
SPREAD_FLOOR_FRACTION = 0.25
# Out-of-fold errors share their training rows, so each has less than one degree of freedom.
DEGREES_OF_FREEDOM_PER_SCORE = 0.75
MIN_SCORES = 3
MIN_LEVEL, MAX_LEVEL = 0.5, 0.999

# The source of the calibration rows. An imported model has "none" until it is calibrated.
CalibrationSource = Literal[
    "holdout", "validation", "cross_validation", "leave_one_out", "file", "none"
]


class IntervalMethod(NamedTuple):
    name: str
    assumption: str  # a complete sentence


class Calibration(FittedStruct, frozen=True, rename={"spread_floor": "floor"}):
    """Sorted nonconformity scores, from which bounds at any confidence level are computed."""

    scores: Array  # ascending
    spread_floor: float  # added to each spread; unused for ordinal class ranges
    source: CalibrationSource
    # The number of independent scores that `scores` are worth. None, as in package format 1, means
    # that there are no bounds beyond the last conformal rank.
    effective_count: float | None = None
    curve: SpreadCurve | None = None
    inflation: float = 1.0  # of the bounds of a number, where these rows understate new errors
    max_effective_count: float | None = None  # if the fit leaves few residual degrees of freedom

    def __post_init__(self) -> None:
        check_float_array(self.scores, None)
        check_invariant(
            (np.diff(self.scores, prepend=0) >= 0).all(), "ascending scores of at least 0"
        )
        check_invariant(self.spread_floor > 0, "a spread_floor above 0")
        check_invariant(self.inflation >= 1, "an inflation of at least 1")
        check_invariant(
            self.effective_count is None or 1 <= self.effective_count <= len(self.scores),
            "an effective_count from 1 to the number of scores",
        )

    def is_conformal(self, confidence_level: float) -> bool:
        """Return whether there are enough scores for a rank at `confidence_level`."""
        return self._compute_rank(confidence_level) <= len(self.scores)

    def compute_multiplier(self, confidence_level: float) -> float:
        """Return the threshold for a new row's score, or NaN if there is none."""
        if self.is_conformal(confidence_level):
            return float(self.scores[self._compute_rank(confidence_level) - 1])
        if not (count := self.effective_count):
            return math.nan
        dof = max(1, round(DEGREES_OF_FREEDOM_PER_SCORE * count))
        quantile, last_rank_quantile = (
            compute_t_quantile(dof, (1 + level) / 2)
            for level in (confidence_level, count / (count + 1))
        )
        # The second scale continues from the largest score, so bounds grow with the level.
        return quantile * max(
            np.sqrt(np.mean(self.scores**2)), self.scores[-1] / last_rank_quantile
        )

    def _compute_rank(self, confidence_level: float) -> int:
        count = Fraction(self.effective_count or max(len(self.scores), 1))
        rank = max(len(self.scores), 1) * (count + 1) / count * _to_fraction(confidence_level)
        return math.ceil(rank)

    def compute_half_widths(self, estimate: Estimate) -> tuple[Array, Array]:
        """Return the distances below and above the prediction at which a score is 1."""
        factor: Array | float = 1.0 if estimate.scale is None else estimate.scale
        if self.curve:
            factor = factor * self.curve.compute_factors(estimate.point)
        extra_spread = 0.0 if estimate.extra_spread is None else estimate.extra_spread
        below, above = (
            np.hypot(factor * (spread + self.spread_floor), extra_spread)
            for spread in (estimate.lower_spread, estimate.upper_spread)
        )
        return below, above

    def with_scores(self, scores: Array, clusters: Array) -> Calibration:
        """Return a copy with the signed `scores`, which have a code each in `clusters`."""
        count = estimate_effective_count(scores, clusters) if len(scores) >= MIN_SCORES else None
        count = count and round(
            min(max(count, MIN_SCORES), self.max_effective_count or math.inf), 3
        )
        return replace(self, scores=np.sort(abs(scores)), effective_count=count)

    def compute_scores(self, estimate: Estimate | CategoricalEstimate, y: Array) -> Array:
        """Return the nonconformity score of each of `y`. That of a number has the error's sign."""
        if isinstance(estimate, CategoricalEstimate):
            if estimate.probabilities is None:
                return abs(y - estimate.class_index).astype(np.float64)
            scores = compute_nonconformity(estimate, estimate.probabilities.shape[1])
            return scores[np.arange(len(y)), y]
        error, (below, above) = y - estimate.point, self.compute_half_widths(estimate)
        return error / np.where(error > 0, above, below)

    def compute_bounds(self, estimate: Estimate, confidence_level: float) -> tuple[Array, Array]:
        """Return the calibrated lower and upper bounds of `estimate`."""
        multiplier = self.inflation * self.compute_multiplier(confidence_level)
        below, above = self.compute_half_widths(estimate)
        return estimate.point - multiplier * below, estimate.point + multiplier * above


def calibrate_intervals(
    holdout: Estimate, y: Array, source: CalibrationSource, clusters: Array | None = None
) -> Calibration:
    """Return the calibration from `holdout`, out-of-sample estimates of `y`. Skip NaN rows.

    `clusters` has a code for each row, which is equal for rows that are not independent.
    """
    rows = subsample_calibration_rows(np.flatnonzero(np.isfinite(holdout.point)))
    if not len(rows):
        return Calibration(np.empty(0), 1.0, source)
    holdout, y = select_estimate_rows(holdout, rows), y[rows]
    clusters = rows if clusters is None else clusters[rows]
    error = abs(y - holdout.point)
    floor = SPREAD_FLOOR_FRACTION * float(max(np.median(error), error.mean() / 2)) or 1e-300
    calibration = Calibration(np.empty(0), floor, source)

    # The curve describes rows without an extra spread, if enough of them exist.
    is_plain = np.ones(len(y), bool) if holdout.extra_spread is None else holdout.extra_spread == 0
    is_plain |= is_plain.sum() < max(len(y) / 5, MIN_SCORES)
    scores = calibration.compute_scores(holdout._replace(extra_spread=None), y)[is_plain]
    curve = fit_spread_curve(
        holdout.point[is_plain], scores, estimate_effective_count(scores, clusters[is_plain])
    )
    calibration = replace(calibration, curve=curve)
    return calibration.with_scores(calibration.compute_scores(holdout, y), clusters)


def select_estimate_rows(estimate: Any, selection: Array) -> Any:
    """Return the rows of `estimate` that `selection`, a mask or an array of indices, gives."""
    return estimate._make(None if column is None else column[selection] for column in estimate)


def subsample_calibration_rows(rows: Array) -> Array:
    return rows[make_strided_slice(len(rows), MAX_CALIBRATION_SCORES)]


def compute_min_calibration_rows(confidence_level: float) -> int:
    """Return the minimum number of scores that gives finite bounds at `confidence_level`."""
    return math.ceil(_to_fraction(confidence_level) / (1 - _to_fraction(confidence_level)))


def _to_fraction(value: float) -> Fraction:
    """Return `value` as a fraction (0.95 as 19/20), so that rounding cannot shift integer ranks."""
    return Fraction(value).limit_denominator(1_000_000)


# Sums of the same probabilities may differ by rounding, and a tie must be inside the range.
_TIE_TOLERANCE = 1e-12


def compute_nonconformity(estimate: CategoricalEstimate, class_count: int) -> Array:
    """Return the nonconformity score of every class, of shape (row_count, class_count)."""
    rank_offsets = np.arange(class_count, dtype=np.float64) - estimate.class_index[:, None]
    if estimate.probabilities is None:
        return abs(rank_offsets)
    cumulative = np.cumsum(estimate.probabilities, axis=1)
    preceding_mass = np.where(rank_offsets > 0, cumulative - estimate.probabilities, 1 - cumulative)
    return np.where(rank_offsets == 0, 0, np.clip(preceding_mass, 0, 1))


def calibrate_ranges(
    holdout: CategoricalEstimate, y: Array, source: CalibrationSource, clusters: Array | None = None
) -> Calibration:
    """Return the calibration of ordinal ranges. Skip rows never held out (`class_index` −1)."""
    rows = subsample_calibration_rows(np.flatnonzero(holdout.class_index >= 0))
    calibration = Calibration(np.empty(0), 1.0, source)
    scores = calibration.compute_scores(select_estimate_rows(holdout, rows), y[rows])
    return calibration.with_scores(scores, rows if clusters is None else clusters[rows])


def compute_rank_range(
    estimate: CategoricalEstimate, class_count: int, threshold: float
) -> tuple[Array, Array]:
    """Return the lowest and highest rank with a score within `threshold`; NaN if it is NaN."""
    in_range = compute_nonconformity(estimate, class_count) <= threshold + _TIE_TOLERANCE
    ends = in_range.argmax(axis=1), class_count - 1 - in_range[:, ::-1].argmax(axis=1)
    lower, upper = (np.where(np.isnan(threshold), np.nan, end) for end in ends)
    return lower, upper
