"""The predictions of a pipeline on the parts of a dataset."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np

from regstudio.base.arrays import Array, make_strided_slice
from regstudio.prediction.conformal import MIN_SCORES, select_estimate_rows
from regstudio.prediction.dependent_rows import (
    compute_effective_count,
    estimate_variance_components,
)
from regstudio.prediction.metrics import Scores, compute_wilson_interval
from regstudio.prediction.pipeline.regression import IntervalKind
from regstudio.prediction.pipeline.unions import AnyPipeline
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.training.dataset import SplitDataset
from regstudio.training.fold_evaluation import EstimatesByPart, FoldEvaluation
from regstudio.training.out_of_sample import OutOfSample
from regstudio.training.uncertainty import (
    adjust_holdout,
    assign_holdout_clusters,
    get_transformed_target,
)

# Training scores only measure goodness of fit, for which a sample of this size is enough.
MAX_SCORED_TRAINING_ROWS = 5_000


class PointModel(NamedTuple):
    """A preprocessor and a predictor that replace those of `pipeline`, for point predictions."""

    pipeline: AnyPipeline
    preprocessor: Preprocessor
    predictor: Any

    @classmethod
    def from_pipeline(cls, pipeline: AnyPipeline) -> PointModel:
        return cls(pipeline, pipeline.preprocessor, pipeline.predictor)

    def predict_matrix(self, x: Array) -> Array:
        return self.pipeline.predict_matrix(x, self.predictor)


@dataclass(frozen=True, eq=False)
class SplitPredictions:
    """The predictions on each part of a dataset, computed on first use.

    If the pipeline was fitted on every row, those of the validation and test parts come from the
    fits of `evaluation`, and their bounds from a calibration without the row's fold.
    """

    dataset: SplitDataset
    pipeline: AnyPipeline
    evaluation: FoldEvaluation | None = None
    _cache: dict[tuple[str, str], Any] = field(default_factory=dict, init=False)

    @cached_property
    def parts(self) -> dict[str, Array]:
        """The row indices of each part that has scores."""
        return self.dataset.split.scored_parts

    def select_target(self, target: str, pipeline: AnyPipeline) -> SplitPredictions:
        return SplitPredictions(self.dataset.select_target(target), pipeline, self.evaluation)

    def get_rows(self, part: str) -> Array:
        """Return the indices of the rows of `part` to score. The training part is subsampled."""
        rows = self.parts[part]
        return (
            rows[make_strided_slice(len(rows), MAX_SCORED_TRAINING_ROWS)]
            if part == "train"
            else rows
        )

    def is_cross_validated(self, part: str) -> bool:
        return part in self.dataset.split.folds

    @cached_property
    def _holdouts(self) -> EstimatesByPart:
        assert self.evaluation
        estimates = self.evaluation.get_estimates(self.dataset.setup.target_options.target)
        return {
            part: adjust_holdout(self.pipeline, self.dataset, holdout)
            for part, holdout in estimates.items()
        }

    def get_estimate(self, part: str) -> Any:
        """Return the cached estimate for `part`. Its type depends on the pipeline."""
        if self.is_cross_validated(part):
            return self._holdouts[part].estimate
        if ("estimate", part) not in self._cache:
            columns = [*self.dataset.feature_kinds, *self.pipeline.optional_columns]
            frame = self.dataset.frame[columns].take(self.get_rows(part))
            self._cache["estimate", part] = self.pipeline.compute_estimate(frame)
        return self._cache["estimate", part]

    def compute_intervals(
        self, part: str, confidence_level: float | None = None, kind: IntervalKind | None = None
    ) -> dict[str, Array]:
        """Return the predictions and any bounds of `part`, with labels encoded as ranks."""
        estimate = self.get_estimate(part)
        intervals = self.pipeline.compute_intervals(estimate, confidence_level, kind)
        # A column can be an array of the cached estimate.
        columns = {name: values.copy() for name, values in intervals.items()}
        for is_in_fold, pipeline in self._get_fold_calibrations(part) if kind is None else ():
            fold_estimate = select_estimate_rows(estimate, is_in_fold)
            for name, values in pipeline.compute_intervals(fold_estimate, confidence_level).items():
                columns[name][is_in_fold] = values
        return columns

    def _get_fold_calibrations(self, part: str) -> list[tuple[Array, AnyPipeline]]:
        """Return each fold's mask, with the pipeline calibrated on all other held-out rows."""
        calibration = self.pipeline.calibration
        if not (calibration and self.is_cross_validated(part)):
            return []
        if ("calibrations", part) not in self._cache:
            holdout, pairs = self._holdouts[part], []
            pooled = pool_calibration_rows(self.dataset, self._holdouts)
            y = get_transformed_target(self.pipeline, self.dataset, pooled.rows)
            scores = calibration.compute_scores(pooled.estimate, y)
            clusters = assign_holdout_clusters(self.dataset, pooled)
            for _, fold_rows in holdout.folds:
                is_other = ~np.isin(pooled.rows, fold_rows)
                if is_other.sum() >= MIN_SCORES:
                    refitted = calibration.with_scores(scores[is_other], clusters[is_other])
                    pipeline = msgspec.structs.replace(self.pipeline, calibration=refitted)
                    pairs.append((np.isin(holdout.rows, fold_rows), pipeline))
            self._cache["calibrations", part] = pairs
        return self._cache["calibrations", part]

    def iter_unseen_models(self, part: str, rows: Array) -> Iterator[tuple[Array, PointModel]]:
        """Yield masks of the `rows` of `part`, each with a model that was not fitted on them.

        For the training part it is the final model. Those of folds are fitted on demand.
        """
        if not (self.is_cross_validated(part) and self.evaluation):
            yield np.ones(len(rows), bool), PointModel.from_pipeline(self.pipeline)
            return
        target = self.dataset.setup.target_options.target
        for train_rows, holdout_rows in self.dataset.split.folds[part]:
            if (is_in_fold := np.isin(rows, holdout_rows)).any():
                model = self.evaluation.fit_fold_model(train_rows, target)
                yield is_in_fold, PointModel(self.pipeline, *model)

    def get_numeric_columns(
        self, part: str, confidence_level: float | None = None
    ) -> dict[str, Array]:
        """Return the actual values, predictions and any bounds, with labels encoded as ranks."""
        intervals = self.compute_intervals(part, confidence_level)
        return {"actual": self.dataset.y[self.get_rows(part)], **intervals}

    def get_result_columns(self, part: str) -> dict[str, Array]:
        """Return the actual values, followed by the columns that `predict` returns."""
        labels, numeric_columns = self.pipeline.labels, self.get_numeric_columns(part)
        if not labels:
            return numeric_columns
        decoded = {name: labels.decode_ranks(ranks) for name, ranks in numeric_columns.items()}
        return decoded | self.pipeline.build_result_columns(self.get_estimate(part)) | decoded

    def compute_scores(self, part: str) -> Scores:
        columns = self.get_numeric_columns(part)
        return self.score_rows(self.get_rows(part), self.get_estimate(part), columns)

    def score_rows(self, rows: Array, estimate: Any, intervals: dict[str, Array]) -> Scores:
        """Return the scores of `rows`. The limits of the coverage allow for dependent rows."""
        actual = self.dataset.y[rows]
        scores = self.dataset.target_kind.score_estimate(self.pipeline, actual, estimate, intervals)
        if (coverage := scores.get("coverage")) is None or self.dataset.split.is_exchangeable:
            return scores
        clusters = self.dataset.split.assign_clusters(rows)
        errors = abs(actual - intervals["prediction"]).astype(float)
        correlation = estimate_variance_components(errors, clusters).correlation
        low, high = compute_wilson_interval(
            coverage, compute_effective_count(clusters, correlation)
        )
        return scores | {"coverage_low": float(low), "coverage_high": float(high)}

    def compute_baseline_scores(self, part: str) -> Scores:
        dataset, kind = self.dataset, self.dataset.target_kind
        folds = dataset.split.folds.get(part) or [(dataset.parts["train"], self.get_rows(part))]
        class_count = len(dataset.class_labels)
        predictions = [
            kind.predict_baseline(dataset.y[train_rows], len(holdout_rows), class_count)
            for train_rows, holdout_rows in folds
        ]
        return dataset.score_predictions(np.concatenate([rows for _, rows in folds]), predictions)


def pool_calibration_rows(dataset: SplitDataset, estimates: EstimatesByPart) -> OutOfSample:
    """Return the rows that calibrate: the test rows, and the validation rows if they are others."""
    if not dataset.split.has_separate_test_rows:
        return estimates["test"]
    parts = list(estimates.values())
    pooled = OutOfSample.from_folds(
        dataset.target_kind, [(part.rows, part.rows) for part in parts], [p.estimate for p in parts]
    )
    return pooled._replace(folds=[fold for part in parts for fold in part.folds])
