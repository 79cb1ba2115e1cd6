"""Completion of a fitted pipeline from out-of-sample estimates: its calibration and widening."""

from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.memory import iter_chunks
from regstudio.base.splitmix import sample_indices
from regstudio.prediction.conformal import DEGREES_OF_FREEDOM_PER_SCORE, CalibrationSource
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.pipeline.unions import AnyPipeline
from regstudio.prediction.predictors.blend import Blend
from regstudio.prediction.preprocessing.categories import CategoryEncoder
from regstudio.prediction.preprocessing.numbers import NumberEncoder
from regstudio.prediction.widening import Horizon, Widening
from regstudio.training.dataset import SplitDataset
from regstudio.training.level_shift import fit_level_shift, lacks_time_input, measure_recent_levels
from regstudio.training.out_of_sample import OutOfSample, get_noise_level, scale_spreads
from regstudio.training.splitting.schemes import TimeSeriesSplitter

_EFFECT_PREDICTIONS, _MIN_EFFECT_ROWS, _MAX_EFFECT_ROWS = 2_000, 20, 200
# Even if no growth was seen, a process that drifts becomes less certain with time.
_HORIZON_GROWTHS = (0.15, 0.3, 0.6, 1.2, 2.5)
# A search proposes its candidates with knowledge of every row. In simulations from 5 to 200 rows,
# that makes even nested errors too small by about this over the row count.
_SELECTION_ROWS = 3.0
# A level that wanders is further from the mean of all rows than from that of a fold's fewer rows.
_UNFOLLOWED_DRIFT_INFLATION = 1.15
_MAX_SHRINKAGE_CORRECTION = 1.3
_TARGET_MARGIN_ROWS = 5  # an ordinary prediction exceeds the targets by this many mean spacings


def calibrate_pipeline(
    pipeline: AnyPipeline,
    dataset: SplitDataset,
    train_rows: Array,
    holdout: OutOfSample,
    source: CalibrationSource,
    is_selected: bool,
    residual_dof: int | None,
) -> AnyPipeline:
    """Return `pipeline`, which was fitted on `train_rows`, with bounds from `holdout`.

    is_selected: whether a search for the model has seen the rows of `holdout`.
    residual_dof: the degrees of freedom that an unpenalized fit leaves for its errors.
    """
    inflation = 1 + is_selected * _SELECTION_ROWS / len(holdout.rows)
    if isinstance(pipeline, RegressionPipeline):
        pipeline = replace(pipeline, widening=_fit_widening(pipeline, dataset, train_rows, holdout))
        if (
            lacks_time_input(dataset)
            and isinstance(pipeline.predictor, Blend)
            and dataset.split.folds
        ):
            y = get_transformed_target(pipeline, dataset, holdout.rows)
            pipeline = replace(pipeline, level_shift=fit_level_shift(dataset, holdout, y))
        elif lacks_time_input(dataset):
            inflation *= _UNFOLLOWED_DRIFT_INFLATION
    holdout = adjust_holdout(pipeline, dataset, holdout)
    y = get_transformed_target(pipeline, dataset, holdout.rows)
    clusters = assign_holdout_clusters(dataset, holdout)
    calibration = dataset.target_kind.fit_calibration(holdout.estimate, y, source, clusters)
    calibration = replace(calibration, inflation=inflation)
    if residual_dof is not None and residual_dof < DEGREES_OF_FREEDOM_PER_SCORE * len(holdout.rows):
        max_count = max(residual_dof / DEGREES_OF_FREEDOM_PER_SCORE, 1)
        calibration = replace(calibration, max_effective_count=max_count).with_scores(
            calibration.compute_scores(holdout.estimate, y), clusters
        )
    return replace(pipeline, calibration=calibration)


def assign_holdout_clusters(dataset: SplitDataset, holdout: OutOfSample) -> Array:
    """Return a code for each row of `holdout`, which is equal for rows with related errors."""
    # The errors of one forward fold share the level at which its training rows ended.
    if isinstance(dataset.split.splitter, TimeSeriesSplitter) and len(holdout.folds) > 1:
        return holdout.find_fold_indices()
    return dataset.split.assign_clusters(holdout.rows)


def get_transformed_target(pipeline: AnyPipeline, dataset: SplitDataset, rows: Array) -> Array:
    y = dataset.y[rows]
    return pipeline.target_transform.transform(y) if isinstance(pipeline, RegressionPipeline) else y


def adjust_holdout(
    pipeline: AnyPipeline, dataset: SplitDataset, holdout: OutOfSample
) -> OutOfSample:
    """Return `holdout` adjusted as `pipeline` adjusts new rows, so that it stands for them."""
    estimate = scale_spreads(holdout.estimate, get_noise_level(pipeline.predictor))
    if not (isinstance(pipeline, RegressionPipeline) and (widening := pipeline.widening)):
        return holdout._replace(estimate=estimate)
    if pipeline.level_shift:
        y = get_transformed_target(pipeline, dataset, holdout.rows)
        shifts = pipeline.level_shift.weight * measure_recent_levels(dataset, holdout, y)[0]
        estimate = estimate._replace(point=estimate.point + shifts)
    inputs, horizon = dataset.get_inputs(holdout.rows), widening.horizon
    estimate = estimate._replace(
        scale=horizon.compute_scales(_measure_horizons(dataset, holdout)) if horizon else None,
        extra_spread=np.sqrt(widening.compute_unknown_variance(pipeline.preprocessor, inputs)),
    )
    return holdout._replace(estimate=estimate)


def _fit_widening(
    pipeline: RegressionPipeline, dataset: SplitDataset, train_rows: Array, holdout: OutOfSample
) -> Widening:
    point = holdout.estimate.point - holdout.estimate.point.mean()
    errors = get_transformed_target(pipeline, dataset, holdout.rows) - holdout.estimate.point
    # Errors that rise with the prediction show that the model has learnt shrunken effects.
    slope = 1 + errors @ point / (point @ point or np.inf)
    effects = _measure_input_effects(pipeline, dataset, train_rows)
    effects *= np.clip(np.nan_to_num(slope), 1, _MAX_SHRINKAGE_CORRECTION)
    if not isinstance(dataset.split.splitter, TimeSeriesSplitter):
        y = get_transformed_target(pipeline, dataset, train_rows)
        margin = np.ptp(y) * min(0.5, _TARGET_MARGIN_ROWS / len(y))
        return Widening(effects, (float(y.min() - margin), float(y.max() + margin)))
    column = dataset.setup.splitting.split_column
    if column is None or holdout.rows.max() >= dataset.split.row_count:
        return Widening(effects, None)
    horizons = _measure_horizons(dataset, holdout)
    if not horizons.mean() > 0:
        return Widening(effects, None)
    last_time = float(np.nanmax(dataset.split.splitter.keys[train_rows]))
    is_date = dataset.frame[column].dtype.kind == "M"

    def compute_loss(horizon: Horizon) -> float:
        """Return the Laplace negative log-likelihood of the errors."""
        scales = horizon.compute_scales(horizons)
        return float(np.log(np.mean(abs(errors) / scales) + 1e-300) + np.log(scales).mean())

    candidates = (
        Horizon(column, is_date, last_time, float(horizons.mean()), growth)
        for growth in _HORIZON_GROWTHS
    )
    return Widening(effects, None, min(candidates, key=compute_loss))


def _measure_horizons(dataset: SplitDataset, holdout: OutOfSample) -> Array:
    """Return how much later each row is than the last row that its fold trained on."""
    splitter: Any = dataset.split.splitter
    last_times = np.array([splitter.keys[train_rows].max() for train_rows, _ in holdout.folds])
    return splitter.keys[holdout.rows] - last_times[holdout.find_fold_indices()]


def _measure_input_effects(
    pipeline: RegressionPipeline, dataset: SplitDataset, train_rows: Array
) -> Array:
    """Return for each input the RMS change of the predictions if its values are unknown."""
    encoders, splitting = pipeline.preprocessor.encoders, dataset.setup.splitting
    row_count = np.clip(_EFFECT_PREDICTIONS // len(encoders), _MIN_EFFECT_ROWS, _MAX_EFFECT_ROWS)
    rows = train_rows[sample_indices(len(train_rows), row_count)]
    x = pipeline.preprocessor.transform(dataset.get_inputs(rows))
    missing_row = pipeline.preprocessor.transform(
        pd.DataFrame({encoder.input.name: [None] for encoder in encoders}, dtype=object)
    )[0]
    term_slices = list(pipeline.preprocessor.iter_term_slices())
    baseline, effects = pipeline.predictor.predict(x), np.zeros(len(encoders))
    for batch in iter_chunks(len(encoders), 2 * x.nbytes):
        copies = np.tile(x, (len(term_slices[batch]), 1, 1))
        for copy, (encoder, terms) in zip(copies, term_slices[batch], strict=True):
            uses_mean = isinstance(encoder, CategoryEncoder) or (
                isinstance(encoder, NumberEncoder) and encoder.has_missing_indicator
            )
            copy[:, terms] = x[:, terms].mean(axis=0) if uses_mean else missing_row[terms]
        predictions = pipeline.predictor.predict(copies.reshape(len(copies) * len(x), -1))
        changes = predictions.reshape(len(copies), -1) - baseline
        effects[batch] = np.sqrt(np.mean(changes**2, axis=1))
    for index, column in enumerate(pipeline.preprocessor.inputs):
        # A new level is one more draw from a population of which training had only a few.
        if (level_count := len(column.categories)) > 1:
            effects[index] *= np.sqrt((level_count + 1) / (level_count - 1))
        # Held-out groups were new levels too, so the calibration includes their spread.
        if column.name == splitting.split_column and splitting.split_by == "group":
            effects[index] = 0
    return np.nan_to_num(effects, posinf=0)
