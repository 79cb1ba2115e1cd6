"""Evaluation of search candidates and selection of the best."""

import math
from bisect import insort
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec
import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_number
from regstudio.base.memory import Cost
from regstudio.base.notes import Fix, Note
from regstudio.base.parallel.tasks import map_tasks
from regstudio.base.progress import Progress
from regstudio.base.settings import Settings, get_active_settings
from regstudio.base.views import Cell, Figure, TableView
from regstudio.models.family import Problem
from regstudio.models.search_progress import (
    CANDIDATE_ERRORS,
    CandidateCanceled,
    build_search_figure,
    describe_failure,
    make_candidate_progress,
)
from regstudio.models.solvers.folds import fit_fold
from regstudio.prediction.metrics import PART_METRIC_LABELS
from regstudio.prediction.options.search import SEARCH_METHOD_LABELS, SearchChoice, SearchOptions
from regstudio.prediction.record import Record
from regstudio.training.calibration import select_tuning_rows
from regstudio.training.dataset import SplitDataset
from regstudio.training.preprocessed_data import (
    PreprocessedData,
    preprocess_dataset,
    preprocess_fold,
    split_into_folds,
)
from regstudio.training.recipe import Recipe
from regstudio.training.tuning.plan import SearchPlan, plan_search
from regstudio.training.tuning.space import Candidate, SearchAxis


class TrialResult(NamedTuple):
    """The result of one candidate, as plain data that the page can pass between workers."""

    candidate_index: int  # index into SearchPlan.candidates
    losses: tuple[float, ...]  # empty on failure; losses after the first break ties
    error_message: str = ""
    is_studio_error: bool = False  # if True, `error_message`, `fixes` and `option` are its fields
    fixes: tuple[Fix, ...] = ()
    option: str | None = None
    fold_losses: tuple[float, ...] = ()  # each fold's row count times its squared primary loss

    @property
    def loss(self) -> float | None:
        return self.losses[0] if self.losses else None


@dataclass(frozen=True)
class SearchHistory:
    """The candidates of a search and the trial results so far."""

    axes: Sequence[SearchAxis]
    candidates: Sequence[Candidate]
    metric_label: str
    trial_results: list[TrialResult]  # in candidate order, regardless of completion order

    @property
    def best_trial(self) -> TrialResult | None:
        scored_trials = (trial for trial in self.trial_results if trial.losses)
        return min(scored_trials, key=lambda trial: trial.losses, default=None)

    def describe_trial(self, trial: TrialResult) -> str:
        pairs = zip(self.axes, self.candidates[trial.candidate_index].values, strict=True)
        return ", ".join(f"{axis.key} {format_number(value)}" for axis, value in pairs)

    def build_figure(self) -> Figure:
        """Return a figure of each trial's loss and the running minimum."""
        scores = [(self.describe_trial(trial), trial.loss) for trial in self.trial_results]
        best_losses = accumulate((math.inf if loss is None else loss for _, loss in scores), min)
        return build_search_figure(
            self.metric_label, scores, [loss if loss < math.inf else None for loss in best_losses]
        )

    def build_table(self) -> TableView:
        """Return a table with the axis values, loss and result of each trial."""
        best = self.best_trial
        rows: list[list[Cell]] = [
            [
                number,
                *self.candidates[trial.candidate_index].values,
                trial.loss,
                "Chosen" if trial is best else trial.error_message,
            ]
            for number, trial in enumerate(self.trial_results, 1)
        ]
        columns = ["Candidate", *(axis.label for axis in self.axes), self.metric_label, "Result"]
        return TableView(
            "Search candidates", columns, rows, "In the order in which they were tried."
        )


class ValidationFold(NamedTuple):
    """A training problem and its holdout rows, built once and shared by all candidates."""

    problem: Problem
    x: Array
    holdout_rows: Array  # the dataset indices of the rows of `x`


@dataclass(frozen=True, eq=False)
class SearchEvaluator:
    """A scorer of search candidates on held-out rows.

    The dataset and the recipe determine it, so every worker builds an identical one.
    """

    recipe: Recipe
    preprocessed: PreprocessedData  # fitted on the rows from `select_tuning_rows`
    plan: SearchPlan
    folds: list[ValidationFold]

    @classmethod
    def from_dataset(cls, dataset: SplitDataset, recipe: Recipe) -> SearchEvaluator:
        """Preprocess the tuning rows, plan the search and build its folds."""
        rows = select_tuning_rows(dataset, recipe)
        preprocessed = preprocess_dataset(dataset, rows)
        plan = plan_search(
            dataset, recipe, preprocessed.problem.shape, lambda: preprocessed.problem.target_scale
        )
        folds = _build_validation_folds(
            preprocessed, rows, plan.fold_count, recipe.evaluation.level
        )
        return cls(recipe, preprocessed, plan, folds)

    def build_history(self, trials: list[TrialResult]) -> SearchHistory:
        is_validation = not self.plan.fold_count or self.preprocessed.dataset.split.folds
        part = "validation" if is_validation else "cross_validation"
        metric_label = PART_METRIC_LABELS[part, self.preprocessed.dataset.target_kind.primary_loss]
        return SearchHistory(self.plan.axes, self.plan.candidates, metric_label, sorted(trials))

    def estimate_cost(self, index: int) -> Cost:
        settings = self.plan.candidates[index].settings
        fit_cost = self.recipe.family.estimate_cost(self.preprocessed.problem.shape, settings)
        return Cost(fit_cost.memory_bytes, fit_cost.seconds * len(self.folds))

    def run_trial(self, index: int, progress: Progress) -> TrialResult:
        """Evaluate candidate `index` independently of the others, recording any failure."""
        try:
            losses, fold_losses = self._compute_losses(
                self.plan.candidates[index].settings, progress
            )
            return TrialResult(index, losses, fold_losses=fold_losses)
        except StudioError as error:
            return TrialResult(index, (), error.message, True, error.fixes, error.option)
        except CANDIDATE_ERRORS as error:
            return TrialResult(index, (), describe_failure(error))

    def _compute_losses(
        self, settings: Settings, progress: Progress
    ) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Return the loss metrics of `settings` on the pooled holdout rows, and by fold."""
        dataset, family, folds = self.preprocessed.dataset, self.recipe.family, self.folds
        # A candidate that could be fitted on a fold but not on all rows must not be selected.
        family.check_limits(self.preprocessed.problem.shape, settings)
        kind, predictions = dataset.target_kind, []
        for index, fold in enumerate(folds):
            fold_progress = progress.part(index / len(folds), (index + 1) / len(folds))
            fold_progress.report(0, "fitting")
            # A class without training rows is not rejected here: the family does in the final fit.
            predictor = fit_fold(
                family, replace(fold.problem, progress=fold_progress), settings
            ).predictor
            predictions.append(
                kind.predict_for_scoring(predictor, fold.x, fold.problem.inverse_transform)
            )
        rows = np.concatenate([fold.holdout_rows for fold in folds])
        with np.errstate(over="ignore", invalid="ignore"):
            scores = dataset.score_predictions(rows, predictions)
        if scores[kind.primary_loss] is None:
            raise ArithmeticError("its predictions are not finite.")
        fold_losses = tuple(
            len(fold.holdout_rows)
            * (dataset.score_predictions(fold.holdout_rows, [batch])[kind.primary_loss] or 0) ** 2
            for fold, batch in zip(folds, predictions, strict=True)
        )
        return tuple(scores[name] or 0.0 for name in kind.loss_metrics), fold_losses


def _build_validation_folds(
    preprocessed: PreprocessedData, rows: Array, fold_count: int, confidence_level: float
) -> list[ValidationFold]:
    """Return cross-validation folds, or one fold for the validation part if `fold_count` is 0."""
    dataset = preprocessed.dataset

    def build_fold(problem: Problem, x: Array, holdout_rows: Array) -> ValidationFold:
        fold_problem = replace(
            problem, confidence_level=confidence_level, needs_spread=False, needs_curves=False
        )
        return ValidationFold(fold_problem, x, holdout_rows)

    if not fold_count and preprocessed.problem.validation:
        return [
            build_fold(
                preprocessed.problem, preprocessed.problem.validation.x, dataset.parts["validation"]
            )
        ]
    folds = []
    pairs = dataset.split.folds.get("validation") or split_into_folds(dataset, rows, fold_count)
    for train_rows, holdout_rows in pairs:
        # All folds share one transform, so that settings in target units mean the same in each.
        fold = preprocess_fold(dataset, train_rows, preprocessed.target_transform)
        folds.append(build_fold(fold.problem, fold.transform_rows(holdout_rows).x, holdout_rows))
    return folds


@dataclass(frozen=True)
class SearchResult:
    """The plan, history and best trial of a finished search."""

    requested_recipe: Recipe
    plan: SearchPlan
    history: SearchHistory
    best_trial: TrialResult
    is_nested: bool  # whether the rows that ranked the candidates must also test the choice

    @property
    def best_recipe(self) -> Recipe:
        """The recipe that trains the selected model without a search."""
        settings = self.plan.candidates[self.best_trial.candidate_index].settings
        search = SearchOptions(fold_settings=self._list_fold_choices() if self.is_nested else ())
        return replace(self.requested_recipe, settings=settings, search=search)

    def _list_fold_choices(self) -> tuple[SearchChoice, ...]:
        """Return the best candidate without each fold, followed by the best of all."""
        trials = [trial for trial in self.history.trial_results if trial.losses]
        losses = np.array([trial.fold_losses for trial in trials])
        best_indices = (losses.sum(axis=1, keepdims=True) - losses).argmin(axis=0)
        candidates = (
            self.plan.candidates[trial.candidate_index]
            for trial in (*(trials[index] for index in best_indices), self.best_trial)
        )
        return tuple(
            SearchChoice(msgspec.to_builtins(get_active_settings(candidate.settings)))
            for candidate in candidates
        )

    def build_record_updates(self, record: Record) -> dict[str, Any]:
        """Return the fields that the search changes in the selected model's `record`."""
        return {
            "name": f"{record.name} ({self.history.describe_trial(self.best_trial)})",
            "search": msgspec.to_builtins(get_active_settings(self.requested_recipe.search)),
            "notes": (*record.notes, *self.plan.notes, self._build_summary_note()),
            "curves": (self.history.build_figure(), *record.curves),
            "tables": (self.history.build_table(), *record.tables),
        }

    def _build_summary_note(self) -> Note:
        """Return a note with the trial counts and the best candidate."""
        history, candidate_count = self.history, len(self.plan.candidates)
        trial_count = len(history.trial_results)
        failure_count = sum(trial.loss is None for trial in history.trial_results)
        extent = (
            "tried" if trial_count == candidate_count else f"was stopped after {trial_count} of"
        )
        return Note(
            f"{SEARCH_METHOD_LABELS[self.requested_recipe.search.search]} {extent} "
            f"{format_count(candidate_count, 'candidate')}"
            f"{f'; {failure_count} failed' if failure_count else ''}. The best has "
            f"{history.describe_trial(self.best_trial)} "
            f"({history.metric_label} {format_number(self.best_trial.loss or 0)})."
        )


def run_search(
    evaluator: SearchEvaluator, progress: Progress, completed_trials: Sequence[TrialResult] = ()
) -> SearchResult:
    """Evaluate the candidates not in `completed_trials`. Raise StudioError if all trials fail."""
    history = evaluator.build_history(list(completed_trials))
    pending = set(range(len(history.candidates))) - {
        trial.candidate_index for trial in completed_trials
    }
    try_candidates(evaluator, sorted(pending), history, progress)
    if best := history.best_trial:
        split = evaluator.preprocessed.dataset.split
        is_nested = bool(split.folds) and not split.has_separate_test_rows
        return SearchResult(evaluator.recipe, evaluator.plan, history, best, is_nested)
    if failed_trial := next(
        (trial for trial in history.trial_results if trial.is_studio_error), None
    ):
        raise StudioError(
            failed_trial.error_message, *failed_trial.fixes, option=failed_trial.option
        )
    first_message = history.trial_results[0].error_message
    raise StudioError(
        f"No candidate could be fitted. Try other ranges. {first_message}", option="ranges"
    )


def try_candidates(
    evaluator: SearchEvaluator, indices: Iterable[int], history: SearchHistory, progress: Progress
) -> None:
    """Evaluate the candidates at `indices` and insert their results into `history`.

    A stop request skips the remaining candidates once at least one trial has succeeded.
    """

    def should_stop() -> bool:
        return progress.stop_requested() and history.best_trial is not None

    tasks = [(f"Candidate {index + 1} of {len(history.candidates)}", index) for index in indices]
    trials = map_tasks(
        evaluator.run_trial,
        tasks,
        evaluator.estimate_cost,
        make_candidate_progress(progress, history.build_figure, should_stop),
    )
    with suppress(CandidateCanceled):
        for position, trial in enumerate(trials):
            insort(history.trial_results, trial)
            best = history.best_trial
            status = (
                f"best so far {format_number(best.loss or 0)} ({history.metric_label})"
                if best
                else "failed"
            )
            text = f"{tasks[position][0]}: {status}"
            progress.report((position + 1) / len(tasks), text, history.build_figure)
