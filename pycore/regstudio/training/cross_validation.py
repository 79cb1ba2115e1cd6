"""K-fold scores on the training rows, with all preprocessing refitted in each fold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.parallel.tasks import map_tasks
from regstudio.base.progress import Progress
from regstudio.models.family import ProblemShape
from regstudio.models.solvers.folds import fit_fold
from regstudio.prediction.metrics import Scores
from regstudio.training.dataset import SplitDataset
from regstudio.training.preprocessed_data import preprocess_fold, split_into_folds
from regstudio.training.recipe import Recipe


def cross_validate(
    dataset: SplitDataset, recipe: Recipe, fold_count: int, shape: ProblemShape, progress: Progress
) -> list[Scores]:
    """Return the cross-validation scores of each target. `shape` is that of the final fit."""

    def predict_fold(pair: tuple[Array, Array], fold_progress: Progress) -> list[Any]:
        train_rows, holdout_rows = pair
        fold_progress.report(0, "fitting")
        fold = preprocess_fold(dataset, train_rows)
        problem = replace(fold.problem, progress=fold_progress, needs_spread=False)
        x = fold.transform_rows(holdout_rows).x
        predictors = fit_fold(recipe.family, problem, recipe.settings).list_predictors()
        pairs = zip(predictors, fold.outputs, strict=True)
        return [
            dataset.target_kind.predict_for_scoring(predictor, x, output.problem.inverse_transform)
            for predictor, output in pairs
        ]

    pairs = split_into_folds(dataset, dataset.parts["train"], fold_count)
    tasks = [(f"Fold {number} of {len(pairs)}", pair) for number, pair in enumerate(pairs, 1)]
    estimate_cost = recipe.family.estimate_cost
    predictions = map_tasks(
        predict_fold, tasks, lambda _: estimate_cost(shape, recipe.settings), progress
    )
    holdout_sets = [holdout_rows for _, holdout_rows in pairs]
    by_target = zip(dataset.output_datasets, zip(*predictions, strict=True), strict=True)
    return [
        _pool_fold_scores(output_dataset, holdout_sets, batches)
        for output_dataset, batches in by_target
    ]


def _pool_fold_scores(
    dataset: SplitDataset, holdout_sets: list[Array], predictions: Sequence[Any]
) -> Scores:
    """Score the pooled predictions and add the standard deviation of the per-fold losses."""
    kind = dataset.target_kind
    pairs = zip(holdout_sets, predictions, strict=True)
    losses = [
        dataset.score_predictions(holdout_rows, [batch])[kind.primary_loss]
        for holdout_rows, batch in pairs
    ]
    loss_std = float(np.array(losses, dtype=float).std())
    scores = dataset.score_predictions(np.concatenate(holdout_sets), predictions)
    return scores | {"folds": len(holdout_sets), f"{kind.primary_loss}_between_folds": loss_std}
