"""Plots of the prediction, the actual values and the residuals against one feature."""

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_count, format_number
from regstudio.base.progress import Progress
from regstudio.base.views import Block, Figure, Series, TextBlock
from regstudio.data.columns import format_date
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.preprocessing.encoder import InputColumn
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.record import Record
from regstudio.review import dependence
from regstudio.review.figures import (
    AxisScale,
    build_point_series,
    compute_input_digits,
    describe_downsampling,
    downsample_indices,
    format_percent,
    round_values,
    to_axis_cells,
)
from regstudio.review.groups import group_rows
from regstudio.review.residuals import plot_residuals
from regstudio.review.scored_rows import PART_NAMES, ScoredRows

_MAX_ERROR_BARS = 200
TYPICAL_PROFILE_CAPTION = "With every other feature at its median or commonest level"
AXIS_SCALES: dict[str, AxisScale] = {"number": "linear", "date": "date", "category": "category"}


def rank_features(record: Record, preprocessor: Preprocessor) -> list[str]:
    """Return the plottable features in descending order of the model's native importance."""
    ranked = record.importance.series[0].x if record.importance else []
    ranks = {name: rank for rank, name in enumerate(ranked)}
    return sorted(
        dependence.list_plottable_features(preprocessor),
        key=lambda name: ranks.get(name, len(ranks)),
    )


def build_feature_blocks(
    model: FittedModel, scored: ScoredRows | None, feature: str, progress: Progress
) -> list[Block]:
    """Return the partial dependence on `feature`, or its typical profile if `scored` is None."""
    input_column = dependence.get_feature_encoder(model.pipeline.preprocessor, feature).input
    if scored is None:
        assert isinstance(model.pipeline, RegressionPipeline)
        curve = dependence.compute_typical_profile(model.pipeline, feature)
        averaging_text = TYPICAL_PROFILE_CAPTION
        band_label = f"{format_percent(model.pipeline.confidence_level)} interval"
        interpretation = "Such a row may be unlike any real one."
    else:
        curve = dependence.compute_partial_dependence(scored, feature, progress=progress)
        averaging_text = describe_averaging(scored, curve)
        band_label = "80% of rows, moved to the same height"
        interpretation = (
            "This is partial dependence. The spread is not an error bar: it is wide where the "
            "effect depends on other features."
        )
    figure = Figure(
        f"How the prediction follows {feature}",
        feature,
        f"Predicted {model.record.target}",
        _build_curve_series(
            input_column, get_curve_positions(curve, input_column), curve, band_label
        ),
        f"{averaging_text}. {interpretation} It shows what the model does, not what causes what.",
        AXIS_SCALES[input_column.kind],
    )
    return [
        _summarize_effect(curve, input_column, averaging_text),
        figure,
        *(_build_scatter_blocks(scored, input_column) if scored else []),
    ]


def describe_averaging(scored: ScoredRows, curve: pd.DataFrame) -> str:
    """Return the caption that says how many rows `curve` averages over."""
    row_count_text = format_count(int(curve["rows"].iloc[0]), f"{PART_NAMES[scored.part]} row")
    return f"Averaged over {row_count_text}, with their other features as they are"


def get_curve_positions(curve: pd.DataFrame, input_column: InputColumn) -> Array:
    """Return the index of `curve` as x values: category labels, numbers or days since 1970."""
    if input_column.kind == "category":
        return curve.index.to_numpy(object)
    return dependence.to_axis_values(curve.index.to_series(), input_column)


def _build_curve_series(
    input_column: InputColumn, x: Array, curve: pd.DataFrame, band_label: str
) -> tuple[Series, ...]:
    """Return `curve` as a line with a band, or as error bars for categories or a single value."""
    x_cells = to_axis_cells(x, AXIS_SCALES[input_column.kind])
    y, lower, upper = (round_values(curve[name]) for name in ("prediction", "lower", "upper"))
    if input_column.kind == "category" or len(x) == 1:
        return (Series(f"Prediction; bars: {band_label}", "points", x_cells, y, lower, upper),)
    line = Series("Prediction", "line", x_cells, y)
    return (
        (line,)
        if None in lower
        else (Series(band_label, "band", x_cells, lower, upper=upper), line)
    )


def _summarize_effect(
    curve: pd.DataFrame, input_column: InputColumn, averaging_text: str
) -> TextBlock:
    """Describe the minimum and maximum prediction along `curve`."""
    x, y = get_curve_positions(curve, input_column), curve["prediction"].to_numpy()
    if np.ptp(y) <= 1e-12 * abs(y).max():
        return TextBlock(
            f"{averaging_text}, the prediction does not change with “{input_column.name}”."
        )
    lowest, highest = (
        f"{format_number(y[i])} at {format_feature_value(x[i], input_column)}"
        for i in (y.argmin(), y.argmax())
    )
    return TextBlock(
        f"{averaging_text}, “{input_column.name}” moves the prediction from {lowest} to {highest}."
    )


def format_feature_value(value: float | str, input_column: InputColumn) -> str:
    """Format `value` as a quoted category, a date or a number."""
    if isinstance(value, str):
        return f"“{value}”"
    return (
        format_date(value)
        if input_column.kind == "date"
        else format_number(value, compute_input_digits(input_column) - 2)
    )


def _build_scatter_blocks(scored: ScoredRows, input_column: InputColumn) -> list[Block]:
    """Return scatter plots against `input_column`, and the count of rows where it is missing."""
    scale = AXIS_SCALES[input_column.kind]
    if groups := group_rows(scored, input_column.name) if input_column.kind == "category" else None:
        x = np.array(groups.labels, dtype=object)[groups.codes]
    else:
        x = dependence.to_axis_values(scored.get_column(input_column.name), input_column)
    is_present = ~pd.isna(x)
    blocks: list[Block] = []
    if is_present.any():
        subset = scored.select_rows(is_present)
        blocks += [_plot_actual_and_predicted(subset, input_column, x[is_present])]
        blocks += [plot_residuals(subset, input_column.name, x[is_present], scale)]
    if missing_count := int((~is_present).sum()):
        blocks.append(
            TextBlock(
                f"Not drawn: {format_count(missing_count, 'row')} without a value for "
                f"“{input_column.name}”."
            )
        )
    return blocks


def _plot_actual_and_predicted(scored: ScoredRows, input_column: InputColumn, x: Array) -> Figure:
    """Plot actual and predicted values against `x`; as a curve if the model has one feature."""
    scale, indices = (
        AXIS_SCALES[input_column.kind],
        downsample_indices(x, scored.actual, scored.residuals),
    )
    interval_label = f"{format_percent(scored.confidence_level)} interval"
    predicted: tuple[Series, ...] = (
        build_point_series("Predicted", scored, x, scored.prediction, indices, scale),
    )
    caption = "Each row is drawn twice: as it is, and as predicted. The two should look alike."
    if len(scored.outcomes.pipeline.preprocessor.inputs) == 1:
        values, first_indices = np.unique(x[indices], return_index=True)
        subset = scored.select_rows(indices[first_indices])
        columns = {"prediction": subset.prediction, "lower": subset.lower, "upper": subset.upper}
        predicted = _build_curve_series(input_column, values, pd.DataFrame(columns), interval_label)
        caption = (
            f"The prediction should run through the points, and its {interval_label} hold most."
        )
    elif scored.has_bounds and len(indices) <= _MAX_ERROR_BARS:
        error_bars = {
            "lower": round_values(scored.lower[indices]),
            "upper": round_values(scored.upper[indices]),
        }
        predicted = (replace(predicted[0], **error_bars),)
        caption += f" A bar is a prediction's {interval_label}."
    return Figure(
        f"Actual and predicted against {input_column.name}",
        input_column.name,
        scored.record.target,
        (*predicted, build_point_series("Actual", scored, x, scored.actual, indices, scale)),
        caption + describe_downsampling(len(indices), len(scored)),
        scale,
    )
