"""The categorical target kinds: unordered classes, and ordinal labels such as ratings."""

from collections.abc import Callable, Sequence
from types import MappingProxyType

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_number, format_quoted_list
from regstudio.base.notes import Fix
from regstudio.data.table import ColumnFormat, Table
from regstudio.prediction.conformal import (
    Calibration,
    CalibrationSource,
    IntervalMethod,
    calibrate_ranges,
)
from regstudio.prediction.metrics import (
    Scores,
    compute_brier_scores,
    compute_class_scores,
    compute_ordinal_scores,
    compute_range_scores,
    compute_ranked_probability_scores,
)
from regstudio.prediction.novelty.detectors import NoveltyModel
from regstudio.prediction.options.run import TargetOptions
from regstudio.prediction.pipeline.categorical import (
    CategoricalPipeline,
    ClassificationPipeline,
    OrdinalPipeline,
    concatenate_estimates,
)
from regstudio.prediction.predictors.categorical.base import (
    CategoricalEstimate,
    CategoricalPredictor,
)
from regstudio.prediction.predictors.categorical.blend import AnyCategoricalPredictor
from regstudio.prediction.preprocessing.labels import (
    Labels,
    build_class_labels,
    build_ordinal_labels,
)
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.target import TargetTransform
from regstudio.prediction.record import Record
from regstudio.prediction.targets.base import TargetKind


class CategoricalTarget(TargetKind):
    """The base class of ordinal and class targets."""

    column_kinds = ("number", "category", "text")
    value_kind = "category"

    def check_cells(self, table: Table, target: str) -> None:
        """Raise StudioError if a numeric `target` column has non-numeric cells.

        The reader treats “5+” as a bad cell and “>20” as 20, so a whole class would be lost.
        """
        cells = (*table.bad_cells, *table.limits)
        if bad_texts := sorted({cell.text for cell in cells if cell.column == target}):
            markers = [*table.layout.columns.get(target, ColumnFormat()).missing, *bad_texts]
            raise StudioError(
                f"In {table.name}, “{target}” holds numbers, but also "
                f"{format_quoted_list(bad_texts)}. Say whether that is a label or a missing value.",
                Fix("Read it as a label", {"kinds": {target: "category"}}),
                Fix("Read it as missing", {"missing_in": {target: "|".join(markers)}}),
                option="target",
            )

    def predict_for_scoring(
        self, predictor: CategoricalPredictor, x: Array, inverse_transform: Callable[[Array], Array]
    ) -> CategoricalEstimate:
        return predictor.compute_estimate(x)

    def score_predictions(
        self, actual: Array, predictions: Sequence[CategoricalEstimate], class_count: int
    ) -> Scores:
        return self.compute_scores(actual, concatenate_estimates(predictions), class_count)

    def concatenate_estimates(
        self, estimates: Sequence[CategoricalEstimate]
    ) -> CategoricalEstimate:
        return concatenate_estimates(estimates)

    def find_estimated_rows(self, estimate: CategoricalEstimate) -> Array:
        return np.flatnonzero(estimate.class_index >= 0)

    def compute_error_measures(self, error: Array) -> dict[str, Array]:
        return {"error_rate": np.sign(abs(error))}

    def describe_predictions(self, pipeline: CategoricalPipeline) -> str:
        description = pipeline.labels.format_order()
        if pipeline.predictor.has_probabilities:
            return description
        return f"{description} This model gives no probabilities."

    def predict_baseline(
        self, y_train: Array, row_count: int, class_count: int
    ) -> CategoricalEstimate:
        priors = np.bincount(y_train, minlength=class_count) / len(y_train)
        predicted = np.full(row_count, self.select_baseline_class(priors))
        return CategoricalEstimate.from_class_indices(predicted, np.tile(priors, (row_count, 1)))

    def compute_scores(
        self, actual: Array, estimate: CategoricalEstimate, class_count: int
    ) -> Scores:
        """Return the point scores of `estimate` against the `actual` class indices."""
        raise NotImplementedError

    def select_baseline_class(self, priors: Array) -> int:
        """Return the best constant class index, given the class frequencies `priors`."""
        raise NotImplementedError


class ClassTarget(CategoricalTarget):
    """A target of unordered classes."""

    name = "class"
    label = "Classes"
    fix_label = "Predict classes"
    is_ordered = False
    unused_options = ("further_targets", "levels", "transform", "level", "interval")
    loss_metrics = ("error_rate", "log_loss")
    headline_metrics = ("accuracy", "balanced_accuracy", "roc_auc", "log_loss")
    comparison_metrics = (
        "accuracy",
        "balanced_accuracy",
        "precision",
        "recall",
        "roc_auc",
        "log_loss",
    )
    test_metrics = ("accuracy", "balanced_accuracy")
    baseline_name = "Predict the commonest class"
    sections = MappingProxyType(
        {
            "fit": "confusion_fit",
            "probabilities": "reliability_and_roc",
            "feature": "probability_curves",
            "errors": "misclassifications",
            "explanation": "explanation",
            "details": "details",
        }
    )
    point_score_names = ("rows", *comparison_metrics)
    score_caption = (
        "Of two classes, precision, recall and ROC-AUC are those of the second; of more, the mean "
        "over the classes. Balanced accuracy is the mean recall. Log loss judges the "
        "probabilities: lower is better."
    )
    importance_loss_label = "Brier score"
    monitored_metrics = ("error_rate", "log_loss", "flagged")

    def build_labels(self, column: pd.Series, options: TargetOptions) -> Labels:
        return build_class_labels(column)

    def compute_scores(
        self, actual: Array, estimate: CategoricalEstimate, class_count: int
    ) -> Scores:
        return compute_class_scores(
            actual, estimate.class_index, estimate.probabilities, class_count
        )

    def select_baseline_class(self, priors: Array) -> int:
        return int(priors.argmax())

    def build_pipeline(
        self,
        preprocessor: Preprocessor,
        transform: TargetTransform,
        labels: Labels | None,
        predictor: AnyCategoricalPredictor,
        confidence_level: float,
        novelty: NoveltyModel | None,
    ) -> ClassificationPipeline:
        assert labels
        return ClassificationPipeline(preprocessor, labels, predictor, novelty)

    def compute_row_errors(self, actual: Array, predicted: Array) -> Array:
        return (predicted != actual).astype(float)

    def compute_row_losses(self, actual: Array, predictions: Array) -> Array:
        return compute_brier_scores(actual, predictions)

    def format_headline(self, record: Record, part: str) -> str:
        accuracy, baseline = record.metrics[part]["accuracy"], record.baseline[part]["accuracy"]
        return f"Right for {accuracy:.1%} of rows, against {baseline:.1%} for the commonest class."


class OrdinalTarget(CategoricalTarget):
    """A target of ordered labels, such as ratings or grades."""

    name = "ordinal"
    label = "Ordered levels"
    fix_label = "Predict ordered levels"
    is_ordered = True
    unused_options = ("further_targets", "transform")
    loss_metrics = ("mean_rank_error", "ranked_probability_score")
    headline_metrics = ("mean_rank_error", "accuracy", "kappa", "coverage")
    comparison_metrics = (
        "mean_rank_error",
        "accuracy",
        "within_one",
        "kappa",
        "log_loss",
        "coverage",
    )
    test_metrics = ("mean_rank_error", "accuracy", "coverage")
    baseline_name = "Predict the median level"
    sections = MappingProxyType(
        {
            "fit": "confusion_fit",
            "probabilities": "reliability",
            "ranges": "ranges",
            "feature": "probability_curves",
            "errors": "misclassifications",
            "explanation": "explanation",
            "details": "details",
        }
    )
    point_score_names = (
        *("rows", "mean_rank_error", "accuracy", "within_one", "kappa", "rank_correlation"),
        *("log_loss", "ranked_probability_score"),
    )
    score_caption = (
        "Mean rank error counts the levels between prediction and truth. Kappa, with quadratic "
        "weights, is 0 for guessing and 1 for no mistakes. Log loss and the ranked probability "
        "score judge the probabilities: lower is better."
    )
    importance_loss_label = "ranked probability score"
    coverage_template = (
        "The ranges held {coverage:.1%} of them, which puts the true share between "
        "{low:.0%} and {high:.0%}."
    )
    monitored_metrics = ("mean_rank_error", "log_loss", "coverage", "flagged")

    def build_labels(self, column: pd.Series, options: TargetOptions) -> Labels:
        return build_ordinal_labels(column, options.levels)

    def compute_scores(
        self, actual: Array, estimate: CategoricalEstimate, class_count: int
    ) -> Scores:
        return compute_ordinal_scores(
            actual, estimate.class_index, estimate.probabilities, class_count
        )

    def score_intervals(
        self, actual: Array, lower: Array, upper: Array, confidence_level: float
    ) -> Scores:
        return compute_range_scores(actual, lower, upper, confidence_level)

    def select_baseline_class(self, priors: Array) -> int:
        return int(np.searchsorted(np.cumsum(priors), 0.5))

    def fit_calibration(
        self, estimate: CategoricalEstimate, y: Array, source: CalibrationSource, clusters: Array
    ) -> Calibration:
        return calibrate_ranges(estimate, y, source, clusters)

    def get_interval_method(self, native_method: IntervalMethod) -> IntervalMethod:
        return IntervalMethod(
            "range of levels", "It assumes that the model's probabilities are right."
        )

    def build_pipeline(
        self,
        preprocessor: Preprocessor,
        transform: TargetTransform,
        labels: Labels | None,
        predictor: AnyCategoricalPredictor,
        confidence_level: float,
        novelty: NoveltyModel | None,
    ) -> OrdinalPipeline:
        assert labels
        return OrdinalPipeline(preprocessor, labels, predictor, novelty, confidence_level)

    def compute_row_losses(self, actual: Array, predictions: Array) -> Array:
        return compute_ranked_probability_scores(actual, predictions)

    def compute_error_measures(self, error: Array) -> dict[str, Array]:
        return {"mean_rank_error": abs(error)} | super().compute_error_measures(error)

    def compute_width_measures(self, lower: Array, upper: Array) -> dict[str, Array]:
        return {"levels_in_range": upper - lower + 1}

    def format_headline(self, record: Record, part: str) -> str:
        scores, confidence_level = record.metrics[part], record.recipe["level"]
        summary = (
            f"Exactly right for {scores['accuracy']:.0%} of rows, and within one level for "
            f"{scores['within_one']:.0%}"
        )
        if (width := scores["levels_in_range"]) is None:
            return f"{summary}."
        rounded_width = format_number(width, 2)
        width_text = f"{rounded_width} level{'' if rounded_width == '1' else 's'}"
        percentage = f"{confidence_level * 100:g}%"
        if record.recipe["interval"] == "calibrated":
            return f"{summary}; {percentage} of new rows within a range of about {width_text}."
        return f"{summary}; its own {percentage} range spans about {width_text}."
