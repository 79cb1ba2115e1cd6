"""Fitting of blend members: on folds to measure out-of-sample error, or on all rows."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from regstudio.base.arrays import Array, FittedStruct, make_strided_slice
from regstudio.base.errors import StudioError
from regstudio.base.memory import Cost
from regstudio.base.parallel.tasks import map_tasks
from regstudio.base.progress import Progress
from regstudio.base.settings import Settings, parse_settings
from regstudio.models.auto.distillation import MAX_FITTED_ROWS, distill_regressor
from regstudio.models.auto.input_transforms import fit_asinh_transform
from regstudio.models.auto.settings import BlendMember
from regstudio.models.family import SEARCH_FOLD_COUNT, Family, LabeledData, Problem, ProblemShape
from regstudio.models.solvers.random_intercepts import estimate_random_intercepts
from regstudio.prediction.predictors.blend import AsinhTransform, Blend, BlendComponent
from regstudio.prediction.predictors.kernels import KernelPredictor
from regstudio.prediction.preprocessing.target_fitting import fit_target_transform

# Holdout rows that suffice for selection and calibration; further folds are skipped.
SUFFICIENT_HOLDOUT_ROWS = 1_200
# More rows would not change the selection, and would cost time and memory in every trial.
MAX_VALIDATION_ROWS, MAX_HOLDOUT_ROWS = 10_000, 2_500
# With a transform, a member may exceed the training targets by these multiples of their range. A
# model that fits like a physical law, to within LAW_TOLERANCE, is trusted further.
EXTRAPOLATION_MARGIN, LAW_EXTRAPOLATION_MARGIN = 0.25, 10.0
LAW_TOLERANCE = 0.07  # the residuals' standard deviation over the transformed target's
# The module that each family imports on its first fit. Imports cannot be interrupted, and
# scikit-learn's is slow.
LIBRARY_BY_FAMILY = {
    "ridge": "scipy.linalg",
    "boosting": "scipy.sparse",
    "gp": "scipy.optimize",
    "forest": "sklearn.tree",
    "svm": "sklearn.svm",
}

FamiliesById = Mapping[str, Family[Any, Any]]


class EvaluationFold(NamedTuple):
    """The row indices that one fold trains on and predicts."""

    train_rows: Array
    holdout_rows: Array  # indices of the training rows that this fold predicts
    validation_rows: Array  # indices of the validation rows that this fold predicts

    @property
    def predicted_count(self) -> int:
        return len(self.holdout_rows) + len(self.validation_rows)


class CandidateTrial(NamedTuple):
    """The out-of-sample predictions and timings of one candidate."""

    predictions: Array  # for the rows of CandidateEvaluator.evaluation_data
    fitted_member: BlendComponent | None  # set only if the trial was fitted on all training rows
    fit_seconds: float  # summed over the folds, even if they ran in parallel
    predict_seconds: float

    @property
    def byte_count(self) -> int:
        return self.predictions.nbytes + _count_bytes(self.fitted_member)


@dataclass(frozen=True, eq=False)
class CandidateEvaluator:
    """The folds and evaluation data that all candidates of a search share."""

    problem: Problem
    families: FamiliesById

    @cached_property
    def folds(self) -> list[EvaluationFold]:
        """The cross-validation folds, or a single fold if the validation set suffices."""
        problem = self.problem
        rows = np.arange(len(problem.y))
        validation_rows = self._validation_rows
        if problem.folds:
            pairs = [*problem.folds["validation"], *self._separate_test_folds]
            if pairs[0][0] is pairs[-1][0]:  # one fit predicts both parts
                pairs = [(pairs[0][0], np.concatenate([holdout for _, holdout in pairs]))]
            return [EvaluationFold(train, holdout, rows[:0]) for train, holdout in pairs]
        if len(validation_rows) >= SUFFICIENT_HOLDOUT_ROWS and not problem.needs_out_of_sample:
            return [EvaluationFold(rows, rows[:0], validation_rows)]
        # Use the last folds: in a time-based split, they have the most training rows.
        splits = problem.make_folds(SEARCH_FOLD_COUNT)[
            -max(2, -(-SUFFICIENT_HOLDOUT_ROWS * SEARCH_FOLD_COUNT // len(rows))) :
        ]
        return [
            EvaluationFold(
                train,
                self._sample_rows(holdout, MAX_HOLDOUT_ROWS),
                validation_rows[index :: len(splits)],
            )
            for index, (train, holdout) in enumerate(splits)
        ]

    @cached_property
    def _separate_test_folds(self) -> Sequence[tuple[Array, Array]]:
        """The test folds, if their rows are not those of the validation folds."""
        if not (folds := self.problem.folds):
            return []
        validation_rows = np.concatenate([holdout for _, holdout in folds["validation"]])
        return [] if np.isin(folds["test"][0][1], validation_rows).any() else folds["test"]

    @cached_property
    def fold_indices(self) -> Array:
        """The fold of each element of a trial's predictions."""
        counts = np.array([fold.predicted_count for fold in self.folds])
        return np.repeat(
            np.arange(len(counts)), counts * len(self.evaluation_data.y) // sum(counts)
        )

    @cached_property
    def selection(self) -> slice:
        """The elements of a trial's predictions on which the search may choose: no test row."""
        test_count = sum(len(holdout) for _, holdout in self._separate_test_folds)
        values_per_row = len(self.evaluation_data.y) // len(self.evaluation_data.x)
        return slice(len(self.evaluation_data.y) - test_count * values_per_row)

    @property
    def needs_fold_plans(self) -> bool:
        """Whether the rows that choose the blend must also measure it."""
        return len(self.folds) > 1 and not self._separate_test_folds

    @property
    def needs_refit(self) -> bool:
        """Whether a member must be fitted again after its trial."""
        return len(self.folds[0].holdout_rows) > 0

    @cached_property
    def evaluation_data(self) -> LabeledData:
        """The out-of-sample rows, with `y` in the same form as the members' predictions."""
        return self.collect_evaluation_data()

    @cached_property
    def training_indices(self) -> Array:
        """The training row index of each evaluation row; −1 for a validation row."""
        indices = [
            np.append(f.holdout_rows, np.full(len(f.validation_rows), -1)) for f in self.folds
        ]
        return np.concatenate(indices)

    def collect_evaluation_data(self) -> LabeledData:
        """Concatenate the holdout rows and then the validation rows of each fold in turn."""
        return LabeledData(
            *map(np.concatenate, zip(*map(self._select_holdout_data, self.folds), strict=True))
        )

    @cached_property
    def asinh_transform(self) -> AsinhTransform | None:
        return fit_asinh_transform(self.problem.x, self.problem.term_zeros)

    def run_trial(self, member: BlendMember, progress: Progress) -> CandidateTrial:
        """Fit and predict `member` on every fold, independently of other members' trials."""
        _load_library(member)  # for the final fit, which always runs in this process

        def run_fold(fold: EvaluationFold, fold_progress: Progress) -> CandidateTrial:
            _load_library(member)  # a worker must import it too, before timing starts
            start = time.monotonic()
            component = self.fit_member(member, fold_progress, fold.train_rows)
            fit_end = time.monotonic()
            predictions = component.predict(self._select_holdout_data(fold).x)
            reusable = None if self.needs_refit else component
            return CandidateTrial(
                predictions, reusable, fit_end - start, time.monotonic() - fit_end
            )

        def estimate_fold_cost(fold: EvaluationFold) -> Cost:
            return self.estimate_cost(member, len(fold.train_rows))

        trials = map_tasks(
            run_fold, [("", fold) for fold in self.folds], estimate_fold_cost, progress
        )
        predictions, components, fit_times, predict_times = zip(*trials, strict=True)
        return CandidateTrial(
            np.concatenate(predictions), components[0], sum(fit_times), sum(predict_times)
        )

    def fit_member(
        self, member: BlendMember, progress: Progress, rows: Array | None = None
    ) -> BlendComponent:
        """Fit `member` on the training rows `rows`, or on all training rows if None."""
        progress.report(0, "fitting")
        problem, (family, settings) = self.problem, resolve_member(member, self.families)
        x, y = problem.x, problem.y
        rows = self._sample_rows(np.arange(len(y)) if rows is None else rows, member.rows)
        if len(rows) < len(y):
            x, y = x[rows], y[rows]
        asinh_transform = self.asinh_transform if member.warped else None
        transform = fit_target_transform(problem.y, member.transform)

        def transform_data(x: Array, y: Array) -> LabeledData:
            return LabeledData(
                asinh_transform.transform(x) if asinh_transform else x, transform.transform(y)
            )

        data = transform_data(x, y)
        if problem.groups is not None:
            offsets = estimate_random_intercepts(*data, problem.groups[rows])
            data = data._replace(y=data.y - offsets)
        member_problem = Problem(
            *data,
            terms=problem.terms,
            validation=problem.validation
            and transform_data(*(array[self._validation_rows] for array in problem.validation)),
            seed=problem.seed,
            progress=progress,
            needs_spread=False,
            needs_curves=False,
        )
        fit = family.fit_within_limits(member_problem, settings)
        assert not isinstance(fit.predictor, Blend)
        max_prediction = None
        if member.transform != "none":
            sample = make_strided_slice(len(y), 200)
            residuals = data.y[sample] - fit.predictor.predict(data.x[sample])
            is_law = residuals.std() < LAW_TOLERANCE * data.y.std()
            margin = LAW_EXTRAPOLATION_MARGIN if is_law else EXTRAPOLATION_MARGIN
            max_prediction = float(y.max() + margin * np.ptp(y))
        return BlendComponent(fit.predictor, transform, asinh_transform, max_prediction)

    def distill_component(self, component: BlendComponent) -> BlendComponent:
        """Return `component`, which was fitted on all rows, with any kernel model distilled."""
        if not isinstance(component.predictor, KernelPredictor):
            return component
        x, transform = self.problem.x, component.input_transform
        x = x[make_strided_slice(len(x), MAX_FITTED_ROWS)]
        predictor = distill_regressor(
            component.predictor, transform.transform(x) if transform else x
        )
        return structs.replace(component, predictor=predictor)

    def estimate_cost(self, member: BlendMember, row_count: int) -> Cost:
        return estimate_member_cost(
            member, replace(self.problem.shape, row_count=row_count), self.families
        )

    @cached_property
    def _validation_rows(self) -> Array:
        validation = self.problem.validation
        return self._sample_rows(
            np.arange(len(validation.y) if validation else 0), MAX_VALIDATION_ROWS
        )

    def _sample_rows(self, rows: Array, max_rows: int | None) -> Array:
        """Return `rows`, or a sorted random sample of them if there are more than `max_rows`."""
        if max_rows is None or len(rows) <= max_rows:
            return rows
        return np.sort(self.problem.create_rng().choice(rows, max_rows, replace=False))

    def _select_holdout_data(self, fold: EvaluationFold) -> LabeledData:
        """Return the holdout rows of `fold`, followed by its validation rows."""
        x, y, validation = self.problem.x, self.problem.y, self.problem.validation
        if not validation:
            return LabeledData(x[fold.holdout_rows], y[fold.holdout_rows])
        return LabeledData(
            np.vstack([x[fold.holdout_rows], validation.x[fold.validation_rows]]),
            np.append(y[fold.holdout_rows], validation.y[fold.validation_rows]),
        )


def _load_library(member: BlendMember) -> None:
    if member.model in LIBRARY_BY_FAMILY:
        import_module(LIBRARY_BY_FAMILY[member.model])


def _count_bytes(value: object) -> int:
    """Return the total size of the arrays in `value`, recursing into fitted structs."""
    if isinstance(value, FittedStruct):
        return sum(map(_count_bytes, structs.astuple(value)))
    return value.nbytes if isinstance(value, np.ndarray) else 0


def estimate_overhead_bytes(shape: ProblemShape) -> float:
    """Estimate the bytes needed in addition to `x` and the member's fit.

    They cover one fold of `x`, its asinh transform, and the evaluation rows' scale features.
    """
    evaluation_row_count = min(shape.row_count, MAX_VALIDATION_ROWS + 2 * MAX_HOLDOUT_ROWS)
    return 8.0 * shape.column_count * (2 * shape.row_count + 7 * evaluation_row_count)


def estimate_member_cost(member: BlendMember, shape: ProblemShape, families: FamiliesById) -> Cost:
    """Return the cost of one fit of `member`. Raise StudioError if it exceeds a limit."""
    family, settings = resolve_member(member, families)
    row_count = min(shape.row_count, member.rows or shape.row_count)
    return family.check_limits(replace(shape, row_count=row_count), settings)


def resolve_member(
    member: BlendMember, families: FamiliesById
) -> tuple[Family[Any, Any], Settings]:
    """Return the family and parsed settings of `member`. Raise StudioError if either is invalid."""
    if member.model not in families:
        message = f"A plan's members can be {', '.join(families)}, but not “{member.model}”."
        raise StudioError(message, option="plan")
    family = families[member.model]
    return family, parse_settings(family.settings, member.settings)
