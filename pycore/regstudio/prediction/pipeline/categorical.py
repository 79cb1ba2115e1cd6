"""Pipelines for ordinal and nominal targets. Labels are encoded as class indices."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array, check_invariant
from regstudio.base.errors import StudioError
from regstudio.prediction.conformal import MAX_LEVEL, MIN_LEVEL, Calibration, compute_rank_range
from regstudio.prediction.metrics import encode_one_hot
from regstudio.prediction.novelty.detectors import NoveltyModel
from regstudio.prediction.pipeline.regression import BasePipeline, IntervalKind, RowWarning
from regstudio.prediction.predictors.categorical.base import CategoricalEstimate
from regstudio.prediction.predictors.categorical.blend import AnyCategoricalPredictor
from regstudio.prediction.preprocessing.labels import Labels

PROBABILITY_PREFIX = "p_"  # followed by a class label, it names a result column
_CROSSING_REASON = "the model's curves cross here, so its probabilities are not to be trusted"


class CategoricalPipeline(BasePipeline, frozen=True):
    """Base class of the ordinal and classification pipelines."""

    labels: Labels
    predictor: AnyCategoricalPredictor
    novelty: NoveltyModel | None

    def __post_init__(self) -> None:
        self.predictor.check_width(len(self.preprocessor.terms))
        check_invariant(self.predictor.class_count == len(self.labels), "one label per class")
        if self.novelty:
            self.novelty.check_preprocessor(self.preprocessor)

    @property
    def targets(self) -> tuple[str, ...]:
        """The names of multiple outputs: empty, as for every single-output pipeline."""
        return ()

    def compute_estimate(
        self, frame: pd.DataFrame, kind: IntervalKind | None = None
    ) -> CategoricalEstimate:
        """Return the estimate for `frame`. Raise StudioError if interval `kind` is unavailable."""
        if kind and kind not in self.interval_kinds:
            raise StudioError(f"This model has no {kind} interval.", option="interval")
        return concatenate_estimates(
            [self.predictor.compute_estimate(x) for x in self.preprocessor.transform_chunks(frame)]
        )

    def predict_matrix(self, x: Array, predictor: AnyCategoricalPredictor | None = None) -> Array:
        """Return class probabilities for preprocessed `x`, or else one-hot predictions."""
        class_index, probabilities, _ = (predictor or self.predictor).compute_estimate(x)
        return (
            encode_one_hot(class_index, len(self.labels))
            if probabilities is None
            else probabilities
        )

    def compute_intervals(
        self,
        estimate: CategoricalEstimate,
        confidence_level: float | None = None,
        kind: IntervalKind | None = None,
    ) -> dict[str, Array]:
        """Return the prediction and any interval bounds, as class indices."""
        raise NotImplementedError

    def build_result_columns(
        self,
        estimate: CategoricalEstimate,
        confidence_level: float | None = None,
        kind: IntervalKind | None = None,
    ) -> dict[str, Array]:
        """Return the result columns: predicted labels, any bounds and any probabilities."""
        class_indices = self.compute_intervals(estimate, confidence_level, kind)
        columns = {name: self.labels.decode_ranks(values) for name, values in class_indices.items()}
        if estimate.probabilities is not None:
            pairs = zip(self.labels.names, estimate.probabilities.T, strict=True)
            columns |= {PROBABILITY_PREFIX + name: values for name, values in pairs}
        return columns

    def list_row_warnings(self, estimate: CategoricalEstimate) -> list[RowWarning]:
        return [RowWarning(estimate.is_crossed, "curves cross", _CROSSING_REASON)]

    def predict_self_test(self, frame: pd.DataFrame) -> dict[str, Array]:
        """Return the values that a package's self-test stores."""
        estimate = self.compute_estimate(frame)
        if estimate.probabilities is None:
            return self.compute_intervals(estimate)
        return self.compute_intervals(estimate) | {"probabilities": estimate.probabilities.ravel()}


class OrdinalPipeline(
    CategoricalPipeline, frozen=True, tag="ordinal", rename={"confidence_level": "level"}
):
    """The pipeline for an ordinal target. Its intervals are ranges of classes."""

    confidence_level: float
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_invariant(MIN_LEVEL <= self.confidence_level <= MAX_LEVEL, "a valid confidence_level")
        check_invariant(self.labels.origin != "unordered", "ordered labels")

    @property
    def interval_kinds(self) -> list[IntervalKind]:
        availability: dict[IntervalKind, bool] = {
            "calibrated": self.calibration is not None,
            "uncorrected": self.predictor.has_probabilities,
        }
        return [kind for kind, is_available in availability.items() if is_available]

    def compute_intervals(
        self,
        estimate: CategoricalEstimate,
        confidence_level: float | None = None,
        kind: IntervalKind | None = None,
    ) -> dict[str, Array]:
        confidence_level = confidence_level or self.confidence_level
        if self.calibration and kind in (None, "calibrated"):
            limit = self.calibration.compute_multiplier(confidence_level)
        else:
            limit = (1 + confidence_level) / 2 if self.predictor.has_probabilities else np.nan
        lower, upper = compute_rank_range(estimate, len(self.labels), limit)
        return {"prediction": estimate.class_index, "lower": lower, "upper": upper}


class ClassificationPipeline(CategoricalPipeline, frozen=True, tag="class"):
    """The pipeline for a nominal target. It has no intervals."""

    @property
    def confidence_level(self) -> None:
        return None

    @property
    def calibration(self) -> None:
        return None

    @property
    def interval_kinds(self) -> list[IntervalKind]:
        return []

    def compute_intervals(
        self,
        estimate: CategoricalEstimate,
        confidence_level: float | None = None,
        kind: IntervalKind | None = None,
    ) -> dict[str, Array]:
        if confidence_level:
            message = "An interval level would be ignored: classes have no interval."
            raise StudioError(message, option="level")
        return {"prediction": estimate.class_index}


def concatenate_estimates(estimates: Sequence[CategoricalEstimate]) -> CategoricalEstimate:
    class_indices, probabilities, crossed_masks = zip(*estimates, strict=True)
    all_probabilities = None if probabilities[0] is None else np.concatenate(probabilities)
    return CategoricalEstimate(
        np.concatenate(class_indices), all_probabilities, np.concatenate(crossed_masks)
    )
