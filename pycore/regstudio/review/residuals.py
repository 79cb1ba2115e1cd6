"""Plots of actual values, predictions, and the residuals between them."""

from statistics import NormalDist

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_number
from regstudio.base.views import Figure, Series, TextBlock
from regstudio.review.figures import (
    AxisScale,
    build_point_series,
    build_reference_line,
    compute_binned_means,
    compute_extent,
    describe_downsampling,
    downsample_indices,
    format_percent,
    round_values,
    split_points_by_coverage,
    to_axis_cells,
)
from regstudio.review.scored_rows import ScoredRows

_RESIDUAL_LABEL = "Residual (actual − predicted)"


def plot_actual_vs_predicted(scored: ScoredRows) -> Figure:
    """Plot actual against predicted values, with the mean interval and the identity line."""
    actual, prediction, target = scored.actual, scored.prediction, scored.record.target
    indices, extent = (
        downsample_indices(prediction, actual, scored.residuals),
        compute_extent(actual, prediction),
    )
    series = (
        *_build_mean_interval_band(scored, prediction, scored.lower, scored.upper),
        *split_points_by_coverage(scored, prediction, actual, indices),
        build_reference_line("Exact", extent, extent),
    )
    caption = (
        "Each point is a row. The nearer it lies to the dashed line, the better it is predicted."
    )
    caption += describe_downsampling(len(indices), len(scored))
    return Figure(
        "Actual against predicted", f"Predicted {target}", f"Actual {target}", series, caption
    )


def plot_residuals(scored: ScoredRows, name: str, x: Array, scale: AxisScale = "linear") -> Figure:
    """Plot the residuals against `x`, which must have no missing values."""
    residual, indices = scored.residuals, downsample_indices(x, scored.residuals)
    series = split_points_by_coverage(scored, x, residual, indices, scale)
    if scale == "category":
        categories = np.array(list(dict.fromkeys(x.tolist())), dtype=object)
        means = round_values([residual[x == category].mean() for category in categories])
        series += [Series("Average", "points", categories.tolist(), means)]
        series += [build_reference_line("No error", categories, 0, scale)]
        caption = "Each group should centre on zero, with much the same spread as the others."
    else:
        lower_offset, upper_offset = (
            scored.lower - scored.prediction,
            scored.upper - scored.prediction,
        )
        bin_centers, bin_means = compute_binned_means(x, residual)
        series = [*_build_mean_interval_band(scored, x, lower_offset, upper_offset, scale), *series]
        if len(bin_centers) > 2:
            series += [
                Series(
                    "Local average",
                    "line",
                    to_axis_cells(bin_centers, scale),
                    round_values(bin_means),
                )
            ]
        series += [build_reference_line("No error", compute_extent(x), 0, scale)]
        caption = (
            "Points should scatter evenly about zero. A bend in their average is a pattern that "
            "the model misses; a funnel means that errors differ in size."
        )
    caption += describe_downsampling(len(indices), len(scored))
    return Figure(f"Residuals against {name}", name, _RESIDUAL_LABEL, tuple(series), caption, scale)


def plot_residuals_vs_predicted(scored: ScoredRows) -> Figure:
    return plot_residuals(scored, f"predicted {scored.record.target}", scored.prediction)


def summarize_residuals(scored: ScoredRows) -> TextBlock:
    """Describe the median, 90th percentile and maximum of the absolute errors."""
    absolute_errors = abs(scored.residuals)
    median, percentile_90, maximum = (
        format_number(value, 3) for value in np.quantile(absolute_errors, [0.5, 0.9, 1])
    )
    return TextBlock(
        f"On {scored.row_count_text}, half of the predictions are within {median} of the "
        f"actual value, and nine in ten within {percentile_90}. The largest error is {maximum}, "
        f"on line {scored.line_numbers[absolute_errors.argmax()]} of {scored.file_name}."
    )


def plot_histogram(scored: ScoredRows) -> Figure:
    """Plot a histogram of the residuals."""
    residual = scored.residuals
    bin_count = int(np.clip(np.sqrt(len(residual)), 5, 50))
    # Subtract the minimum, so that bin edges stay distinct if residuals differ only by rounding.
    counts, edges = np.histogram(residual - residual.min(), bin_count)
    bin_centers = residual.min() + (edges[1:] + edges[:-1]) / 2
    return Figure(
        "How the residuals are distributed",
        _RESIDUAL_LABEL,
        "Rows",
        (Series("Rows", "bars", to_axis_cells(bin_centers), round_values(counts)),),
        "One hump centred on zero is usual. A long tail on one side suggests a target transform; "
        "a second hump suggests a kind of row that the features do not tell apart.",
    )


def plot_normal_quantiles(scored: ScoredRows) -> Figure:
    """Return a normal Q–Q plot of the residuals, with a line through the quartiles."""
    residual, normal = scored.residuals, NormalDist()
    indices = downsample_indices(residual)
    ranks = np.argsort(np.argsort(residual, kind="stable"))
    expected = np.zeros(len(residual))
    expected[indices] = [
        normal.inv_cdf((rank + 0.5) / len(ranks)) for rank in ranks[indices].tolist()
    ]
    low, high = np.quantile(residual, [0.25, 0.75])
    extent = compute_extent(expected[indices])
    quartile_line = (low + high) / 2 + extent * (high - low) / (2 * normal.inv_cdf(0.75))
    return Figure(
        "Residuals against a normal distribution (Q–Q)",
        "Normal quantile",
        _RESIDUAL_LABEL,
        (
            build_point_series("Rows", scored, expected, residual, indices),
            build_reference_line("Normal", extent, quartile_line),
        ),
        "Normal errors follow the dashed line. Ends that bend away from it mean that large errors "
        "are more or less common than that. Calibrated intervals do not need normal errors."
        + describe_downsampling(len(indices), len(scored)),
    )


def _build_mean_interval_band(
    scored: ScoredRows, x: Array, lower: Array, upper: Array, scale: AxisScale = "linear"
) -> list[Series]:
    """Return a band of the bounds averaged in bins of `x`; empty without bounds or two bins."""
    if not scored.has_bounds:
        return []
    bin_centers, lower, upper = compute_binned_means(x, lower, upper)
    if len(bin_centers) < 2:
        return []
    name = f"Average {format_percent(scored.confidence_level)} interval"
    return [
        Series(
            name,
            "band",
            to_axis_cells(bin_centers, scale),
            round_values(lower),
            upper=round_values(upper),
        )
    ]
