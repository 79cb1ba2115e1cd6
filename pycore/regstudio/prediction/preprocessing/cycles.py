"""Encoding of angles and clock times as sines and cosines."""

import math

import numpy as np

from regstudio.base.arrays import Array, FittedStruct, check_invariant
from regstudio.prediction.preprocessing.limits import Limits
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.prediction.preprocessing.scaling import Scaler, fit_scaler

PERIODS = {
    "degrees": 360.0,
    "radians": 2 * math.pi,
    "hours": 24.0,
    "weekdays": 7.0,
    "months": 12.0,
    "days_of_year": 365.25,
}
MAX_COVERED_GAP = 1 / 3  # as a fraction of the period
_GAP_MARGIN = 0.05
_MAX_HARMONICS = 2
_MIN_ROWS_PER_HARMONIC, _MIN_PHASES_PER_HARMONIC = 15, 3


class Cycle(FittedStruct, frozen=True, kw_only=True):
    """A sine and a cosine term for each harmonic of `period`. A missing value takes `means`."""

    period: float
    means: tuple[float, ...]
    scalers: tuple[Scaler, ...]

    def __post_init__(self) -> None:
        check_invariant(1e-6 < self.period < math.inf, "a finite, positive period")
        check_invariant(
            len(self.means) == len(self.scalers) in range(2, 2 * _MAX_HARMONICS + 1, 2),
            "a mean and a scaler for each sine and cosine",
        )
        check_invariant(all(abs(mean) <= 1 for mean in self.means), "means in [-1, 1]")

    def list_waves(self) -> list[tuple[str, int]]:
        """Return the function, "sine" or "cosine", and the harmonic of each term."""
        harmonics = range(1, len(self.scalers) // 2 + 1)
        return [(function, harmonic) for harmonic in harmonics for function in ("sine", "cosine")]

    def encode_values(self, values: Array, out: Array) -> None:
        waves = compute_waves(values, self.period, len(self.scalers) // 2)
        waves[np.isnan(values)] = self.means
        for index, scaler in enumerate(self.scalers):
            out[:, index] = scaler.transform(waves[:, index])


def compute_waves(values: Array, period: float, harmonic_count: int) -> Array:
    """Return the sine and cosine of each harmonic, of shape (rows, 2 × `harmonic_count`)."""
    angles = 2 * np.pi * np.outer(values % period / period, np.arange(1, harmonic_count + 1))
    waves = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(-1, 2 * harmonic_count)
    return waves.round(12)  # so that scaling cannot magnify the rounding error of sin(π)


def count_harmonics(values: Array, period: float) -> int:
    """Return the number of harmonics that `values`, which have no NaN, can identify."""
    phase_count = len(np.unique(values % period))
    count = min(len(values) // _MIN_ROWS_PER_HARMONIC, phase_count // _MIN_PHASES_PER_HARMONIC)
    return min(max(count, 1), _MAX_HARMONICS)


def find_phase_gaps(values: Array, period: float) -> list[tuple[float, float]]:
    """Return the long arcs that hold none of `values`. The last may end after `period`."""
    starts = np.unique(values % period)
    ends = np.append(starts[1:], starts[0] + period)
    is_long = ends - starts > MAX_COVERED_GAP * period * (1 + 1e-9)
    return list(zip(starts[is_long].tolist(), ends[is_long].tolist(), strict=True))


def fit_cycle(values: Array, period: float, options: PreprocessingOptions) -> Cycle:
    """Fit the terms of a cycle to `values`, which have no NaN."""
    waves = compute_waves(values, period, count_harmonics(values, period))
    return Cycle(
        period=period,
        means=tuple(waves.mean(axis=0).tolist()),
        scalers=tuple(fit_scaler(wave, options) for wave in waves.T),
    )


def fit_cycle_limits(values: Array, period: float) -> Limits:
    """Return limits for values modulo `period`, which exclude only the long arcs without any."""
    margin = _GAP_MARGIN * period
    gaps = [(start + margin, end - margin) for start, end in find_phase_gaps(values, period)]
    wrapped = [(start - period, end - period) for start, end in gaps if end > period]
    return Limits(lower=-period, upper=2 * period, std=period / 4, gaps=(*wrapped, *gaps))
