"""Preprocessing fitted on a subset of a dataset's rows, and the resulting matrices."""

import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.notes import Fix, Note
from regstudio.models.family import LabeledData, Problem
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.predictors.network import NetworkPredictor
from regstudio.prediction.preprocessing.extension import extend_preprocessor
from regstudio.prediction.preprocessing.fitting import fit_preprocessor
from regstudio.prediction.preprocessing.limit_fitting import fit_limits
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.target import TargetTransform
from regstudio.prediction.preprocessing.target_fitting import fit_target_transform
from regstudio.training.dataset import SplitDataset
from regstudio.training.level_effects import fit_level_effects, has_level_effects
from regstudio.training.warm_start import widen_network


@dataclass(frozen=True, eq=False)
class PreprocessedData:
    """A fitted preprocessor and target transform, and the Problem that they produce."""

    dataset: SplitDataset
    preprocessor: Preprocessor
    preprocessing_notes: tuple[Note, ...]
    target_transform: TargetTransform
    problem: Problem
    train_rows: Array  # the rows that the preprocessor and the transform were fitted on
    extra_targets: tuple[PreprocessedData, ...] = ()  # one per additional target

    @property
    def outputs(self) -> tuple[PreprocessedData, ...]:
        return (self, *self.extra_targets)

    def transform_rows(self, rows: Array) -> LabeledData:
        return _build_matrices(
            self.dataset, self.train_rows, self.preprocessor, self.target_transform, rows
        )


def preprocess_dataset(
    dataset: SplitDataset, rows: Array, *transforms: TargetTransform, is_fold: bool = False
) -> PreprocessedData:
    """Fit the preprocessing on `rows` only and build the Problem.

    `transforms`, one per target, are used without refitting.
    """
    setup, start_time = dataset.setup, time.monotonic()
    output_datasets, parents = dataset.output_datasets, _get_parent_pipelines(dataset)
    time_column = setup.splitting.split_column if setup.splitting.split_by == "time" else None
    groups = get_group_codes(dataset)
    groups = None if groups is None else groups[rows]
    cross_fitted_terms: dict[int, Array] = {}
    if dataset.parent_model:
        preprocessor = extend_preprocessor(
            parents[0].preprocessor,
            dataset.get_inputs(rows),
            dataset.preprocessing,
            groups,
            time_column,
        )
        notes = dataset.parent_model.record.preprocessing_notes
        transforms = tuple(parent.target_transform for parent in parents)
    else:
        preprocessor, notes, cross_fitted_terms = dataset.fold_cache.get(
            ("preprocessor", rows.tobytes()), partial(fit_dataset_preprocessor, dataset, rows)
        )
        if not is_fold:  # a fold flags no rows
            preprocessor = dataset.fold_cache.get(
                ("limits", rows.tobytes()),
                partial(fit_limits, preprocessor, dataset.get_inputs(rows), groups, time_column),
            )
    transform, *extra_transforms = transforms or (
        fit_target_transform(output_dataset.y[rows], setup.target_options.transform)
        for output_dataset in output_datasets
    )
    validation_rows = dataset.parts.get("validation")
    parent_networks = [
        widen_network(parent.predictor, parent.preprocessor, preprocessor)
        for parent in parents
        if isinstance(parent.predictor, NetworkPredictor)
    ]

    def make_folds(fold_count: int) -> list[tuple[Array, Array]]:
        pairs = split_into_folds(dataset, rows, fold_count)
        return [
            (rows.searchsorted(train_rows), rows.searchsorted(holdout_rows))
            for train_rows, holdout_rows in pairs
        ]

    x, y = _build_matrices(dataset, rows, preprocessor, transform, rows)
    if cross_fitted_terms:
        x = x.copy()
        x[:, list(cross_fitted_terms)] = np.column_stack(list(cross_fitted_terms.values()))
        x.flags.writeable = False
    problem = Problem(
        x,
        y,
        terms=[term.name for term in preprocessor.terms],
        source_columns=[term.column for term in preprocessor.terms],
        term_zeros=np.array(
            [
                -term.offset / term.scale
                if dataset.feature_kinds.get(term.name) == "number"
                else np.nan
                for term in preprocessor.terms
            ]
        ),
        class_labels=dataset.class_labels,
        validation=None
        if validation_rows is None
        else _build_matrices(dataset, rows, preprocessor, transform, validation_rows),
        seed=setup.seed_options.seed,
        inverse_transform=transform.inverse_transform,
        is_target_transformed=transform.name != "none",
        make_folds=make_folds,
        groups=groups if setup.splitting.group_effects else None,
        start_time=start_time,
        needs_curves=not is_fold,
        sample_weight=dataset.get_sample_weight(rows),
        validation_sample_weight=None
        if validation_rows is None
        else dataset.get_sample_weight(validation_rows),
        parent_predictor=parent_networks[0] if parents else None,
    )
    extra_targets = []
    for index, (output_dataset, output_transform) in enumerate(
        zip(output_datasets[1:], extra_transforms, strict=True), 1
    ):
        validation_data = problem.validation and LabeledData(
            problem.validation.x, output_transform.transform(output_dataset.y[validation_rows])
        )
        output_problem = replace(
            problem,
            y=output_transform.transform(output_dataset.y[rows]),
            validation=validation_data,
            inverse_transform=output_transform.inverse_transform,
            parent_predictor=parent_networks[index] if parents else None,
        )
        extra_targets.append(
            PreprocessedData(
                output_dataset, preprocessor, notes, output_transform, output_problem, rows
            )
        )
    problem = replace(problem, extra_targets=[output.problem for output in extra_targets])
    return PreprocessedData(
        dataset, preprocessor, notes, transform, problem, rows, tuple(extra_targets)
    )


def fit_dataset_preprocessor(
    dataset: SplitDataset, rows: Array
) -> tuple[Preprocessor, tuple[Note, ...], dict[int, Array]]:
    """Return the preprocessor of `rows`, its notes, and the cross-fitted terms by index."""
    frame, options = dataset.get_inputs(rows), dataset.preprocessing
    preprocessor, notes = fit_preprocessor(frame, dataset.feature_kinds, options)
    if not has_level_effects(preprocessor):
        return preprocessor, notes, {}
    preprocessor, cross_fitted_terms = fit_level_effects(
        preprocessor,
        frame,
        dataset.compute_numeric_target(rows),
        dataset.split.assign_clusters(rows),
        options,
    )
    return preprocessor, notes, cross_fitted_terms


def get_group_codes(dataset: SplitDataset) -> Array | None:
    """Return each row's integer group code if the split is by group, else None."""
    groups = dataset.split.groups
    if groups is None or dataset.setup.splitting.split_by != "group":
        return None
    return dataset.fold_cache.get(("group_codes",), lambda: pd.factorize(groups)[0])


def _get_parent_pipelines(dataset: SplitDataset) -> list[RegressionPipeline]:
    outputs = (
        dataset.parent_model.pipeline.split_by_output().values() if dataset.parent_model else ()
    )
    return [output for output in outputs if isinstance(output, RegressionPipeline)]


def preprocess_fold(
    dataset: SplitDataset, train_rows: Array, *transforms: TargetTransform
) -> PreprocessedData:
    """Refit the preprocessing on `train_rows`, for a fit that needs no curves."""
    return preprocess_dataset(dataset, train_rows, *transforms, is_fold=True)


def split_into_folds(
    dataset: SplitDataset, rows: Array, fold_count: int
) -> list[tuple[Array, Array]]:
    """Return (train, holdout) row pairs, omitting folds whose training rows have one class."""
    pairs = dataset.split.make_folds(rows, fold_count, dataset.setup.seed_options.seed)
    if usable_folds := [pair for pair in pairs if not dataset.labels or np.ptp(dataset.y[pair[0]])]:
        return usable_folds
    raise StudioError(
        "With this split, no fold has rows of two levels to learn from.",
        Fix("Split at random", {"split_by": "random", "split_column": None}),
        option="split_by",
    )


def _build_matrices(
    dataset: SplitDataset,
    train_rows: Array,
    preprocessor: Preprocessor,
    transform: TargetTransform,
    rows: Array,
) -> LabeledData:
    """Return read-only `x` and `y` for `rows`. `preprocessor` was fitted on `train_rows`."""
    y = transform.transform(dataset.y[rows]).astype(dataset.y.dtype, copy=False)
    key = ("x", train_rows.tobytes(), rows.tobytes())
    matrices = LabeledData(
        dataset.fold_cache.get(key, lambda: preprocessor.transform(dataset.get_inputs(rows))), y
    )
    for matrix in matrices:
        matrix.flags.writeable = False
    return matrices
