"""The validation and test estimates of a model that is then fitted on every row.

If the recipe chose among candidates on the rows that must also score it, the scores are nested:
each fold is predicted by the choice that was made without it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.progress import NULL_PROGRESS, Progress
from regstudio.base.settings import Settings, get_active_settings, parse_settings
from regstudio.models.family import Fit, Problem
from regstudio.models.search_progress import ignore_stop_requests
from regstudio.models.solvers.folds import fit_fold
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.record import ParentModel
from regstudio.training.dataset import SplitDataset
from regstudio.training.out_of_sample import FoldFitter, OutOfSample, estimate_rows
from regstudio.training.preprocessed_data import PreprocessedData, preprocess_dataset
from regstudio.training.recipe import Recipe
from regstudio.training.splitting.schemes import FoldIndices

EstimatesByPart = dict[str, OutOfSample]


class FoldResults(NamedTuple):
    """The estimates of each target, and the fit from which the final one takes its settings."""

    estimates: list[EstimatesByPart]
    pilot_fit: Fit[Any]


@dataclass(eq=False)
class FoldEvaluation:
    """The fold fits of a recipe. A package stores no estimates, so reopening repeats the fits."""

    dataset: SplitDataset
    recipe: Recipe
    ancestors: Sequence[ParentModel] = ()
    _estimates: list[EstimatesByPart] = field(default_factory=list)
    _resolved_settings: Mapping[str, Any] = field(default_factory=dict)
    _fold_models: dict[int, tuple[Preprocessor, list[Any]]] = field(default_factory=dict)

    def run_folds(
        self, preprocessed: PreprocessedData, problem: Problem, progress: Progress
    ) -> Fit[Any]:
        """Predict all folds, and return the pilot fit. That of a model search is its final fit."""
        fitter, recipe = self._create_fitter(preprocessed), self.recipe
        if recipe.family.is_model_search:
            problem = replace(
                problem, folds=self.dataset.split.folds, needs_out_of_sample=True, progress=progress
            )
            fit = recipe.family.fit_within_limits(problem, recipe.settings)
            self._estimates, fit = _collect_search_estimates(fitter, fit)
        else:
            self._estimates, fit = _predict_all_folds(fitter, progress)
        self._resolved_settings = fit.resolved_settings
        return fit

    @property
    def resolved_settings(self) -> Settings:
        return msgspec.structs.replace(self.recipe.settings, **self._resolved_settings)

    def get_estimates(self, target: str) -> EstimatesByPart:
        if not self._estimates:
            preprocessed = self._preprocess_all_rows()
            self.run_folds(preprocessed, preprocessed.problem, NULL_PROGRESS)
        return self._estimates[self.dataset.setup.target_options.targets.index(target)]

    def fit_fold_model(self, train_rows: Array, target: str) -> tuple[Preprocessor, Any]:
        """Return the preprocessor and the predictor of `target` from a fit on `train_rows`."""
        if (key := hash(train_rows.tobytes())) not in self._fold_models:
            fitter = self._create_fitter(self._preprocess_all_rows())
            fold = fitter.prepare_fold(train_rows, NULL_PROGRESS)
            problem = replace(fold.problem, needs_spread=not self.recipe.family.is_model_search)
            fit = fit_fold(self.recipe.family, problem, self.resolved_settings)
            self._fold_models[key] = fold.preprocessor, fit.list_predictors()
        preprocessor, predictors = self._fold_models[key]
        return preprocessor, predictors[self.dataset.setup.target_options.targets.index(target)]

    def _create_fitter(self, preprocessed: PreprocessedData) -> FoldFitter:
        own_settings = self.recipe.settings
        settings = [
            parse_settings(type(own_settings), each.settings) if each.settings else own_settings
            for each in reversed(self.ancestors)
        ]
        return FoldFitter(preprocessed, self.recipe, settings)

    def _preprocess_all_rows(self) -> PreprocessedData:
        return preprocess_dataset(self.dataset, self.dataset.parts["train"])


def _collect_search_estimates(fitter: FoldFitter, fit: Fit[Any]) -> FoldResults:
    """Return the estimates of a model search, which has predicted the folds itself."""
    assert fit.predict_out_of_sample
    split = fitter.preprocessed.dataset.split
    holdout = OutOfSample(split.parts["train"], fit.predict_out_of_sample(), ())
    validation = holdout.select_folds(split.folds["validation"])
    test = holdout.select_folds(split.folds["test"]) if split.has_separate_test_rows else validation
    return FoldResults([{"validation": validation, "test": test}], fit)


def _predict_all_folds(fitter: FoldFitter, progress: Progress) -> FoldResults:
    """Fit and predict the folds of both parts. Folds with the same rows and settings fit once.

    The first fold is the pilot: its holdout rows give the learning curves and, by early stopping,
    the settings of all other fits.
    """
    dataset, recipe = fitter.preprocessed.dataset, fitter.recipe
    tasks_by_part = _list_tasks(fitter)
    validation_fold = tasks_by_part["validation"][0].fold
    pilot = _Task(validation_fold, recipe.settings)
    tasks = {pilot.key: pilot}
    for task in (task for part_tasks in tasks_by_part.values() for task in part_tasks):
        tasks[task.key] = tasks[task.key].merge_holdout(task) if task.key in tasks else task
    pilot, *others = tasks.values()

    pilot_fit, pilot_estimates = _run_pilot(
        fitter, validation_fold, pilot, progress.part(0, 1 / len(tasks), f"Fold 1 of {len(tasks)}")
    )
    progress = ignore_stop_requests(progress.part(1 / len(tasks), 1))
    resolved = {_encode_settings(recipe.settings): pilot_fit.resolved_settings}
    for task in others if pilot_fit.resolved_settings else ():
        if (key := _encode_settings(task.settings)) not in resolved:
            other_fit, _ = _run_pilot(
                fitter, validation_fold, pilot._replace(settings=task.settings), progress.part(0, 0)
            )
            resolved[key] = other_fit.resolved_settings
    resolved_folds = [
        (
            t.fold,
            msgspec.structs.replace(t.settings, **resolved.get(_encode_settings(t.settings), {})),
        )
        for t in others
    ]
    results = [pilot_estimates, *fitter.predict_folds(resolved_folds, progress, "Further fold")]
    estimates_by_key, kind = dict(zip(tasks, results, strict=True)), dataset.target_kind

    def collect_part(part_tasks: Sequence[_Task], target_index: int) -> OutOfSample:
        estimates = [
            OutOfSample(tasks[task.key].fold[1], estimates_by_key[task.key][target_index], ())
            .select_folds([task.fold])
            .estimate
            for task in part_tasks
        ]
        return OutOfSample.from_folds(kind, [task.fold for task in part_tasks], estimates)

    return FoldResults(
        [
            {part: collect_part(part_tasks, index) for part, part_tasks in tasks_by_part.items()}
            for index in range(len(pilot_estimates))
        ],
        pilot_fit,
    )


class _Task(NamedTuple):
    fold: FoldIndices
    settings: Settings

    @property
    def key(self) -> tuple[int, bytes]:
        """A key that is equal for tasks whose fits are equal."""
        return hash(self.fold[0].tobytes()), _encode_settings(self.settings)

    def merge_holdout(self, other: _Task) -> _Task:
        return self._replace(fold=(self.fold[0], np.union1d(self.fold[1], other.fold[1])))


def _encode_settings(settings: Settings | dict[str, Any]) -> bytes:
    return msgspec.json.encode(settings, order="sorted")


def _list_tasks(fitter: FoldFitter) -> dict[str, list[_Task]]:
    """Return the folds of each part with their settings."""
    recipe, folds = fitter.recipe, fitter.preprocessed.dataset.split.folds
    tasks = {part: [_Task(fold, recipe.settings) for fold in folds[part]] for part in folds}
    # The last item is the search's overall choice. If that was changed, the others are outdated.
    choices = recipe.search.fold_settings
    if len(choices) == len(folds["validation"]) + 1 and _encode_settings(
        choices[-1].settings
    ) == _encode_settings(get_active_settings(recipe.settings)):
        tasks["validation"] = tasks["test"] = [
            _Task(fold, parse_settings(type(recipe.settings), choice.settings))
            for fold, choice in zip(folds["validation"], choices[:-1], strict=True)
        ]
    return tasks


def _run_pilot(
    fitter: FoldFitter, validation_fold: FoldIndices, task: _Task, progress: Progress
) -> tuple[Fit[Any], list[Any]]:
    """Fit `task`, validating on the holdout of `validation_fold`. Return the fit and estimates."""
    progress.report(0, "fitting")
    fold, validation_rows = fitter.prepare_fold(task.fold[0], progress), validation_fold[1]
    problem, *extra_problems = (
        replace(output_problem, validation=output.transform_rows(validation_rows))
        for output_problem, output in zip(
            (fold.problem, *fold.problem.extra_targets), fold.outputs, strict=True
        )
    )
    problem = replace(
        problem,
        extra_targets=extra_problems,
        needs_curves=True,
        validation_sample_weight=fold.dataset.get_sample_weight(validation_rows),
    )
    fit = fit_fold(fitter.recipe.family, problem, task.settings)
    return fit, estimate_rows(fit, fold, task.fold[1])
