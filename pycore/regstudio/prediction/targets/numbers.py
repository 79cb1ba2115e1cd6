"""The numeric target kind."""

from collections.abc import Callable, Sequence
from types import MappingProxyType

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_number
from regstudio.base.notes import Fix, Note
from regstudio.prediction.conformal import Calibration, CalibrationSource, calibrate_intervals
from regstudio.prediction.metrics import Scores, compute_interval_scores, compute_point_scores
from regstudio.prediction.novelty.detectors import NoveltyModel
from regstudio.prediction.options.run import TargetOptions
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.predictors.base import Estimate
from regstudio.prediction.predictors.unions import AnyPredictor
from regstudio.prediction.preprocessing.labels import Labels
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.target import TargetTransform
from regstudio.prediction.record import Record
from regstudio.prediction.targets.base import TargetKind

_MAX_RATING_VALUES = 11
_UNEVEN_WIDTH_RATIO = 1.6  # above this, the headline gives a range of widths


class NumericTarget(TargetKind):
    """A numeric target, predicted by regression."""

    name = "number"
    label = "Numbers"
    fix_label = "Predict numbers"
    column_kinds = ("number",)
    value_kind = "number"
    is_ordered = True
    unused_options = ("levels",)
    loss_metrics = ("rmse",)
    headline_metrics = ("rmse", "mae", "r2", "coverage")
    comparison_metrics = ("rmse", "mae", "r2", "coverage", "interval_width")
    test_metrics = ("rmse", "r2", "coverage")
    baseline_name = "Predict the mean"
    sections = MappingProxyType(
        {
            "fit": "residual_fit",
            "residuals": "residuals",
            "intervals": "intervals",
            "feature": "prediction_curve",
            "errors": "largest_errors",
            "explanation": "explanation",
            "details": "details",
        }
    )
    point_score_names = ("rows", "rmse", "mae", "r2", "bias")
    score_caption = (
        "RMSE and MAE are in the target's units, and RMSE counts large errors more. A bias above 0 "
        "means that predictions are too high on average."
    )
    importance_loss_label = "RMSE"
    coverage_template = (
        "The intervals held {coverage:.1%} of them, which puts the true share between "
        "{low:.0%} and {high:.0%}."
    )
    monitored_metrics = ("rmse", "bias", "coverage", "flagged")

    def build_labels(self, column: pd.Series, options: TargetOptions) -> None:
        return None

    def check_target_kind(self, column: pd.Series) -> list[Note]:
        values = column.dropna().unique()
        if not 2 <= len(values) <= min(_MAX_RATING_VALUES, len(column) / 5) or (values % 1).any():
            return []
        fixes = (
            Fix("Predict ordered levels", {"target_kind": "ordinal"}),
            Fix("Predict classes", {"target_kind": "class"}),
        )
        text = f"The target “{column.name}” has only {len(values)} values, all whole."
        advice = "If they are ratings or codes, a model can give each a probability."
        return [Note(text, advice=advice, fixes=fixes, column=str(column.name))]

    def predict_for_scoring(
        self, predictor: AnyPredictor, x: Array, inverse_transform: Callable[[Array], Array]
    ) -> Array:
        return inverse_transform(predictor.predict(x))

    def score_predictions(
        self, actual: Array, predictions: Sequence[Array], class_count: int
    ) -> Scores:
        return compute_point_scores(actual, np.concatenate(predictions))

    def score_intervals(
        self, actual: Array, lower: Array, upper: Array, confidence_level: float
    ) -> Scores:
        return compute_interval_scores(actual, lower, upper, confidence_level)

    def predict_baseline(self, y_train: Array, row_count: int, class_count: int) -> Array:
        return np.full(row_count, y_train.mean())

    def fit_calibration(
        self, estimate: Estimate, y: Array, source: CalibrationSource, clusters: Array
    ) -> Calibration:
        return calibrate_intervals(estimate, y, source, clusters)

    def concatenate_estimates(self, estimates: Sequence[Estimate]) -> Estimate:
        return Estimate.from_chunks([*estimates])

    def find_estimated_rows(self, estimate: Estimate) -> Array:
        return np.flatnonzero(np.isfinite(estimate.point))

    def build_pipeline(
        self,
        preprocessor: Preprocessor,
        transform: TargetTransform,
        labels: Labels | None,
        predictor: AnyPredictor,
        confidence_level: float,
        novelty: NoveltyModel | None,
    ) -> RegressionPipeline:
        return RegressionPipeline(
            preprocessor, transform, predictor, confidence_level, None, novelty
        )

    def compute_row_losses(self, actual: Array, predictions: Array) -> Array:
        return (predictions - actual) ** 2

    def finalize_loss(self, mean_loss: Array) -> Array:
        return np.sqrt(mean_loss)

    def compute_error_measures(self, error: Array) -> dict[str, Array]:
        return {"rmse": error**2, "mae": abs(error), "bias": error}

    def compute_width_measures(self, lower: Array, upper: Array) -> dict[str, Array]:
        return {"interval_width": upper - lower}

    def describe_predictions(self, pipeline: RegressionPipeline) -> str:
        if pipeline.level_shift:
            return "Every row is taken to be a later one, and gets the level of the latest rows."
        # Another program may have corrected its predictions towards the mean.
        if pipeline.has_native_interval and pipeline.target_transform.statistic == "median":
            return "As the target was transformed, a prediction is a median, not a mean."
        return ""

    def format_headline(self, record: Record, part: str) -> str:
        scores, confidence_level = record.metrics[part], record.recipe["level"]
        summary = f"Typically off by {format_number(scores['mae'] or 0, 3)}"
        if (width := scores["interval_width"]) is None:
            return f"{summary}."
        half_width_text = f"about ±{format_number(width / 2, 3)}"
        narrow, wide = scores.get("narrow_width"), scores.get("wide_width")
        if narrow and wide and wide > _UNEVEN_WIDTH_RATIO * narrow:
            half_width_text = (
                f"±{format_number(narrow / 2, 2)} to ±{format_number(wide / 2, 2)}, "
                "depending on the row"
            )
        if record.recipe["interval"] == "calibrated":
            return f"{summary}; {confidence_level * 100:g}% of new values within {half_width_text}."
        return f"{summary}; its own {confidence_level * 100:g}% interval is {half_width_text}."
