"""The base pipeline, and the regression pipeline from preprocessing to calibrated bounds."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regstudio.base.arrays import Array, FittedStruct, check_float_array, check_invariant
from regstudio.base.errors import StudioError
from regstudio.data.options import ColumnKind
from regstudio.prediction.conformal import MAX_LEVEL, MIN_LEVEL, Calibration
from regstudio.prediction.group_effects import GroupEffects
from regstudio.prediction.novelty.detectors import NoveltyModel
from regstudio.prediction.pipeline.heads import OutputHead
from regstudio.prediction.predictors.base import Estimate
from regstudio.prediction.predictors.linear import LinearPredictor
from regstudio.prediction.predictors.network import NetworkPredictor
from regstudio.prediction.predictors.unions import AnyPredictor
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.target import TargetTransform
from regstudio.prediction.widening import LevelShift, Widening

IntervalKind = Literal["calibrated", "uncorrected", "mean"]
_CAP_REASON = "the prediction was capped, as it is far above the training targets"


class RowWarning(NamedTuple):
    """A warning about the model's predictions for a subset of rows."""

    row_mask: Array  # True for the affected rows
    status: str
    reason: str


class BasePipeline(FittedStruct, frozen=True, tag_field="target_kind"):
    """Base class of pipelines. Input frames must contain the input columns, already typed."""

    preprocessor: Preprocessor

    @property
    def interval_kinds(self) -> list[IntervalKind]:
        """The available interval kinds; the first is the default."""
        raise NotImplementedError

    @property
    def optional_columns(self) -> dict[str, ColumnKind]:
        """The columns besides the inputs that a prediction uses if a frame has them."""
        return {}

    def list_row_warnings(self, estimate: Any) -> list[RowWarning]:
        return []

    def split_by_output(self) -> dict[str, Self]:
        """Return one pipeline per target, keyed by the suffix of its result columns."""
        return {"": self}


class RegressionPipeline(
    BasePipeline,
    frozen=True,
    tag="number",
    rename={
        "target_transform": "transform",
        "confidence_level": "level",
        "has_native_interval": "own_bounds",
    },
):
    """The pipeline for one or more numeric targets."""

    target_transform: TargetTransform
    predictor: AnyPredictor
    confidence_level: float
    calibration: Calibration | None = None
    novelty: NoveltyModel | None = None
    has_native_interval: bool = True  # if False, spreads are meaningless without `calibration`
    # For a network with several outputs: all their names, and a head for each after the first.
    targets: tuple[str, ...] = ()
    heads: tuple[OutputHead, ...] = ()
    widening: Widening | None = None
    group_effects: GroupEffects | None = None
    level_shift: LevelShift | None = None

    def __post_init__(self) -> None:
        check_invariant(
            len(set(self.targets)) == len(self.heads) + bool(self.heads),
            "one distinct name in targets per output",
        )
        check_invariant(
            not self.heads or isinstance(self.predictor, NetworkPredictor),
            "a NetworkPredictor when heads is not empty",
        )
        self.predictor.check_width(len(self.preprocessor.terms))
        if self.novelty:
            self.novelty.check_preprocessor(self.preprocessor)
        check_invariant(
            self.has_native_interval or self.calibration, "has_native_interval or a calibration"
        )
        check_invariant(MIN_LEVEL <= self.confidence_level <= MAX_LEVEL, "a valid confidence_level")
        for widening in filter(None, [self.widening, *(head.widening for head in self.heads)]):
            check_float_array(widening.input_effects, len(self.preprocessor.inputs))

    @property
    def optional_columns(self) -> dict[str, ColumnKind]:
        columns: dict[str, ColumnKind] = {}
        for output in self.split_by_output().values():
            if output.group_effects:
                columns[output.group_effects.column] = "category"
            if output.widening and (horizon := output.widening.horizon):
                columns[horizon.column] = "date" if horizon.is_date else "number"
        inputs = {column.name for column in self.preprocessor.inputs}
        return {name: kind for name, kind in columns.items() if name not in inputs}

    @property
    def labels(self) -> None:
        return None

    @property
    def interval_kinds(self) -> list[IntervalKind]:
        predictor = self.predictor
        availability: dict[IntervalKind, bool] = {
            "calibrated": self.calibration is not None,
            "uncorrected": self.has_native_interval,
            "mean": type(predictor) is LinearPredictor and predictor.degrees_of_freedom is not None,
        }
        return [kind for kind, is_available in availability.items() if is_available]

    def split_by_output(self) -> dict[str, Self]:
        if not (self.heads and isinstance(network := self.predictor, NetworkPredictor)):
            return {"": self}
        first = replace(self, targets=(), heads=())
        remaining = (
            replace(
                first,
                predictor=head.attach_to_network(network),
                target_transform=head.target_transform,
                calibration=head.calibration,
                widening=head.widening,
                group_effects=head.group_effects,
            )
            for head in self.heads
        )
        return {
            f"_{name}": pipeline
            for name, pipeline in zip(self.targets, (first, *remaining), strict=True)
        }

    def list_row_warnings(self, estimate: Estimate) -> list[RowWarning]:
        is_capped = estimate.is_capped
        return [] if is_capped is None else [RowWarning(is_capped, "outside range", _CAP_REASON)]

    def predict_points(self, frame: pd.DataFrame) -> Array:
        return np.concatenate(
            [self.predict_matrix(x) for x in self.preprocessor.transform_chunks(frame)]
        )

    def predict_matrix(self, x: Array, predictor: AnyPredictor | None = None) -> Array:
        """Return predictions for the preprocessed rows `x`, in the target's original units."""
        return self.target_transform.inverse_transform((predictor or self.predictor).predict(x))

    def compute_estimate(self, frame: pd.DataFrame, kind: IntervalKind | None = None) -> Estimate:
        """Return the estimate on the transformed target scale, for `compute_intervals`."""
        if kind and kind not in self.interval_kinds:
            raise StudioError(_MISSING_INTERVAL_MESSAGES[kind], option="interval")
        predictor = self.predictor

        def estimate_chunk(x: Array) -> Estimate:
            if kind == "mean" and isinstance(predictor, LinearPredictor):
                return Estimate.from_symmetric_spread(
                    predictor.predict(x), np.sqrt(predictor.compute_mean_variance(x))
                )
            return self.predictor.compute_estimate(x)

        estimate = Estimate.from_chunks(
            [estimate_chunk(x) for x in self.preprocessor.transform_chunks(frame)]
        )
        if self.widening and kind in (None, "calibrated"):
            estimate = self.widening.widen_estimate(
                estimate, self.preprocessor, self.novelty, frame
            )
        if self.level_shift:
            estimate = estimate._replace(point=estimate.point + self.level_shift.offset)
        effects = self.group_effects
        return effects.adjust_estimate(estimate, frame) if effects else estimate

    def compute_intervals(
        self,
        estimate: Estimate,
        confidence_level: float | None = None,
        kind: IntervalKind | None = None,
    ) -> dict[str, Array]:
        """Return prediction, lower and upper in original units. An undefined bound is NaN."""
        confidence_level = confidence_level or self.confidence_level
        if self.calibration and kind in (None, "calibrated"):
            lower, upper = self.calibration.compute_bounds(estimate, confidence_level)
        else:
            multiplier = self.predictor.compute_multiplier(confidence_level)
            lower = estimate.point - multiplier * estimate.lower_spread
            upper = estimate.point + multiplier * estimate.upper_spread
        columns = {"prediction": estimate.point, "lower": lower, "upper": upper}
        return {
            name: np.where(
                np.isnan(values), np.nan, self.target_transform.inverse_transform(values)
            )
            for name, values in columns.items()
        }

    def build_result_columns(
        self,
        estimate: Estimate,
        confidence_level: float | None = None,
        kind: IntervalKind | None = None,
    ) -> dict[str, Array]:
        """Return the user-facing result columns."""
        return self.compute_intervals(estimate, confidence_level, kind)

    def predict_self_test(self, frame: pd.DataFrame) -> dict[str, Array]:
        """Return the values that a package's self-test stores."""
        return self.compute_intervals(self.compute_estimate(frame))


_MISSING_INTERVAL_MESSAGES = {
    "calibrated": "This model was trained without calibration. Train it again with that on.",
    "uncorrected": "An imported model has no interval of its own. Calibrate it on labelled rows.",
    "mean": "Only linear regression has an interval for the mean.",
}
