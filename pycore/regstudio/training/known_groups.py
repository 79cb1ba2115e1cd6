"""The effects of the groups that training had, and the scores for further rows of those groups.

A group's residuals are regressed on 1 and on the standardised prediction, with ridge penalties: a
random intercept and a random slope, so that a group can be higher and also steeper.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.splitmix import sample_indices
from regstudio.prediction.conformal import MIN_SCORES
from regstudio.prediction.dependent_rows import estimate_variance_components
from regstudio.prediction.group_effects import (
    MISSING_KEY,
    GroupEffects,
    build_design,
    evaluate_effects,
    hash_labels,
)
from regstudio.prediction.metrics import Scores
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.training.dataset import SplitDataset
from regstudio.training.out_of_sample import OutOfSample
from regstudio.training.uncertainty import adjust_holdout, get_transformed_target

MAX_GROUP_COUNT = 20_000
_MAX_ROWS_PER_GROUP, _MAX_ROWS = 100, 100_000
_BLOCK_COUNT = 3
_NO_SLOPE_PENALTY, _SLOPE_PENALTIES = 1e12, (10.0, 2.0, 0.3, 0.03, 0.003)
_MIN_SLOPE_GAIN = 0.1  # of the squared error


class _GroupRows(NamedTuple):
    codes: Array
    design: Array  # (rows, 2)
    residuals: Array

    def fit_coefficients(self, penalties: Array, mask: Array | bool = True) -> tuple[Array, Array]:
        """Return each group's coefficients and their relative covariance, from rows in `mask`."""
        weighted, group_count = self.design * np.reshape(mask, (-1, 1)), self.codes.max() + 1
        gram, moments = np.zeros((group_count, 2, 2)), np.zeros((group_count, 2))
        np.add.at(gram, self.codes, weighted[:, :, None] * self.design[:, None, :])
        np.add.at(moments, self.codes, weighted * self.residuals[:, None])
        covariances = np.linalg.inv(gram + np.diag(penalties))
        return np.einsum("gij,gj->gi", covariances, moments), covariances

    def cross_predict(self, penalties: Array) -> tuple[Array, Array]:
        """Return each row's offset and relative spread from the other thirds of its group.

        The thirds are consecutive, so that a group which drifts is not judged by its neighbours.
        """
        positions = pd.Series(self.codes).groupby(self.codes).cumcount().to_numpy()
        blocks = positions * _BLOCK_COUNT // np.bincount(self.codes)[self.codes]
        offsets, scales = np.zeros((2, len(blocks)))
        for block in range(_BLOCK_COUNT):
            is_held_out = blocks == block
            coefficients, covariances = self.fit_coefficients(penalties, ~is_held_out)
            codes = self.codes[is_held_out]
            offsets[is_held_out], scales[is_held_out] = evaluate_effects(
                coefficients[codes], covariances[codes], self.design[is_held_out]
            )
        return offsets, scales

    def select_penalties(self, intercept_penalty: float) -> Array:
        """Return the penalties with the lowest error. A slope must lower it clearly."""

        def compute_loss(penalties: Array) -> float:
            loss = np.mean((self.residuals - self.cross_predict(penalties)[0]) ** 2)
            return float(loss) / (1 - _MIN_SLOPE_GAIN * (penalties[1] < _NO_SLOPE_PENALTY))

        # If slopes differ, they have inflated the noise from which `intercept_penalty` came.
        pairs = product((intercept_penalty, intercept_penalty / 20), _SLOPE_PENALTIES)
        return min(np.array([(intercept_penalty, _NO_SLOPE_PENALTY), *pairs]), key=compute_loss)


def add_group_effects(
    pipeline: RegressionPipeline, dataset: SplitDataset, train_rows: Array, holdout: OutOfSample
) -> tuple[RegressionPipeline, Scores | None]:
    """Return the calibrated `pipeline` with any group effects, and the scores for known groups."""
    splitting, calibration = dataset.setup.splitting, pipeline.calibration
    column = splitting.split_column
    if not (splitting.split_by == "group" and splitting.group_effects and column and calibration):
        return pipeline, None
    keys = hash_labels(dataset.frame[column])
    has_others = pd.Series(keys[holdout.rows]).duplicated(keep=False).to_numpy()
    holdout = holdout.select_rows(has_others & (keys[holdout.rows] != MISSING_KEY))
    if len(holdout.rows) < MIN_SCORES:
        return pipeline, None
    holdout = adjust_holdout(pipeline, dataset, holdout)
    y, point = get_transformed_target(pipeline, dataset, holdout.rows), holdout.estimate.point
    codes, standardization = (
        pd.factorize(keys[holdout.rows])[0],
        (float(point.mean()), float(point.std()) or 1.0),
    )
    components = estimate_variance_components(y - point, codes)
    if not components.between:
        return pipeline, None

    held_out_rows = _GroupRows(codes, build_design(point, *standardization), y - point)
    penalties = held_out_rows.select_penalties(max(components.within / components.between, 1e-6))
    offsets, scales = held_out_rows.cross_predict(penalties)
    estimate = holdout.estimate._replace(point=point + offsets, scale=scales)
    known_calibration = calibration.with_scores(calibration.compute_scores(estimate, y), codes)
    level = pipeline.confidence_level
    ratio = known_calibration.compute_multiplier(level) / (
        calibration.compute_multiplier(level) or 1
    )
    known_scores = dataset.target_kind.score_estimate(
        pipeline, dataset.y[holdout.rows], estimate._replace(scale=np.minimum(ratio * scales, 1))
    )
    # These rows set the width, so their coverage equals the level by construction.
    known_scores |= {name: None for name in known_scores if name.startswith("coverage")}

    rows = _sample_group_rows(train_rows, keys)
    chunks = pipeline.preprocessor.transform_chunks(dataset.get_inputs(rows))
    fitted = np.concatenate([pipeline.predictor.predict(x) for x in chunks])
    group_keys, codes = np.unique(keys[rows], return_inverse=True)
    residuals = get_transformed_target(pipeline, dataset, rows) - fitted
    solution = _GroupRows(
        codes, build_design(fitted, *standardization), residuals
    ).fit_coefficients(penalties)
    effects = GroupEffects(column, group_keys, *solution, *standardization, float(ratio))
    return replace(pipeline, group_effects=effects), known_scores


def _sample_group_rows(train_rows: Array, keys: Array) -> Array:
    """Return enough of the rows of each of the MAX_GROUP_COUNT largest groups."""
    rows = train_rows[keys[train_rows] != MISSING_KEY]
    rows = rows[sample_indices(len(rows), _MAX_ROWS)]
    row_keys = pd.Series(keys[rows])
    largest_keys = row_keys.value_counts().index[:MAX_GROUP_COUNT]
    is_recent = row_keys.groupby(row_keys).cumcount(ascending=False) < _MAX_ROWS_PER_GROUP
    return rows[(is_recent & row_keys.isin(largest_keys)).to_numpy()]
