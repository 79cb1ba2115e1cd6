"""The rows that calibrate a model of a split with fixed parts. They neither fit nor select it."""

from typing import Any, NamedTuple

import msgspec

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.notes import Fix
from regstudio.base.progress import Progress
from regstudio.models.family import SEARCH_FOLD_COUNT, Fit
from regstudio.prediction.conformal import CalibrationSource
from regstudio.training.dataset import SplitDataset
from regstudio.training.out_of_sample import (
    FoldFitter,
    OutOfSample,
    estimate_rows,
    get_noise_level,
    scale_spreads,
)
from regstudio.training.preprocessed_data import PreprocessedData, split_into_folds
from regstudio.training.recipe import Recipe

# With this many rows, a 10% holdout is enough for calibration and barely affects the fit.
MIN_ROWS_FOR_HOLDOUT = 8_000
MAX_CALIBRATION_ROWS = 5_000
DEFAULT_FOLD_COUNT = 5
# Below SMALL_DATASET_ROWS, a fit on 80% of the rows is so much worse that intervals are too wide.
SMALL_DATASET_ROWS, SMALL_DATASET_FOLD_COUNT = 500, 10


class CalibrationPlan(NamedTuple):
    """The division of the training part into rows for fitting and rows for calibration."""

    train_rows: Array
    calibration_rows: Array  # empty if refits or out-of-sample estimates are used instead
    refit_count: int  # additional fits that calibration needs


def plan_calibration(dataset: SplitDataset, recipe: Recipe) -> CalibrationPlan:
    """Return the training rows, calibration rows and number of refits for `recipe`."""
    rows = dataset.parts["train"]
    if dataset.split.folds:
        return CalibrationPlan(rows, rows[:0], 0)
    if dataset.is_parent_training_data and recipe.needs_calibration:
        return CalibrationPlan(rows, _require_validation_rows(dataset), 0)
    use_loo = dataset.split.is_exchangeable and recipe.family.supports_loo(recipe.settings)
    if use_loo or not recipe.needs_calibration:
        return CalibrationPlan(rows, rows[:0], 0)
    # A split with a single part requests a fit on every row, so no rows are held out.
    if len(rows) >= MIN_ROWS_FOR_HOLDOUT and len(dataset.parts) > 1:
        return CalibrationPlan(*_split_calibration_rows(dataset, rows), 0)
    if recipe.family.is_model_search:
        return CalibrationPlan(rows, rows[:0], 0)
    return CalibrationPlan(
        rows, rows[:0], _choose_fold_count(rows) if len(rows) < MIN_ROWS_FOR_HOLDOUT else 1
    )


def select_tuning_rows(dataset: SplitDataset, recipe: Recipe) -> Array:
    """Return the training rows that a search may use, excluding potential calibration rows."""
    rows = dataset.parts["train"]
    if len(rows) < MIN_ROWS_FOR_HOLDOUT or not recipe.needs_calibration or dataset.split.folds:
        return rows
    return _split_calibration_rows(dataset, rows)[0]


def predict_calibration_rows(
    fit: Fit[Any],
    preprocessed: PreprocessedData,
    plan: CalibrationPlan,
    recipe: Recipe,
    progress: Progress,
) -> tuple[list[OutOfSample], CalibrationSource]:
    """Return the out-of-sample estimates of each target of `fit`, and how they were made."""
    dataset, rows, kind = preprocessed.dataset, plan.train_rows, preprocessed.dataset.target_kind
    if len(plan.calibration_rows):
        holdouts = [
            OutOfSample(plan.calibration_rows, estimate, [(rows, plan.calibration_rows)])
            for estimate in estimate_rows(fit, preprocessed, plan.calibration_rows)
        ]
        return holdouts, "validation" if dataset.is_parent_training_data else "holdout"
    is_search = recipe.family.is_model_search
    if fit.predict_out_of_sample and (is_search or dataset.split.is_exchangeable):
        estimate = scale_spreads(fit.predict_out_of_sample(), 1 / get_noise_level(fit.predictor))
        folds = split_into_folds(dataset, rows, SEARCH_FOLD_COUNT) if is_search else []
        holdout = OutOfSample(rows, estimate, folds).select_rows(kind.find_estimated_rows(estimate))
        if is_search or len(holdout.rows) >= min(0.95 * len(rows), 1_000):
            return [holdout], "cross_validation" if is_search else "leave_one_out"

    settings = msgspec.structs.replace(recipe.settings, **fit.resolved_settings)
    folds = (
        split_into_folds(dataset, rows, _choose_fold_count(rows))
        if len(rows) < MIN_ROWS_FOR_HOLDOUT
        else [_split_calibration_rows(dataset, rows)]
    )
    estimates = FoldFitter(preprocessed, recipe).predict_folds(
        [(fold, settings) for fold in folds], progress, "Calibrating, fold"
    )
    by_target = zip(*estimates, strict=True)
    return [OutOfSample.from_folds(kind, folds, each) for each in by_target], "cross_validation"


def _require_validation_rows(dataset: SplitDataset) -> Array:
    """Return the validation rows, or raise StudioError if there are none.

    The parent model was fitted on the training rows, so their errors would be biased low.
    """
    if "validation" not in dataset.parts:
        raise StudioError(
            "The network was fitted on every row of this table, so none is left to calibrate on. "
            "Train it further on new rows.",
            Fix("Use the model's own interval", {"interval": "uncorrected"}),
            option="interval",
        )
    return dataset.parts["validation"]


def _choose_fold_count(rows: Array) -> int:
    return SMALL_DATASET_FOLD_COUNT if len(rows) < SMALL_DATASET_ROWS else DEFAULT_FOLD_COUNT


def _split_calibration_rows(dataset: SplitDataset, rows: Array) -> tuple[Array, Array]:
    fraction = min(0.1, MAX_CALIBRATION_ROWS / len(rows))
    return dataset.split.split_holdout(rows, fraction, dataset.setup.seed_options.seed)
