"""The interface of a target kind: its labels, scoring, calibration and result text.

A pipeline only predicts. Higher layers resolve the ids that a kind declares in lookup tables.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal

import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.notes import Note
from regstudio.data.options import ColumnKind
from regstudio.data.table import Table
from regstudio.prediction.conformal import Calibration, CalibrationSource, IntervalMethod
from regstudio.prediction.metrics import Scores
from regstudio.prediction.novelty.detectors import NoveltyModel
from regstudio.prediction.options.run import TargetOptions
from regstudio.prediction.pipeline.unions import AnyPipeline
from regstudio.prediction.preprocessing.labels import Labels
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.target import TargetTransform
from regstudio.prediction.record import Record

ValueKind = Literal["number", "category"]


class TargetKind:
    """The behaviour that differs between numeric, ordinal and class targets."""

    name: ClassVar[str]
    label: ClassVar[str]
    fix_label: ClassVar[str]  # label of the Fix that selects this kind
    column_kinds: ClassVar[tuple[ColumnKind, ...]]  # valid kinds for the target column
    value_kind: ClassVar[ValueKind]  # type of the predictions; selects the diagnostics
    is_ordered: ClassVar[bool]  # if so, predictions have a lower and an upper bound
    unused_options: ClassVar[tuple[str, ...]]

    # Lower is better. The first ranks models, and the others break ties in a search.
    loss_metrics: ClassVar[tuple[str, ...]]
    # The metrics displayed with the verdict, in a comparison, and in a comparison's test columns.
    headline_metrics: ClassVar[tuple[str, ...]]
    comparison_metrics: ClassVar[tuple[str, ...]]
    test_metrics: ClassVar[tuple[str, ...]]
    baseline_name: ClassVar[str]

    # Used by the review layer.
    sections: ClassVar[Mapping[str, str]]  # section id -> id of the view that renders it
    point_score_names: ClassVar[tuple[str, ...]]
    score_caption: ClassVar[str]
    importance_loss_label: ClassVar[str]  # name of the loss that `finalize_loss` returns
    coverage_template: ClassVar[str]  # format string with `coverage`, `low` and `high`

    monitored_metrics: ClassVar[tuple[str, ...]]  # metrics that can have a monitoring trigger

    @property
    def primary_loss(self) -> str:
        return self.loss_metrics[0]

    def check_cells(self, table: Table, target: str) -> None:
        """Raise StudioError if `target` has unparsable cells that must not be dropped silently."""

    def build_labels(self, column: pd.Series, options: TargetOptions) -> Labels | None:
        """Return the target's labels, or None if its values are fitted directly."""
        raise NotImplementedError

    def check_target_kind(self, column: pd.Series) -> list[Note]:
        """Return notes if `column` appears to be another kind of target."""
        return []

    def predict_for_scoring(
        self, predictor: Any, x: Array, inverse_transform: Callable[[Array], Array]
    ) -> Any:
        """Return the minimal predictions for `x` that `score_predictions` needs."""
        raise NotImplementedError

    def score_predictions(
        self, actual: Array, predictions: Sequence[Any], class_count: int
    ) -> Scores:
        """Return the point scores of `predictions`, a sequence of row chunks."""
        raise NotImplementedError

    def score_intervals(
        self, actual: Array, lower: Array, upper: Array, confidence_level: float
    ) -> Scores:
        """Return the scores of the intervals [`lower`, `upper`]."""
        raise NotImplementedError

    def score_estimate(
        self,
        pipeline: AnyPipeline,
        actual: Array,
        estimate: Any,
        intervals: Mapping[str, Array] | None = None,
    ) -> Scores:
        """Return the point and interval scores. By default, `pipeline` computes `intervals`."""
        intervals = intervals or pipeline.compute_intervals(estimate)
        labels, confidence_level = pipeline.labels, pipeline.confidence_level
        predictions = estimate if labels else intervals["prediction"]
        scores = self.score_predictions(actual, [predictions], len(labels or ()))
        if confidence_level is None:
            return scores
        return scores | self.score_intervals(
            actual, intervals["lower"], intervals["upper"], confidence_level
        )

    def predict_baseline(self, y_train: Array, row_count: int, class_count: int) -> Any:
        """Return the best constant prediction of `row_count` rows, for `score_predictions`."""
        raise NotImplementedError

    def fit_calibration(
        self, estimate: Any, y: Array, source: CalibrationSource, clusters: Array
    ) -> Calibration:
        """Fit a calibration to the out-of-sample `estimate` of `y`."""
        raise NotImplementedError

    def concatenate_estimates(self, estimates: Sequence[Any]) -> Any:
        raise NotImplementedError

    def find_estimated_rows(self, estimate: Any) -> Array:
        """Return the indices of the rows that an out-of-sample `estimate` has a value for."""
        raise NotImplementedError

    def get_interval_method(self, native_method: IntervalMethod) -> IntervalMethod:
        return native_method

    def build_pipeline(
        self,
        preprocessor: Preprocessor,
        transform: TargetTransform,
        labels: Labels | None,
        predictor: Any,
        confidence_level: float,
        novelty: NoveltyModel | None,
    ) -> AnyPipeline:
        """Assemble the fitted components into this kind's pipeline."""
        raise NotImplementedError

    def compute_row_errors(self, actual: Array, predicted: Array) -> Array:
        return abs(predicted - actual)

    def compute_row_losses(self, actual: Array, predictions: Array) -> Array:
        """Return the per-row loss of `predictions`, the output of `pipeline.predict_matrix`."""
        raise NotImplementedError

    def finalize_loss(self, mean_loss: Array) -> Array:
        """Convert a mean of `compute_row_losses` to the reported loss."""
        return mean_loss

    def compute_error_measures(self, error: Array) -> dict[str, Array]:
        """Return per-row values by metric, the loss first. `error` is prediction minus actual."""
        raise NotImplementedError

    def compute_width_measures(self, lower: Array, upper: Array) -> dict[str, Array]:
        """Return the per-row interval width by metric."""
        raise NotImplementedError

    def describe_predictions(self, pipeline: Any) -> str:
        """Return the sentences that follow the interval's description, such as the class order."""
        raise NotImplementedError

    def format_headline(self, record: Record, part: str) -> str:
        raise NotImplementedError
