"""The base class of regression predictors. All values are on the transformed target scale."""

from statistics import NormalDist
from typing import ClassVar, NamedTuple

import numpy as np

from regstudio.base.arrays import Array, FittedStruct


class Estimate(NamedTuple):
    """Point predictions with the model's lower and upper spread, in standard deviation units."""

    point: Array
    lower_spread: Array
    upper_spread: Array
    # A pipeline may set these for calibrated bounds: see `Calibration.compute_half_widths`.
    scale: Array | None = None
    extra_spread: Array | None = None
    is_capped: Array | None = None  # True where an upper limit has lowered the prediction

    @classmethod
    def from_symmetric_spread(cls, point: Array, spread: Array | float) -> Estimate:
        spread = np.broadcast_to(spread, point.shape)
        return cls(point, spread, spread)

    @classmethod
    def from_chunks(cls, chunks: list[Estimate]) -> Estimate:
        columns = zip(*chunks, strict=True)
        return cls._make(None if parts[0] is None else np.concatenate(parts) for parts in columns)


class Predictor(FittedStruct, frozen=True, tag_field="form"):
    """Base class of fitted regression models.

    A row's prediction is independent of the other rows, and chunking bounds scratch memory.
    """

    # True if the arrays include training rows, which must be disclosed before a package is shared.
    has_training_rows: ClassVar[bool] = False

    def check_width(self, width: int) -> None:
        """Raise ValueError unless the predictor accepts a matrix with `width` columns."""
        raise NotImplementedError

    def predict(self, x: Array) -> Array:
        """Return point predictions. Override if they are cheaper without the spread."""
        return self.compute_estimate(x).point

    def compute_estimate(self, x: Array) -> Estimate:
        """Return the point prediction and spreads for each row of `x`."""
        raise NotImplementedError

    def compute_multiplier(self, confidence_level: float) -> float:
        """Return the native interval's half-width at `confidence_level`, in units of spread."""
        return NormalDist().inv_cdf((1 + confidence_level) / 2)
