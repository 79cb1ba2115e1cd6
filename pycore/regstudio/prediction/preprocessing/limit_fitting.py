"""Fitting of the inputs' limits, so that few new rows from the same source exceed any of them."""

import math
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.splitmix import sample_indices
from regstudio.data.columns import is_constant
from regstudio.prediction.preprocessing.limits import MAX_GAPS, MIN_MARGIN, Limits
from regstudio.prediction.preprocessing.numbers import NumberEncoder, ScalarEncoder
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.replicates import label_units
from regstudio.prediction.preprocessing.scaling import compute_mean_and_std
from regstudio.prediction.preprocessing.tails import compute_group_maxima, estimate_tail_margin

FALSE_POSITIVE_RATE = 0.022  # shared equally by the two tails of every input
_MAX_ROWS = 5_000
_MIN_LOG_RATIO = 10  # high / low
_MAX_LOG_FACTOR = 100  # the widest margin on a log scale
_MAX_LOG_ENCODING_FACTOR = 10  # the widest lower margin of an input whose term is a logarithm
_MIN_LOG_LIKELIHOOD_RATIO = 3
_UNLIKELY_LOG_LIKELIHOOD_RATIO = -0.5
# If no input has both signs in n rows, an ordinary row has a new one with probability < 1 / (e n).
_MIN_SIGN_ROWS = 15
_MIN_CLUSTER_VALUES = 3
_MIN_GAP = 0.05  # as a fraction of the training range


class _Sample(NamedTuple):
    """An input's values, and the independent unit (a group or a set of replicates) of each."""

    values: Array
    units: Array

    def list_maxima(self) -> Array:
        return compute_group_maxima(self.values, self.units)

    def negate_values(self) -> _Sample:
        return _Sample(-self.values, self.units)

    def select_values(self, mask: Array) -> _Sample:
        return _Sample(self.values[mask], self.units[mask])


def fit_limits(
    preprocessor: Preprocessor,
    frame: pd.DataFrame,
    groups: Array | None = None,
    time_column: str | None = None,
) -> Preprocessor:
    """Return `preprocessor`, which was fitted on `frame`, with limits for its numbers and dates.

    If new rows come from new groups, `groups` holds the integer group code of each row.
    """
    encoders = {
        encoder.input.name: encoder
        for encoder in preprocessor.encoders
        if isinstance(encoder, ScalarEncoder) and encoder.input.low is not None
    }
    if not encoders:
        return preprocessor
    rows = sample_indices(len(frame), _MAX_ROWS)
    columns = {name: encoder.read_values(frame[name])[rows] for name, encoder in encoders.items()}
    numbers = [
        name for name in encoders if encoders[name].input.kind == "number" and name != time_column
    ]
    units = label_units(
        np.column_stack([columns[name] for name in numbers or columns]),
        None if groups is None else groups[rows],
    )
    samples = {
        name: _Sample(values, units).select_values(~np.isnan(values))
        for name, values in columns.items()
    }
    # A few inputs of a wide table are regular by chance.
    factors = {name for name in numbers if _is_regular(samples[name], groups is not None)}
    factors = factors if 2 * len(factors) >= len(numbers) else set()
    has_fixed_signs = units.max() + 1 >= _MIN_SIGN_ROWS and not any(
        (columns[name] < 0).any() and (columns[name] > 0).any() for name in numbers
    )
    probability = FALSE_POSITIVE_RATE / (2 * max(1, len(encoders) - len(factors)))
    for name, encoder in encoders.items():
        if isinstance(encoder, NumberEncoder) and encoder.cycle:
            continue  # a cycle has no tails, and is fitted with its limits
        low, high = encoder.input.low, encoder.input.high
        assert low is not None
        assert high is not None
        is_time = name not in numbers
        if is_constant(low, high) or not len(samples[name].values):
            limits = replace(Limits.from_range(low, high), is_time=is_time)
        else:
            tail_probability = 1.0 if name in factors else probability
            limits = _fit_input_limits(
                samples[name], low, high, tail_probability, is_time, has_fixed_signs
            )
            if not is_time:
                gaps = _find_gaps(samples[name], low, high, limits.is_log, probability)
                limits = replace(limits, gaps=gaps)
        if isinstance(encoder, NumberEncoder) and encoder.log_floor:
            limits = replace(limits, lower=max(limits.lower, low / _MAX_LOG_ENCODING_FACTOR))
        encoders[name] = replace(encoder, limits=limits)
    return Preprocessor(
        encoders=tuple(encoders.get(e.input.name, e) for e in preprocessor.encoders)
    )


def _is_regular(sample: _Sample, is_grouped: bool) -> bool:
    """Return whether the values are symmetric, or their levels balanced, as in a design."""
    values = np.sort(sample.values) / 2
    if len(values) < 4:
        return False
    if np.ptp(values + values[::-1]) <= 1e-9 * (values[-1] - values[0]):
        return True
    counts = np.unique(sample.list_maxima(), return_counts=True)[1]
    return not is_grouped and bool(counts.min() == counts.max() > 1)


class _Axis(NamedTuple):
    """A linear or logarithmic map of the training range, `low` to `high`, onto 0 to 1."""

    low: float
    high: float
    is_log: bool

    def normalize_sample(self, sample: _Sample) -> _Sample:
        start, end = self._transform_values(np.array([self.low, self.high]))
        return _Sample(
            (self._transform_values(sample.values) - start) / (end - start), sample.units
        )

    @np.errstate(over="ignore")
    def denormalize_position(self, position: float) -> float:
        start, end = self._transform_values(np.array([self.low, self.high]))
        value = start + position * (end - start)
        if self.is_log:
            return float(np.clip(np.exp(value), math.ulp(0.0), sys.float_info.max))
        return float(np.clip(2 * value, -sys.float_info.max, sys.float_info.max))

    def _transform_values(self, values: Array) -> Array:
        return np.log(values) if self.is_log else values / 2  # halved, so that a range is finite


def _fit_input_limits(
    sample: _Sample,
    low: float,
    high: float,
    probability: float,
    is_time: bool,
    has_fixed_sign: bool,
) -> Limits:
    """Return limits that a new value exceeds with `probability` at each end."""
    std, log_std, log_likelihood_ratio = compute_mean_and_std(sample.values)[1], 0.0, -math.inf
    if low > 0 and not is_time:
        log_mean, log_std = compute_mean_and_std(np.log(sample.values))
        if std and log_std:  # compare a lognormal with a normal distribution
            log_likelihood_ratio = len(sample.values) * (math.log(std / log_std) - log_mean)
    spans_decades = not is_time and 0 < _MIN_LOG_RATIO * low <= high
    is_log = spans_decades and log_likelihood_ratio > _MIN_LOG_LIKELIHOOD_RATIO
    levels = np.unique(sample.values)
    is_integer = not (levels % 1).any()
    is_count = is_integer and len(levels) > 2 and bool((levels[1:] == levels[:-1] + 1).any())

    def estimate_limit(is_upper: bool, is_log: bool, min_margin: float = 0.0) -> float:
        axis = _Axis(low, high, is_log)
        positions = axis.normalize_sample(sample)
        bound = _estimate_upper_bound(
            positions if is_upper else positions.negate_values(), probability, is_count
        )
        if margin := max(_round_up(bound - is_upper), min_margin):
            limit = axis.denormalize_position(1 + margin if is_upper else -margin)
            if is_log:
                return min(max(limit, low / _MAX_LOG_FACTOR), high * _MAX_LOG_FACTOR)
            return limit
        return high if is_upper else low

    narrowest = Limits.from_range(low, high)
    lower = min(narrowest.lower, estimate_limit(is_upper=False, is_log=is_log))
    # A lognormal tail is heavier than an exponential one, so allow for it unless it is unlikely.
    may_be_lognormal = log_likelihood_ratio > _UNLIKELY_LOG_LIKELIHOOD_RATIO
    upper = max(narrowest.upper, estimate_limit(is_upper=True, is_log=may_be_lognormal))
    if has_fixed_sign and not is_time:
        smallest = 0.0 if is_integer else math.ulp(0.0)  # a count can be 0
        lower = max(lower, min(low, smallest)) if low >= 0 else lower
        upper = min(upper, max(high, -smallest)) if high <= 0 else upper
    if spans_decades and lower > 0:  # on either scale, as 2% of the range can be many decades
        lower = max(lower, estimate_limit(is_upper=False, is_log=True, min_margin=MIN_MARGIN))
    std = (log_std if is_log else std) or narrowest.std
    return Limits(lower=lower, upper=upper, std=std, is_log=is_log, is_time=is_time)


def _round_up(margin: float) -> float:
    """Round `margin` up to a power of 2^¼, so that no training value can be solved for."""
    return 2 ** (math.ceil(4 * math.log2(margin)) / 4) if margin > 1e-9 else 0.0


def _estimate_upper_bound(sample: _Sample, probability: float, is_count: bool) -> float:
    """Return the value that a new unit's largest value exceeds with `probability`."""
    maxima = sample.list_maxima()
    unit_count, largest = len(maxima), float(maxima[0])
    levels, starts, counts = np.unique(-maxima, return_index=True, return_counts=True)
    if len(levels) == 1 or (unit_count + 1) * probability >= 1:
        return largest
    # A frequent last level is a bound if a further level would have been observed. That level
    # would be as frequent in a factor, and rarer in a count.
    fraction = np.clip(counts[0] / (3 if is_count else 1), 1, unit_count / 3) / unit_count
    is_frequent = counts[0] > 1 and 2 * counts[0] * len(levels) > unit_count
    if is_frequent and fraction * (1 - fraction) ** unit_count <= probability:
        return largest
    if len(levels) < unit_count:  # spread tied values evenly over the resolution
        quantiles = (np.arange(unit_count) - starts.repeat(counts) + 0.5) / counts.repeat(counts)
        maxima = maxima + (0.5 - quantiles) * np.diff(levels).min()
    return float(maxima[0]) + estimate_tail_margin(maxima, unit_count, probability)


def _find_gaps(
    sample: _Sample, low: float, high: float, is_log: bool, probability: float
) -> tuple[tuple[float, float], ...]:
    """Return the intervals between clusters that the tail of neither cluster reaches."""
    gaps, unit_count = [], len(np.unique(sample.units))
    for axis in dict.fromkeys([_Axis(low, high, False), _Axis(low, high, is_log)]):
        positions = axis.normalize_sample(sample)
        levels = np.unique(positions.values)
        for index in np.flatnonzero(np.diff(levels) > _MIN_GAP + 2 * MIN_MARGIN):
            if not _MIN_CLUSTER_VALUES <= index + 1 <= len(levels) - _MIN_CLUSTER_VALUES:
                continue
            is_below = positions.values <= levels[index]
            start = _estimate_cluster_end(
                positions.select_values(is_below), unit_count, probability
            )
            if levels[index + 1] - start < _MIN_GAP:
                continue
            above = positions.select_values(~is_below).negate_values()
            end = -_estimate_cluster_end(above, unit_count, probability)
            if end - start >= _MIN_GAP:
                gaps.append((axis.denormalize_position(start), axis.denormalize_position(end)))
    merged: list[tuple[float, float]] = []
    for start, end in sorted(gaps):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return tuple(merged[:MAX_GAPS])


def _estimate_cluster_end(sample: _Sample, unit_count: int, probability: float) -> float:
    """Return the end of the upper tail of `sample`, rounded up to a multiple of MIN_MARGIN."""
    maxima = np.unique(sample.list_maxima())[::-1]
    if len(maxima) < _MIN_CLUSTER_VALUES:
        return math.inf
    margin = estimate_tail_margin(maxima[:4], unit_count, probability)
    return math.ceil((maxima[0] + max(margin, MIN_MARGIN)) / MIN_MARGIN) * MIN_MARGIN
