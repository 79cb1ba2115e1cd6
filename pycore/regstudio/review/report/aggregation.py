"""Replacement of a figure's single rows by the quartiles of bins of rows."""

from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regstudio.base.views import Block, Figure, Series, TextBlock

MIN_BIN_ROWS = 5
_ROWS_PER_BIN, _MAX_BINS = 10, 20
_CAPTION = (
    f"Each point is the median of a bin of at least {MIN_BIN_ROWS} rows, and its bar spans the "
    "middle half of them. Single rows are not drawn."
)


def aggregate_rows(block: Block) -> Block:
    """Return `block` with any series of single rows binned along the x axis."""
    if not isinstance(block, Figure) or not (row_series := [*filter(_has_rows, block.series)]):
        return block
    frames = {s.name: pd.DataFrame({"x": s.x, "y": s.y}, s.labels) for s in row_series}
    all_rows = pd.concat(frames.values())
    if all_rows.index.is_unique:  # the series partition the rows
        frames = {"Rows": all_rows}
    binned = [_bin_rows(name, frame.dropna(), block.x_scale) for name, frame in frames.items()]
    if not any(series.x for series in binned):
        return TextBlock("There are too few rows to plot without showing single ones.", block.title)
    # Any other series that is drawn at the rows' own x values would disclose those.
    row_positions = set(all_rows["x"])
    retained = [
        series
        for series in block.series
        if series.kind == "guide" or not row_positions.issuperset(series.x)
    ]
    return replace(block, series=(*retained, *binned), caption=_CAPTION)


def _has_rows(series: Series) -> bool:
    """Return whether each point is a row, as labelled by `figures.build_point_series`."""
    return bool(series.labels) and all(label.startswith("line ") for label in series.labels or ())


def _bin_rows(name: str, rows: pd.DataFrame, scale: str) -> Series:
    """Return the quartiles of y in each bin of x that has at least `MIN_BIN_ROWS` rows."""
    x, bins = rows["x"], rows["x"]
    if scale != "category":
        x = pd.to_datetime(x, format="ISO8601") if scale == "date" else x
        bin_count = min(_MAX_BINS, max(1, len(x) // _ROWS_PER_BIN))
        bins = (x.rank() - 1) * bin_count // len(x)  # equal values share a bin
    positions: list[Any] = []
    quartiles = []
    for key, indices in bins.groupby(bins.to_numpy()).indices.items():
        if len(indices) >= MIN_BIN_ROWS:
            position = key if scale == "category" else x.iloc[indices].mean()
            positions.append(position.isoformat() if scale == "date" else position)
            quartiles.append(np.quantile(rows["y"].iloc[indices], [0.25, 0.5, 0.75]))
    lower, median, upper = np.reshape(quartiles, (-1, 3)).T.tolist()
    return Series(name, "points", positions, median, lower, upper)
