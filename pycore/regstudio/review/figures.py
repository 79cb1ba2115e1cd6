"""Conversion of arrays and data frames to compact, plain data for figures and tables."""

import math
from typing import Any, Literal

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.splitmix import sample_indices
from regstudio.base.views import Cell, Series, TableView
from regstudio.data.columns import format_date
from regstudio.prediction.preprocessing.encoder import InputColumn
from regstudio.review.scored_rows import ScoredRows

SIGNIFICANT_DIGITS = 6


def compute_range_digits(low: float, high: float) -> int:
    """Return the digits that resolve [low, high] as finely as `SIGNIFICANT_DIGITS` near zero."""
    if high <= low:
        return SIGNIFICANT_DIGITS
    return min(17, SIGNIFICANT_DIGITS + max(0, int(math.log10(max(-low, high) / (high - low)))))


def compute_input_digits(column: InputColumn) -> int:
    return compute_range_digits(column.low or 0, column.high or 0)


MAX_POINTS = 1_500
_EXTREME_POINT_COUNT = 25  # retained at each end of each axis
_ROWS_PER_BIN = 15
_MAX_BINS = 20

AxisScale = Literal["linear", "date", "category"]


def round_values(values: Any) -> list[Any]:
    """Round `values` to the digits that their range needs. Non-finite values become None."""
    values = np.asarray(values, dtype=np.float64)
    finite = values[np.isfinite(values)]
    digits = compute_range_digits(finite.min(), finite.max()) if len(finite) else SIGNIFICANT_DIGITS
    return [float(f"{v:.{digits}g}") if math.isfinite(v) else None for v in values.tolist()]


def to_axis_cells(values: Array, scale: AxisScale = "linear") -> list[Cell]:
    """Convert `values` to cells for an axis. Dates are passed as days since 1970."""
    if scale == "date":
        return [format_date(day) for day in values.tolist()]
    return values.tolist() if scale == "category" else round_values(values)


def downsample_indices(*axes: Array) -> Array:
    """Return about `MAX_POINTS` indices: a random sample plus the extremes of each axis."""
    row_count = len(axes[0])
    indices = [sample_indices(row_count, MAX_POINTS)]
    if row_count > MAX_POINTS:
        for values in axes:
            if values.dtype.kind == "f":
                order = np.argpartition(
                    values, [_EXTREME_POINT_COUNT, row_count - _EXTREME_POINT_COUNT]
                )
                indices += [order[:_EXTREME_POINT_COUNT], order[-_EXTREME_POINT_COUNT:]]
    return np.unique(np.concatenate(indices))


def describe_downsampling(displayed_count: int, row_count: int) -> str:
    """Return a caption suffix on the number of plotted rows, or "" if all are plotted."""
    if displayed_count == row_count:
        return ""
    return (
        f" {displayed_count:,} of the {row_count:,} rows are drawn: the extremes, and others "
        "at random."
    )


def build_point_series(
    name: str, scored: ScoredRows, x: Array, y: Array, indices: Array, scale: AxisScale = "linear"
) -> Series:
    """Return a scatter series of the rows at `indices`, labelled by line number."""
    labels = [f"line {line}" for line in scored.line_numbers[indices].tolist()]
    return Series(
        name, "points", to_axis_cells(x[indices], scale), round_values(y[indices]), labels=labels
    )


def split_points_by_coverage(
    scored: ScoredRows, x: Array, y: Array, indices: Array, scale: AxisScale = "linear"
) -> list[Series]:
    """Return separate scatter series for the rows inside and outside their intervals."""
    is_outside = scored.is_outside_interval[indices]
    inside_label = "Within its interval" if scored.has_bounds else "Rows"
    subsets = {inside_label: indices[~is_outside], "Outside its interval": indices[is_outside]}
    return [
        build_point_series(name, scored, x, y, rows, scale)
        for name, rows in subsets.items()
        if len(rows)
    ]


def build_reference_line(name: str, x: Array, y: Any, scale: AxisScale = "linear") -> Series:
    return Series(name, "guide", to_axis_cells(x, scale), round_values(np.broadcast_to(y, len(x))))


def compute_extent(*values: Array) -> Array:
    return np.array([min(v.min() for v in values), max(v.max() for v in values)])


def compute_binned_means(x: Array, *columns: Array) -> list[Array]:
    """Return the means of `x` and of each of `columns` in quantile bins of `x`."""
    bin_count = min(_MAX_BINS, max(1, len(x) // _ROWS_PER_BIN))
    edges = np.quantile(x, np.arange(1, bin_count) / bin_count)
    # Summing both searches gives a separate bin to a tied value that equals an edge.
    bin_indices = np.searchsorted(edges, x, "left") + np.searchsorted(edges, x, "right")
    sizes = np.bincount(bin_indices)
    return [
        np.bincount(bin_indices, values)[sizes > 0] / sizes[sizes > 0] for values in (x, *columns)
    ]


def build_table_view(title: str, frame: pd.DataFrame, caption: str = "") -> TableView:
    """Convert `frame` to a TableView whose first column is the index."""
    columns = [
        _to_cells(frame.index.to_series()),
        *(_to_cells(column) for _, column in frame.items()),
    ]
    names = [str(frame.index.name or ""), *map(str, frame.columns)]
    return TableView(title, names, [list(row) for row in zip(*columns, strict=True)], caption)


def _to_cells(column: pd.Series) -> list[Cell]:
    """Convert `column` to rounded floats, integers or strings, with None for missing values."""
    if column.dtype.kind == "f":
        return round_values(column)
    if column.dtype.kind in "iu":
        return list(column.tolist())
    return [None if pd.isna(cell) else str(cell).removesuffix(" 00:00:00") for cell in column]


def format_percent(fraction: float) -> str:
    return f"{fraction * 100:g}%"
