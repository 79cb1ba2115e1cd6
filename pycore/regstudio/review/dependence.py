"""Partial dependence: the average prediction as one feature is set to each of its values."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.base.progress import NULL_PROGRESS, Progress
from regstudio.data.columns import to_days, to_numbers
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.preprocessing.categories import CategoryEncoder
from regstudio.prediction.preprocessing.dates import DateEncoder
from regstudio.prediction.preprocessing.encoder import Encoder, InputColumn
from regstudio.prediction.preprocessing.numbers import NumberEncoder
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.review import perturbation_budget
from regstudio.review.groups import MAX_GROUPS
from regstudio.review.scored_rows import ScoredRows

_GRID_SIZES = {"number": 40, "date": 120}
_MAX_ROWS = 300
_MIN_STEPS_PER_CYCLE = 6  # with fewer grid points per period, a Fourier term is aliased
_DTYPES = {"number": "float64", "date": "datetime64[us]"}


def list_plottable_features(preprocessor: Preprocessor) -> list[str]:
    """Return the names of the non-text features that had at least one training value."""
    return [c.name for c in preprocessor.inputs if c.kind != "text" and c.typical is not None]


def get_feature_encoder(preprocessor: Preprocessor, feature: str) -> Encoder:
    """Return the encoder of `feature`. Raise StudioError if it is not plottable."""
    if feature not in (choices := list_plottable_features(preprocessor)):
        hint = (
            f"Choose from {format_quoted_list(choices, 30)}." if choices else "This model has none."
        )
        message = f"“{feature}” is not a number, category or date that the model uses. {hint}"
        raise StudioError(message, option="feature")
    return next(encoder for encoder in preprocessor.encoders if encoder.input.name == feature)


def compute_partial_dependence(
    scored: ScoredRows,
    feature: str,
    seconds: float = perturbation_budget.TIME_BUDGET_SECONDS,
    progress: Progress = NULL_PROGRESS,
) -> pd.DataFrame:
    """Return the mean prediction, indexed by the value of `feature`.

    `lower` and `upper` are the 10th and 90th percentiles of the per-row curves, each shifted to the
    same mean. They diverge where `feature` interacts with other features.
    """
    values, predictions = predict_over_grid(scored, feature, seconds, progress)
    curves = np.array(list(predictions))
    lower, upper = np.quantile(curves - curves.mean(axis=0) + curves.mean(), [0.1, 0.9], axis=1)
    columns = {"prediction": curves.mean(axis=1), "lower": lower, "upper": upper}
    return pd.DataFrame(columns, pd.Index(values, name=feature)).assign(rows=curves.shape[1])


def predict_over_grid(
    scored: ScoredRows, feature: str, seconds: float, progress: Progress
) -> tuple[pd.Series, Iterator[Array]]:
    """Return a grid of `feature` values and, per value, predictions for a sample of rows."""
    pipeline, dataset = scored.outcomes.pipeline, scored.outcomes.dataset
    encoder = get_feature_encoder(pipeline.preprocessor, feature)
    values = _build_value_grid(
        encoder, dataset.frame[feature].take(scored.outcomes.get_rows("train"))
    )
    terms = perturbation_budget.group_terms_by_column(pipeline.preprocessor)[feature]
    encoded = np.zeros((len(values), len(terms)))
    encoder.encode_column(values, encoded)
    is_resolvable = _find_resolvable_terms(encoder, values)
    perturbations = [
        perturbation_budget.Perturbation(terms[is_resolvable], row[is_resolvable])
        for row in encoded
    ]
    x = perturbation_budget.sample_within_budget(scored, len(perturbations), _MAX_ROWS, seconds).x
    return values, perturbation_budget.predict_perturbed(pipeline, x, perturbations, progress)


def compute_typical_profile(pipeline: RegressionPipeline, feature: str) -> pd.DataFrame:
    """Return the prediction and interval for the rows of `build_typical_rows`."""
    frame = build_typical_rows(pipeline.preprocessor, feature)
    return pd.DataFrame(
        pipeline.compute_intervals(pipeline.compute_estimate(frame)), pd.Index(frame[feature])
    )


def build_typical_rows(preprocessor: Preprocessor, feature: str) -> pd.DataFrame:
    """Return rows that vary `feature`, with the other features at their median or mode."""
    values = _build_value_grid(get_feature_encoder(preprocessor, feature))
    frame = pd.DataFrame(
        {c.name: _to_typed_series([c.typical] * len(values), c) for c in preprocessor.inputs}
    )
    frame[feature] = values
    return frame


def to_axis_values(column: pd.Series, input_column: InputColumn) -> Array:
    return to_days(column) if input_column.kind == "date" else to_numbers(column)


def _build_value_grid(encoder: Encoder, training_column: pd.Series | None = None) -> pd.Series:
    """Return the most frequent categories, or a grid over the training range.

    If `training_column` is passed, a numeric grid is denser where its values are.
    """
    input_column = encoder.input
    if isinstance(encoder, CategoryEncoder):
        slots = zip(input_column.categories, encoder.category_slots, strict=True)
        fractions = {
            name: encoder.slot_fractions[slot]
            for name, slot in slots
            if slot != encoder.unknown_slot
        }
        frequent = sorted(fractions, key=lambda name: -fractions[name])[:MAX_GROUPS]
        return _to_typed_series(
            [name for name in input_column.categories if name in frequent], input_column
        )
    step_count = _GRID_SIZES[input_column.kind]
    low, high = input_column.low or 0, input_column.high or 0
    is_log = isinstance(encoder, NumberEncoder) and encoder.log_floor and low > 0
    values = np.geomspace(low, high, step_count) if is_log else np.linspace(low, high, step_count)
    if training_column is not None and input_column.kind == "number":
        present = to_numbers(training_column.dropna())
        if 0 < len(distinct := np.unique(present)) <= step_count:
            values = distinct
        elif len(present):
            values = np.append(
                values[::3], np.quantile(present, np.linspace(0, 1, step_count * 2 // 3))
            )
    values = np.unique(values.round() if input_column.is_integer else values)
    if input_column.kind == "date":
        values = (values * 86_400).round().astype(np.int64).astype("datetime64[s]")
    return _to_typed_series(values, input_column)


def _find_resolvable_terms(encoder: Encoder, values: pd.Series) -> Array:
    """Return a mask of the terms that the grid `values` samples without aliasing.

    Date terms with a shorter period are not perturbed, so each row keeps its phase.
    """
    if not isinstance(encoder, DateEncoder):
        return np.ones(len(encoder.list_terms()), dtype=bool)
    step = np.ptp(to_days(values)) / max(1, len(values) - 1)
    periods = [
        np.inf,
        *(term.period for term in encoder.fourier_terms),
        *[7] * len(encoder.weekdays),
    ]
    return np.array(periods) >= _MIN_STEPS_PER_CYCLE * step


def _to_typed_series(
    values: Array | list[str] | list[float | str | None], input_column: InputColumn
) -> pd.Series:
    return pd.Series(values, dtype=_DTYPES.get(input_column.kind, "str"))
