"""The model family interface: `Family`, its input `Problem` and its result `Fit`."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.memory import Cost, require_memory
from regstudio.base.notes import Note
from regstudio.base.progress import NULL_PROGRESS, Progress
from regstudio.base.settings import Settings
from regstudio.base.views import Cell, Figure, TableView
from regstudio.prediction.conformal import IntervalMethod
from regstudio.prediction.predictors.base import Estimate
from regstudio.prediction.predictors.unions import AnyPredictor


class LabeledData(NamedTuple):
    x: Array  # (row_count, encoded column count), float64, finite, never modified
    y: Array  # (row_count,), on the transformed scale; int32 class indices if categorical


# Maps a maximum fold count to (training, validation) row indices. Respects groups and time order.
FoldSplitter = Callable[[int], list[tuple[Array, Array]]]
SEARCH_FOLD_COUNT = 5  # the number that a model search requests


def _raise_missing_split(_: int) -> list[tuple[Array, Array]]:
    raise NotImplementedError("Problem.make_folds is not set: the rows did not come from a split.")


@dataclass(frozen=True)
class Problem:
    """The training data and the context of one fit."""

    x: Array
    y: Array
    terms: Sequence[str]  # the name of each column of x
    validation: LabeledData | None = None  # for curves and early stopping; never fitted
    seed: int = 1
    confidence_level: float = 0.95
    progress: Progress = NULL_PROGRESS
    inverse_transform: Callable[[Array], Array] = np.asarray  # from y's scale to original units
    # A search needs only point predictions; a fold also needs spreads; a final fit also curves.
    needs_spread: bool = True
    needs_curves: bool = True
    class_labels: Sequence[str] = ()  # the label of each class index in y; empty for regression
    source_columns: Sequence[str] = ()  # the table column of each term; if empty, same as `terms`
    term_zeros: Array | None = None  # each column of x at a raw 0; NaN unless a plain number
    # The next four fields require `Family.supports_multi_output`.
    extra_targets: Sequence[Problem] = ()  # the same rows with other targets, fitted jointly
    sample_weight: Array | None = None  # one per row: positive, with a mean of 1
    validation_sample_weight: Array | None = None
    parent_predictor: AnyPredictor | None = None  # the predictor to warm-start from
    # The remaining fields are for families with `is_model_search`.
    needs_out_of_sample: bool = False  # True if there are no separate calibration rows
    is_target_transformed: bool = False  # the user chose a transform of the target
    make_folds: FoldSplitter = _raise_missing_split
    # If set, the folds of the "validation" and "test" parts, which replace `make_folds`.
    folds: Mapping[str, Sequence[tuple[Array, Array]]] = field(default_factory=dict)
    groups: Array | None = None  # each row's group code, if groups have offsets of their own
    start_time: float = field(default_factory=lambda: time.monotonic())  # start of the request
    scored_row_count: int = 0  # rows that the fitted model predicts before the request ends

    @cached_property
    def target_scale(self) -> float:
        """The standard deviation of `y` (1 if constant), for unit-free defaults and solvers."""
        return float(self.y.std()) or 1.0

    @property
    def shape(self) -> ProblemShape:
        return ProblemShape(len(self.x), self.x.shape[1], len(self.class_labels))

    def create_rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def compute_rmse(self, predicted: Array, y: Array) -> Array:
        """Return the RMSE along the last axis, in the target's original units."""
        return np.sqrt(
            np.mean((self.inverse_transform(predicted) - self.inverse_transform(y)) ** 2, axis=-1)
        )


NO_INTERVAL = IntervalMethod("no interval", "It assumes nothing.")  # for categorical targets


class FeatureImportance(NamedTuple):
    measure: str
    values: Array  # one per column of x; the values of one source column are summed later


@dataclass(frozen=True)
class Fit[FormT = AnyPredictor]:
    """A fitted predictor with its diagnostics. `FormT` is the predictor's type."""

    predictor: FormT
    interval: IntervalMethod = NO_INTERVAL
    notes: Sequence[Note] = ()
    facts: Mapping[str, Cell] = field(default_factory=dict)  # by id: see review.fact_labels
    curves: Sequence[Figure] = ()
    importance: FeatureImportance | None = None
    # Settings that reproduce this fit's hyperparameters on other rows without another search.
    resolved_settings: Mapping[str, Any] = field(default_factory=dict)
    # Returns each training row's out-of-sample estimate, where that needs no refit.
    predict_out_of_sample: Callable[[], Estimate] | None = None
    tables: Sequence[TableView] = ()
    name_suffix: str = ""  # appended to the model's name to distinguish this fit
    extra_fits: Sequence[Fit] = ()  # one per item of Problem.extra_targets

    def list_predictors(self) -> list[Any]:
        """Return the predictor of each target."""
        return [self.predictor, *(fit.predictor for fit in self.extra_fits)]


@dataclass(frozen=True)
class ProblemShape:
    row_count: int
    column_count: int
    class_count: int = 0  # of the target; 0 for a number

    def __iter__(self) -> Iterator[int]:
        """Yield `row_count` and `column_count`, so that this unpacks like `x.shape`."""
        return iter((self.row_count, self.column_count))


@dataclass(frozen=True)
class Family[SettingsT: Settings, FormT = AnyPredictor]:
    """A model family: its settings type, fit function, cost estimate and capabilities."""

    id: str
    name: str
    summary: str  # what it is and when to use it
    settings: type[SettingsT]
    fit: Callable[[Problem, SettingsT], Fit[FormT]]
    # Raises StudioError if a limit of the family is exceeded.
    estimate_cost: Callable[[ProblemShape, SettingsT], Cost]
    # True if, with these settings, Fit.predict_out_of_sample is set and cheap at any row count.
    supports_loo: Callable[[SettingsT], bool] = lambda _: False
    # True if it selects among models using Problem.make_folds. Fit.predict_out_of_sample then
    # uses those folds, and Fit.resolved_settings reproduces the same model without a search.
    is_model_search: bool = False
    # True if it supports multiple targets (Problem.extra_targets). Despite its name, the flag also
    # covers sample weights (Problem.sample_weight) and warm starts (Problem.parent_predictor).
    supports_multi_output: bool = False
    is_unpenalized: bool = False  # True if each of the fact "parameters" uses a degree of freedom
    requires_non_negative: bool = False  # True if it rejects negative values in x
    # By setting name: the other settings that every candidate gets if that setting is tuned.
    tuning_overrides: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, hash=False)

    def check_limits(self, shape: ProblemShape, settings: SettingsT) -> Cost:
        """Return the estimated cost. Raise StudioError if it exceeds a family or memory limit."""
        cost = self.estimate_cost(shape, settings)
        matrix_bytes = 8 * shape.row_count * shape.column_count
        require_memory(matrix_bytes + cost.memory_bytes, f"This fit ({self.name})", cost.advice)
        return cost

    def fit_within_limits(self, problem: Problem, settings: SettingsT) -> Fit[FormT]:
        """Check the limits, then fit.

        Every caller must use this instead of `fit`, so that the limits also apply in searches,
        folds and blends.
        """
        self.check_limits(problem.shape, settings)
        return self.fit(problem, settings)
