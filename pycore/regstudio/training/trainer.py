"""Training of scored models from a dataset and one or more recipes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from regstudio.base.errors import StudioError
from regstudio.base.memory import Cost
from regstudio.base.parallel.tasks import map_tasks
from regstudio.base.progress import NULL_PROGRESS, Progress
from regstudio.data.table import Table
from regstudio.models.family import Fit, Problem
from regstudio.models.search_progress import ignore_stop_requests
from regstudio.prediction.conformal import CalibrationSource
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.multi_output import merge_outputs
from regstudio.prediction.novelty.fitting import fit_novelty
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.training import warm_start
from regstudio.training.calibration import (
    CalibrationPlan,
    plan_calibration,
    predict_calibration_rows,
)
from regstudio.training.continuation import set_up_warm_start
from regstudio.training.cross_validation import cross_validate
from regstudio.training.dataset import PartFiles, SplitDataset
from regstudio.training.fold_evaluation import FoldEvaluation
from regstudio.training.known_groups import add_group_effects
from regstudio.training.out_of_sample import OutOfSample
from regstudio.training.outcomes import (
    MAX_SCORED_TRAINING_ROWS,
    SplitPredictions,
    pool_calibration_rows,
)
from regstudio.training.preprocessed_data import (
    PreprocessedData,
    get_group_codes,
    preprocess_dataset,
)
from regstudio.training.recipe import Recipe
from regstudio.training.record_builder import build_record
from regstudio.training.tuning.cost_estimate import count_final_fits, estimate_training_cost
from regstudio.training.tuning.search import SearchEvaluator, TrialResult, run_search
from regstudio.training.uncertainty import calibrate_pipeline


class TrainingResult(NamedTuple):
    """A trained model and its predictions for the first target."""

    model: FittedModel
    predictions: SplitPredictions


def train_model(
    dataset: SplitDataset,
    recipe: Recipe,
    progress: Progress = NULL_PROGRESS,
    completed_trials: Sequence[TrialResult] = (),
) -> TrainingResult:
    """Train, calibrate and score the model of `recipe`, after any hyperparameter search.

    `completed_trials` holds the results of search candidates that were evaluated elsewhere.
    """
    progress.report(0, "Preparing the rows")
    if recipe.search.search != "manual":
        return _tune_and_train(dataset, recipe, progress, completed_trials)
    calibration_plan = plan_calibration(dataset, recipe)
    return _fit_and_evaluate(
        preprocess_dataset(dataset, calibration_plan.train_rows), calibration_plan, recipe, progress
    )


def continue_training(
    parent: FittedModel,
    table: Table,
    options: Mapping[str, Any],
    part_files: PartFiles,
    progress: Progress = NULL_PROGRESS,
) -> TrainingResult:
    """Train a new model from the weights and preprocessing of the network `parent`."""
    return train_model(*set_up_warm_start(parent, table, options, part_files), progress)


def _tune_and_train(
    dataset: SplitDataset,
    recipe: Recipe,
    progress: Progress,
    completed_trials: Sequence[TrialResult],
) -> TrainingResult:
    """Run the hyperparameter search, then train a model with the best settings."""
    evaluator = SearchEvaluator.from_dataset(dataset, recipe)
    preprocessed, plan = evaluator.preprocessed, evaluator.plan
    fit_count = (len(plan.candidates) - len(completed_trials)) * max(plan.fold_count, 1)
    search_end = fit_count / (fit_count + 0.2 + count_final_fits(dataset, recipe))
    search_result = run_search(evaluator, progress.part(0, search_end), completed_trials)
    del evaluator  # frees the fold matrices

    calibration_plan = plan_calibration(dataset, search_result.best_recipe)
    if len(calibration_plan.train_rows) != len(preprocessed.problem.y):
        preprocessed = preprocess_dataset(dataset, calibration_plan.train_rows)
    result = _fit_and_evaluate(
        preprocessed,
        calibration_plan,
        search_result.best_recipe,
        ignore_stop_requests(progress.part(search_end, 1)),
    )
    return result._replace(
        model=result.model.amended(**search_result.build_record_updates(result.model.record))
    )


def _fit_and_evaluate(
    preprocessed: PreprocessedData,
    calibration_plan: CalibrationPlan,
    recipe: Recipe,
    progress: Progress,
) -> TrainingResult:
    """Fit the model, then calibrate and score it for each target."""
    dataset, train_rows = preprocessed.dataset, calibration_plan.train_rows
    fold_count = recipe.evaluation.folds or 0
    # Scoring takes about a fifth of a fit.
    fit_end = 1 - (0.2 + fold_count) / (count_final_fits(dataset, recipe) + 1.2)

    recipe.family.check_limits(preprocessed.problem.shape, recipe.settings)
    # Novelty is fitted first, so that a model search counts it against its time budget.
    novelty = dataset.fold_cache.get(
        ("novelty", train_rows.tobytes(), recipe.novelty),
        lambda: fit_novelty(
            preprocessed.preprocessor,
            dataset.frame,
            train_rows,
            recipe.novelty,
            get_group_codes(dataset),
        ),
    )

    progress.report(0, "Fitting")
    fit_progress = progress.part(0, fit_end)
    fit, holdouts, source, evaluation = (
        _fit_on_every_row(preprocessed, recipe, fit_progress)
        if dataset.split.folds
        else _fit_on_training_part(preprocessed, calibration_plan, recipe, fit_progress)
    )
    if recipe.family.is_model_search:
        recipe = replace(
            recipe, settings=msgspec.structs.replace(recipe.settings, **fit.resolved_settings)
        )

    progress.report(fit_end, "Scoring")
    cv_scores = (
        cross_validate(
            dataset, recipe, fold_count, preprocessed.problem.shape, progress.part(fit_end, 1)
        )
        if fold_count
        else []
    )
    is_selected = source == "cross_validation" and bool(
        recipe.family.is_model_search or recipe.search.fold_settings
    )
    parameter_count = fit.facts.get("parameters") if recipe.family.is_unpenalized else None
    residual_dof = len(train_rows) - parameter_count if isinstance(parameter_count, int) else None
    predictions, outputs = [], []
    for index, output_fit in enumerate((fit, *fit.extra_fits)):
        output = preprocessed.outputs[index]
        pipeline = dataset.target_kind.build_pipeline(
            output.preprocessor,
            output.target_transform,
            dataset.labels,
            output_fit.predictor,
            recipe.evaluation.level,
            novelty,
        )
        extra_scores = {"cross_validation": cv_scores[index]} if cv_scores else {}
        if recipe.needs_calibration:
            holdout = holdouts[index]
            pipeline = calibrate_pipeline(
                pipeline, output.dataset, train_rows, holdout, source, is_selected, residual_dof
            )
            if isinstance(pipeline, RegressionPipeline):
                pipeline, scores = add_group_effects(pipeline, output.dataset, train_rows, holdout)
                extra_scores |= {"known_groups": scores} if scores else {}
        predictions.append(SplitPredictions(output.dataset, pipeline, evaluation))
        record = build_record(output_fit, output, predictions[-1], recipe, extra_scores)
        outputs.append((pipeline, record))
    return TrainingResult(FittedModel(*merge_outputs(outputs)), predictions[0])


class _FinalFit(NamedTuple):
    fit: Fit[Any]
    holdouts: list[OutOfSample]  # for each target, the rows that calibrate it
    source: CalibrationSource
    evaluation: FoldEvaluation | None = None


def _build_problem(preprocessed: PreprocessedData, recipe: Recipe, progress: Progress) -> Problem:
    dataset, row_count = preprocessed.dataset, len(preprocessed.train_rows)
    return replace(
        preprocessed.problem,
        confidence_level=recipe.evaluation.level,
        progress=progress,
        scored_row_count=len(dataset.y) - max(row_count - MAX_SCORED_TRAINING_ROWS, 0),
    )


def _fit_on_training_part(
    preprocessed: PreprocessedData, plan: CalibrationPlan, recipe: Recipe, progress: Progress
) -> _FinalFit:
    fit_end = 1 / (1 + plan.refit_count)
    problem = replace(
        _build_problem(preprocessed, recipe, progress.part(0, fit_end)),
        needs_out_of_sample=recipe.needs_calibration and not len(plan.calibration_rows),
    )
    fit = recipe.family.fit_within_limits(problem, recipe.settings)
    if not recipe.needs_calibration:
        return _FinalFit(fit, [], "none")
    step_progress = progress.part(fit_end, 1)
    return _FinalFit(fit, *predict_calibration_rows(fit, preprocessed, plan, recipe, step_progress))


def _fit_on_every_row(
    preprocessed: PreprocessedData, recipe: Recipe, progress: Progress
) -> _FinalFit:
    """Predict the folds, then fit on every row with the settings that the first fold resolved."""
    dataset, is_search = preprocessed.dataset, recipe.family.is_model_search
    lineage = warm_start.get_lineage(dataset.parent_model) if dataset.parent_model else ()
    evaluation = FoldEvaluation(dataset, recipe, lineage)
    folds_end = 1 if is_search else 1 - 1 / count_final_fits(dataset, recipe)
    problem = _build_problem(
        preprocessed, recipe, ignore_stop_requests(progress.part(folds_end, 1, "Every row"))
    )
    fit = pilot_fit = evaluation.run_folds(preprocessed, problem, progress.part(0, folds_end))
    if not is_search:
        problem = replace(problem, needs_curves=False)
        fit = recipe.family.fit_within_limits(problem, evaluation.resolved_settings)
        # With resolved settings, only the pilot could tell how training went, such as a divergence.
        first_fit, *extra_fits = (
            replace(
                final,
                curves=pilot.curves,
                notes=pilot.notes if pilot.resolved_settings else final.notes,
            )
            for final, pilot in zip(
                (fit, *fit.extra_fits), (pilot_fit, *pilot_fit.extra_fits), strict=True
            )
        )
        fit = replace(first_fit, extra_fits=extra_fits)
    holdouts = [
        pool_calibration_rows(dataset, evaluation.get_estimates(target))
        for target in dataset.setup.target_options.targets
    ]
    return _FinalFit(fit, holdouts, "cross_validation", evaluation)


def reopen_predictions(dataset: SplitDataset, model: FittedModel) -> SplitPredictions:
    """Return the predictions of the first target of `model`, which was trained on `dataset`."""
    record = model.record
    evaluation = (
        FoldEvaluation(dataset, Recipe.from_options(record.recipe), record.parents)
        if dataset.split.folds
        else None
    )
    return SplitPredictions(dataset.select_target(record.target), model.pipeline, evaluation)


def train_models(
    dataset: SplitDataset, recipes: Sequence[Recipe], progress: Progress
) -> Iterator[TrainingResult | StudioError]:
    """Train each recipe, and return an iterator over the result or StudioError of each."""

    def select_dataset(recipe: Recipe) -> SplitDataset:
        """Return `dataset` with the setup of `recipe`. Only the preprocessing may differ."""
        return dataset if recipe.setup == dataset.setup else replace(dataset, setup=recipe.setup)

    def train_recipe(recipe: Recipe, step_progress: Progress) -> FittedModel | StudioError:
        """Return only the model: a TrainingResult would copy the table back from a worker."""
        try:
            return train_model(select_dataset(recipe), recipe, step_progress).model
        except StudioError as error:
            return error

    def estimate_cost(recipe: Recipe) -> Cost:
        estimate = estimate_training_cost(select_dataset(recipe), recipe)
        return Cost(estimate.memory, estimate.seconds)

    def build_result(model: FittedModel, recipe: Recipe) -> TrainingResult:
        return TrainingResult(model, reopen_predictions(select_dataset(recipe), model))

    results = map_tasks(
        train_recipe, [(recipe.family.name, recipe) for recipe in recipes], estimate_cost, progress
    )
    return (
        result if isinstance(result, StudioError) else build_result(result, recipe)
        for result, recipe in zip(results, recipes, strict=True)
    )
