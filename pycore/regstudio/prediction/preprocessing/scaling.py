"""The offset and scale of one processed column."""

import math

import numpy as np

from regstudio.base.arrays import Array, FittedStruct, check_invariant
from regstudio.data.columns import is_constant
from regstudio.prediction.preprocessing.encoder import Term
from regstudio.prediction.preprocessing.options import PreprocessingOptions

# Values are clipped to this magnitude, so that their squares are finite.
MAX_MAGNITUDE = 1e150


class Scaler(FittedStruct, frozen=True, kw_only=True):
    """The affine map (values − offset) / scale, clipped to ±MAX_MAGNITUDE."""

    offset: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        check_invariant(
            math.isfinite(self.offset) and 0 < self.scale < math.inf, "a finite, positive scale"
        )

    def transform(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            scaled = (values - self.offset) / self.scale
        return np.maximum(np.minimum(scaled, MAX_MAGNITUDE, out=scaled), -MAX_MAGNITUDE, out=scaled)

    def build_term(self, name: str, column: str) -> Term:
        return Term(name=name, column=column, offset=self.offset, scale=self.scale)


def compute_mean_and_std(values: Array) -> tuple[float, float]:
    """Return the mean and standard deviation of `values` without overflow."""
    # Division by a power of two is exact, and keeps the squares finite.
    scale = math.ldexp(0.5, math.frexp(max(-values.min(), values.max()))[1])
    scaled = values / scale
    return float(scaled.mean()) * scale, float(scaled.std()) * scale


def fit_scaler(values: Array, options: PreprocessingOptions) -> Scaler:
    """Fit a Scaler to `values` by the method `options.scaling`."""
    if options.scaling == "none":
        return Scaler()
    low, high = float(values.min()), float(values.max())
    magnitude = max(-low, high) or 1.0
    if options.scaling == "max_abs":
        return Scaler(scale=magnitude)
    # A constant column is scaled by its magnitude, so that it is also independent of units.
    is_constant_column = is_constant(low, high)
    if options.scaling == "min_max":
        span = magnitude if is_constant_column else high - low
        scale = span / (options.scale_max - options.scale_min)
        return Scaler(offset=low - options.scale_min * scale, scale=scale)
    if is_constant_column:
        return Scaler(offset=low, scale=magnitude)
    mean, std = compute_mean_and_std(values)
    return Scaler(offset=mean, scale=std)
