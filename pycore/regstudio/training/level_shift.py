"""The latest level of a drifting target, which a model without a time input cannot learn."""

from typing import Any

import numpy as np

from regstudio.base.arrays import Array
from regstudio.prediction.widening import LevelShift
from regstudio.training.dataset import SplitDataset
from regstudio.training.out_of_sample import OutOfSample
from regstudio.training.splitting.schemes import TimeSeriesSplitter

_WEIGHTS = (0.0, 0.5, 0.9)
_MIN_RECENT_ROWS, _MAX_RECENT_ROWS = 2, 10


def lacks_time_input(dataset: SplitDataset) -> bool:
    is_temporal = isinstance(dataset.split.splitter, TimeSeriesSplitter)
    return is_temporal and dataset.setup.splitting.split_column not in dataset.feature_kinds


def fit_level_shift(dataset: SplitDataset, holdout: OutOfSample, y: Array) -> LevelShift | None:
    """Return the shift that most lowers the errors of the forward folds, if any does."""
    levels, last_level = measure_recent_levels(dataset, holdout, y)
    residuals = y - holdout.estimate.point
    weight = min(_WEIGHTS, key=lambda weight: np.mean((residuals - weight * levels) ** 2))
    return LevelShift(weight, weight * last_level) if weight else None


def measure_recent_levels(
    dataset: SplitDataset, holdout: OutOfSample, y: Array
) -> tuple[Array, float]:
    """Return for each row the mean of the last residuals before its fold, and that after all."""
    splitter: Any = dataset.split.splitter
    order = np.argsort(splitter.keys[holdout.rows], kind="stable")
    fold_indices, residuals = holdout.find_fold_indices(), y - holdout.estimate.point
    levels = [0.0]
    for index in range(len(holdout.folds)):
        fold_residuals = residuals[order[fold_indices[order] == index]]
        recent_count = np.clip(len(fold_residuals) // 2, _MIN_RECENT_ROWS, _MAX_RECENT_ROWS)
        levels.append(float(fold_residuals[-recent_count:].mean()))
    return np.array(levels)[fold_indices], levels[-1]
