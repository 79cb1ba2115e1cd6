"""The values of a number or date input that are not an extrapolation."""

import math
import sys

import numpy as np

from regstudio.base.arrays import Array, FittedStruct, check_invariant

MIN_MARGIN = 0.02  # as a fraction of the training range
MAX_GAPS = 8
MAX_EXCESS = 1e6


class Limits(FittedStruct, frozen=True, kw_only=True):
    """The interval from `lower` to `upper`, less the open intervals `gaps`, in input units."""

    lower: float
    upper: float
    std: float  # of the training values, or of their logarithms if `is_log`
    gaps: tuple[tuple[float, float], ...] = ()
    is_log: bool = False
    is_time: bool = False  # a value above `upper` has an excess, but is not flagged

    def __post_init__(self) -> None:
        check_invariant(
            -math.inf < self.lower <= self.upper < math.inf and 0 < self.std < math.inf,
            "finite limits with lower <= upper and std > 0",
        )
        check_invariant(self.lower > 0 or not self.is_log, "positive limits on a log scale")
        check_invariant(
            len(self.gaps) <= MAX_GAPS
            and all(self.lower <= start < end <= self.upper for start, end in self.gaps),
            f"at most {MAX_GAPS} gaps between the limits",
        )

    @classmethod
    def from_range(cls, low: float, high: float) -> Limits:
        """Return the range plus MIN_MARGIN, without any sign that the range lacks."""
        margin, tiny = MIN_MARGIN * high - MIN_MARGIN * low, math.ulp(0.0)
        floor = -sys.float_info.max if low < 0 else min(low, tiny)
        ceiling = sys.float_info.max if high > 0 else max(high, -tiny)
        uniform_std = high / math.sqrt(12) - low / math.sqrt(12)
        return cls(
            lower=max(low - margin, floor),
            upper=min(high + margin, ceiling),
            std=uniform_std or abs(high) or 1.0,
        )

    def detect_outside(self, values: Array) -> Array:
        is_below = values < self.lower
        return is_below if self.is_time else is_below | (values > self.upper)

    def detect_gaps(self, values: Array) -> Array:
        is_in_gap = np.zeros(len(values), dtype=bool)
        for start, end in self.gaps:
            is_in_gap |= (values > start) & (values < end)
        return is_in_gap

    @np.errstate(over="ignore", divide="ignore")
    def compute_excess(self, values: Array) -> Array:
        """Return the distance to the nearest value within the limits, in `std`. NaN gives 0."""
        excess = np.zeros(len(values))
        rows = np.flatnonzero(
            (values < self.lower) | (values > self.upper) | self.detect_gaps(values)
        )
        outliers = values[rows]
        nearest = np.clip(outliers, self.lower, self.upper)
        for start, end in self.gaps:
            middle = math.sqrt(start) * math.sqrt(end) if self.is_log else start / 2 + end / 2
            is_in_gap = (outliers > start) & (outliers < end)
            nearest[is_in_gap] = np.where(outliers[is_in_gap] < middle, start, end)
        distance = np.log(np.maximum(outliers, 0) / nearest) if self.is_log else outliers - nearest
        excess[rows] = np.minimum(abs(distance) / self.std, MAX_EXCESS)
        return excess
