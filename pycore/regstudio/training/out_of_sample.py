"""Estimates of rows by fits that did not see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.parallel.tasks import map_tasks
from regstudio.base.progress import Progress
from regstudio.base.settings import Settings
from regstudio.models.family import Fit, Problem
from regstudio.models.solvers.folds import fit_fold
from regstudio.prediction.conformal import select_estimate_rows
from regstudio.prediction.predictors.linear import LinearPredictor, QuantilePredictor
from regstudio.prediction.targets.base import TargetKind
from regstudio.training.preprocessed_data import PreprocessedData, preprocess_fold
from regstudio.training.recipe import Recipe
from regstudio.training.splitting.schemes import FoldIndices


class OutOfSample(NamedTuple):
    """The estimates of one target, on its transformed scale."""

    rows: Array  # ascending indices into the dataset
    estimate: Any  # from the predictor's `compute_estimate`, with spreads over `get_noise_level`
    folds: Sequence[FoldIndices]  # empty if each row was left out alone

    @classmethod
    def from_folds(
        cls, kind: TargetKind, folds: Sequence[FoldIndices], estimates: Sequence[Any]
    ) -> OutOfSample:
        """Combine `estimates`, one for the holdout rows of each of `folds`."""
        rows = np.concatenate([holdout_rows for _, holdout_rows in folds])
        order = np.argsort(rows, kind="stable")
        estimate = select_estimate_rows(kind.concatenate_estimates(estimates), order)
        return cls(rows[order], estimate, folds)

    def select_rows(self, selection: Array) -> OutOfSample:
        return self._replace(
            rows=self.rows[selection], estimate=select_estimate_rows(self.estimate, selection)
        )

    def select_folds(self, folds: Sequence[FoldIndices]) -> OutOfSample:
        """Return the rows that `folds` hold out."""
        holdout_rows = np.concatenate([rows for _, rows in folds])
        return self.select_rows(np.isin(self.rows, holdout_rows))._replace(folds=folds)

    def find_fold_indices(self) -> Array:
        """Return the index of the fold that held out each row."""
        indices = np.zeros(len(self.rows), dtype=np.intp)
        for index, (_, holdout_rows) in enumerate(self.folds):
            indices[np.isin(self.rows, holdout_rows)] = index
        return indices


@dataclass(frozen=True, eq=False)
class FoldFitter:
    """Fits a recipe's family on folds. Each refits the preprocessing, but not the target transform,
    so that all folds' estimates share one scale.
    """

    preprocessed: PreprocessedData
    recipe: Recipe
    # The settings of the networks whose training is continued, oldest first. They are given if
    # those networks have learnt the held-out rows, so that each fold must train its own.
    ancestor_settings: Sequence[Settings] = ()

    def prepare_fold(self, train_rows: Array, progress: Progress) -> PreprocessedData:
        dataset = self.preprocessed.dataset
        if self.ancestor_settings:
            dataset = replace(dataset, parent_model=None)
        transforms = [output.target_transform for output in self.preprocessed.outputs]
        fold = preprocess_fold(dataset, train_rows, *transforms)
        problem = replace(
            fold.problem, confidence_level=self.recipe.evaluation.level, progress=progress
        )
        for settings in self.ancestor_settings:
            problem = _continue_from(problem, fit_fold(self.recipe.family, problem, settings))
        return replace(fold, problem=problem)

    def predict_folds(
        self, folds: Sequence[tuple[FoldIndices, Settings]], progress: Progress, label: str
    ) -> list[list[Any]]:
        """Fit each fold with its settings. Return the estimates by fold, and then by target."""

        def predict_fold(task: tuple[FoldIndices, Settings], fold_progress: Progress) -> list[Any]:
            (train_rows, holdout_rows), settings = task
            fold_progress.report(0, "fitting")
            fold = self.prepare_fold(train_rows, fold_progress)
            return estimate_rows(
                fit_fold(self.recipe.family, fold.problem, settings), fold, holdout_rows
            )

        tasks = [(f"{label} {index} of {len(folds)}", task) for index, task in enumerate(folds, 1)]
        shape, estimate_cost = self.preprocessed.problem.shape, self.recipe.family.estimate_cost
        return list(
            map_tasks(predict_fold, tasks, lambda task: estimate_cost(shape, task[1]), progress)
        )


def estimate_rows(fit: Fit[Any], preprocessed: PreprocessedData, rows: Array) -> list[Any]:
    """Return the estimate of `rows` for each target of `fit`."""
    x = preprocessed.transform_rows(rows).x
    predictors = fit.list_predictors()
    return [scale_spreads(p.compute_estimate(x), 1 / get_noise_level(p)) for p in predictors]


def get_noise_level(predictor: object) -> float:
    """Return the estimated noise to which the spreads of `predictor` are proportional, or else 1.

    On a small table it differs much between folds. That is no property of a row, so calibration
    replaces it with the final fit's.
    """
    if not isinstance(predictor, LinearPredictor) or isinstance(predictor, QuantilePredictor):
        return 1.0
    return predictor.noise_std if predictor.noise_std > 1e-150 else 1.0


def scale_spreads(estimate: Any, factor: float) -> Any:
    if factor == 1:
        return estimate
    return estimate._replace(
        lower_spread=factor * estimate.lower_spread, upper_spread=factor * estimate.upper_spread
    )


def _continue_from(problem: Problem, fit: Fit[Any]) -> Problem:
    extra_targets = [
        replace(extra_problem, parent_predictor=extra_fit.predictor)
        for extra_problem, extra_fit in zip(problem.extra_targets, fit.extra_fits, strict=True)
    ]
    return replace(problem, parent_predictor=fit.predictor, extra_targets=extra_targets)
