"""The additional uncertainty of rows that calibration does not represent.

Calibration covers ordinary rows. A row's bounds widen from there if an input is unknown, if it lies
beyond the ordinary range of an input, of their combination or of the target, or if it is later.
"""

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array, FittedStruct, check_float_array, check_invariant
from regstudio.data.columns import to_days, to_numbers
from regstudio.prediction.novelty.detectors import NoveltyModel
from regstudio.prediction.predictors.base import Estimate
from regstudio.prediction.preprocessing.preprocessor import Preprocessor

# The standard deviation of an extrapolated change, relative to that change. At 95% the bounds then
# contain both a trend that continues and one that stops.
EXTRAPOLATION_UNCERTAINTY = 0.6
# The last training rows lie up to this far inside an input's limit, in standard deviations. That
# distance is added gradually, so that bounds are continuous at the limit.
_MAX_LIMIT_MARGIN = 2.0
_MAX_LINEAR_HORIZON = 4  # in typical horizons


class Horizon(FittedStruct, frozen=True):
    """The growth of the error variance with the time since the last training row.

    It is (1 + growth · h / typical) / (1 + growth) times the variance at the `typical` horizon.
    Far beyond the horizons that were measured it grows as h², like the error of a wrong trend.
    """

    column: str
    is_date: bool
    last_time: float
    typical: float
    growth: float

    def __post_init__(self) -> None:
        check_invariant(self.typical > 0 and self.growth >= 0, "typical > 0 and growth >= 0")

    def compute_scales(self, horizons: Array) -> Array:
        """Return the relative spread at `horizons`. For NaN it is that of the typical horizon."""
        relative = np.nan_to_num(horizons / self.typical, nan=1).clip(0, 1e12)
        relative *= np.maximum(relative / _MAX_LINEAR_HORIZON, 1)
        return np.sqrt((1 + self.growth * relative) / (1 + self.growth))

    def measure_horizons(self, frame: pd.DataFrame) -> Array:
        if self.column not in frame:
            return np.full(len(frame), np.nan)
        return (to_days if self.is_date else to_numbers)(frame[self.column]) - self.last_time


class LevelShift(FittedStruct, frozen=True):
    """The offset of a drifting target at the end of training, for a model without a time input."""

    weight: float  # the share of the latest mean residual that carries over to later rows
    offset: float


class Widening(FittedStruct, frozen=True):
    """What is needed to widen an estimate. All values are on the transformed target scale."""

    input_effects: Array  # per input: the RMS change of a prediction if its value is unknown
    ordinary_predictions: tuple[float, float] | None  # None if the target may follow a trend
    horizon: Horizon | None = None

    def __post_init__(self) -> None:
        check_float_array(self.input_effects, None)

    def compute_unknown_variance(self, preprocessor: Preprocessor, frame: pd.DataFrame) -> Array:
        """Return each row's variance from missing values, unseen categories and unknown words."""
        return self._sum_variances(
            preprocessor, preprocessor.find_unknown_values(frame), len(frame)
        )

    def widen_estimate(
        self,
        estimate: Estimate,
        preprocessor: Preprocessor,
        novelty: NoveltyModel | None,
        frame: pd.DataFrame,
    ) -> Estimate:
        """Return `estimate` of the rows of `frame`, with its `scale` and `extra_spread` set."""
        excess, scale = preprocessor.compute_excess(frame), np.ones(len(frame))
        if self.horizon:
            horizons = self.horizon.measure_horizons(frame)
            scale = self.horizon.compute_scales(horizons)
            if (name := self.horizon.column) in excess:  # the horizon covers later times
                excess[name] = np.where(horizons > 0, 0, excess[name])
        if novelty:
            scale = scale * np.maximum(novelty.compute_distance(preprocessor, frame), 1)
        distances = {
            name: values + np.minimum(values, _MAX_LIMIT_MARGIN) for name, values in excess.items()
        }
        extrapolation = self._sum_variances(preprocessor, distances, len(frame))
        if self.ordinary_predictions:
            overshoot = estimate.point - estimate.point.clip(*self.ordinary_predictions)
            extrapolation = np.maximum(extrapolation, overshoot.clip(-1e150, 1e150) ** 2)
        variance = self.compute_unknown_variance(preprocessor, frame)
        variance += EXTRAPOLATION_UNCERTAINTY**2 * extrapolation
        return estimate._replace(scale=scale, extra_spread=np.sqrt(variance))

    def _sum_variances(
        self, preprocessor: Preprocessor, multiples: dict[str, Array], row_count: int
    ) -> Array:
        """Return the sum over the inputs of (effect × multiple)²."""
        variance = np.zeros(row_count)
        for column, effect in zip(preprocessor.inputs, self.input_effects, strict=True):
            if column.name in multiples:
                variance += (effect * multiples[column.name]) ** 2
        return variance
