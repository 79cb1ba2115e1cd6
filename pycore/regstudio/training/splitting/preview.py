"""A preview of the part sizes and target distributions of a split."""

from typing import Any

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_count, format_list
from regstudio.base.views import Block, Cell, Figure, Series, TableView, TextBlock
from regstudio.data.columns import count_codes, sort_categories, to_codes, to_numbers
from regstudio.prediction.options.split import PART_LABELS
from regstudio.prediction.preprocessing.scaling import compute_mean_and_std
from regstudio.training.splitting.split import DataSplit

_PERCENTILES = np.linspace(0, 100, 51)
_MAX_DISPLAYED_CLASSES = 20
_FIGURE_TITLE = "The target in each part"
DistributionSummary = tuple[list[str], list[list[Cell]], Figure]


def build_split_preview(split: DataSplit, y: Array | pd.Series) -> tuple[TableView, Figure]:
    """Return a table and a figure of each part's size and target distribution.

    `y` holds the target value or label of every row.
    """
    parts = {PART_LABELS[part]: rows for part, rows in split.scored_parts.items()}
    target = y if isinstance(y, pd.Series) else pd.Series(y)
    summarize_target = (
        _summarize_numeric_target if target.dtype.kind in "fiu" else _summarize_categorical_target
    )
    headings, statistics, figure = summarize_target(target, parts)
    row_count = sum(map(len, split.parts.values()))
    columns = ["Part", "Rows", "Share (%)", *headings]
    table: list[list[Cell]] = [
        [part, len(rows), 100 * len(rows) / row_count, *part_statistics]
        for (part, rows), part_statistics in zip(parts.items(), statistics, strict=True)
    ]
    if split.groups is not None:
        columns.append("Groups")
        for table_row, rows in zip(table, parts.values(), strict=True):
            grouped_rows = rows[rows < len(split.groups)]
            groups = pd.unique(split.groups[grouped_rows])
            table_row.append(format_list(sort_categories(groups.tolist())))
    return TableView("The parts of the split", columns, table), figure


def list_split_blocks(split: DataSplit, y: pd.Series) -> list[Block]:
    """Describe any folds, and preview the parts unless each of them has every row."""
    blocks: list[Block] = []
    if split.folds:
        fit_count = format_count(len(split.folds["validation"]), "fit")
        text = f"The validation scores come from {fit_count} without the rows that they predict."
        blocks.append(TextBlock(f"{text} The model then learns from all {len(y):,} rows."))
    if not split.folds or any(len(rows) < len(y) for rows in split.scored_parts.values()):
        blocks += build_split_preview(split, y)
    return blocks


def _summarize_numeric_target(target: pd.Series, parts: dict[str, Array]) -> DistributionSummary:
    """Return the headings, the statistics of each part and a figure of the empirical CDFs."""
    numbers = to_numbers(target)
    statistics: list[list[Cell]] = []
    curves = []
    for part, rows in parts.items():
        values = numbers[rows][~np.isnan(numbers[rows])]
        if not len(values):
            statistics.append([None] * 5)
            continue
        percentiles: list[Any] = np.percentile(values, _PERCENTILES).tolist()
        statistics.append(
            [
                percentiles[0],
                percentiles[len(percentiles) // 2],
                percentiles[-1],
                *compute_mean_and_std(values),
            ]
        )
        curves.append(Series(part, "line", percentiles, [*_PERCENTILES.tolist()]))
    figure = Figure(
        _FIGURE_TITLE,
        str(target.name or "Target"),
        "Rows at or below (%)",
        tuple(curves),
        "Curves that lie together mean that the parts have similar targets.",
    )
    return ["Lowest", "Median", "Highest", "Mean", "Standard deviation"], statistics, figure


def _summarize_categorical_target(
    target: pd.Series, parts: dict[str, Array]
) -> DistributionSummary:
    """Return the headings, class percentages per part and a bar chart of the largest classes."""
    codes, labels = to_codes(target)
    class_counts = count_codes(codes, len(labels))
    displayed_codes = np.sort(
        np.argsort(-class_counts, kind="stable")[
            : min(_MAX_DISPLAYED_CLASSES, (class_counts > 0).sum())
        ]
    )
    names: list[Cell] = [labels[code] for code in displayed_codes]
    shares = {
        part: (100 * count_codes(codes[rows], len(labels))[displayed_codes] / len(rows)).tolist()
        for part, rows in parts.items()
    }
    figure = Figure(
        _FIGURE_TITLE,
        str(target.name or "Target"),
        "Rows of the part (%)",
        tuple(Series(part, "bars", names, heights) for part, heights in shares.items()),
        "Bars of equal height mean that the parts have similar targets.",
        x_scale="category",
    )
    return [f"{name} (%)" for name in names], list(shares.values()), figure
