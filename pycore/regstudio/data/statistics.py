"""Column summaries, a preview and an overview of a table."""

import math
from typing import Any, TypedDict

import numpy as np
import pandas as pd
from msgspec import Struct

from regstudio.base.arrays import Array
from regstudio.base.views import Cell, TableView
from regstudio.data.column_selection import suggest_target
from regstudio.data.columns import (
    count_codes,
    format_date,
    is_constant,
    to_codes,
    to_days,
    to_numbers,
)
from regstudio.data.options import ColumnKind
from regstudio.data.table import Table

HISTOGRAM_BINS = 16
MAX_TOP_CATEGORIES = 6
_MAX_TEXT_LENGTH = 120


class ColumnSummary(
    Struct,
    frozen=True,
    kw_only=True,
    rename={"missing_count": "missing", "distinct_count": "distinct", "top_categories": "levels"},
):
    """Statistics of a column: a histogram for numbers and dates (ISO text), else top categories."""

    name: str
    kind: ColumnKind
    missing_count: int
    distinct_count: int
    min: float | str | None = None
    median: float | str | None = None
    mean: float | str | None = None
    max: float | str | None = None
    histogram: tuple[int, ...] = ()  # row counts in equal-width bins from min to max
    top_categories: tuple[tuple[str, int], ...] = ()  # (label, row count), most frequent first


def summarize_columns(table: Table) -> list[ColumnSummary]:
    return [
        _summarize_column(name, table.kinds[name], column) for name, column in table.frame.items()
    ]


def build_preview(table: Table, max_rows: int = 10) -> TableView:
    """Return a view of the first `max_rows` rows of `table`."""
    head = table.frame.iloc[:max_rows]
    columns = [_to_display_cells(column, table.kinds[name]) for name, column in head.items()]
    return TableView(
        f"The first rows of {table.name}",
        list(head.columns),
        [list(row) for row in zip(*columns, strict=True)],
        f"{len(head):,} of {len(table.frame):,} rows.",
    )


def _summarize_column(name: str, kind: ColumnKind, column: pd.Series) -> ColumnSummary:
    """Return the summary statistics of `column` for its `kind`."""
    if kind not in ("number", "date"):
        return _summarize_labels(name, kind, column)
    values = np.sort(to_days(column) if kind == "date" else to_numbers(column))
    values = values[: np.searchsorted(values, np.inf)]  # NaN sorts last
    value_count = len(values)
    if not value_count:
        return ColumnSummary(name=name, kind=kind, missing_count=len(column), distinct_count=0)
    convert_value = format_date if kind == "date" else float
    return ColumnSummary(
        name=name,
        kind=kind,
        missing_count=len(column) - value_count,
        distinct_count=1 + int(np.count_nonzero(values[1:] != values[:-1])),
        min=convert_value(values[0]),
        median=convert_value(values[(value_count - 1) // 2] / 2 + values[value_count // 2] / 2),
        mean=convert_value((values / value_count).sum()),
        max=convert_value(values[-1]),
        histogram=_compute_histogram(values),
    )


def _compute_histogram(sorted_values: Array) -> tuple[int, ...]:
    """Return the counts of `sorted_values` in equal-width bins from minimum to maximum."""
    low, high = float(sorted_values[0]), float(sorted_values[-1])
    if is_constant(low, high):
        return (len(sorted_values),)
    # Integers in a narrow range get one bin per value, as more bins would show spurious gaps.
    has_unit_bins = high - low < HISTOGRAM_BINS and (sorted_values == np.floor(sorted_values)).all()
    bin_count = int(high - low) + 1 if has_unit_bins else HISTOGRAM_BINS
    fractions = np.arange(1, bin_count) / bin_count
    bin_ends = np.searchsorted(sorted_values, low * (1 - fractions) + high * fractions)
    return tuple(np.diff([0, *np.sort(bin_ends), len(sorted_values)]).tolist())


def _summarize_labels(name: str, kind: ColumnKind, column: pd.Series) -> ColumnSummary:
    """Return the summary of a column that is neither numeric nor a date."""
    codes, labels = to_codes(column)
    counts = count_codes(codes, len(labels))
    top_codes = np.argsort(-counts, kind="stable")[:MAX_TOP_CATEGORIES]
    return ColumnSummary(
        name=name,
        kind=kind,
        missing_count=len(column) - int(counts.sum()),
        distinct_count=int(np.count_nonzero(counts)),
        top_categories=tuple(
            (_truncate_text(labels[code]), int(counts[code])) for code in top_codes if counts[code]
        ),
    )


def _to_display_cells(column: pd.Series, kind: ColumnKind) -> list[Cell]:
    """Convert `column` to preview cells, with None for missing values."""
    if kind == "date":
        return [None if math.isnan(days) else format_date(days) for days in to_days(column)]
    if kind == "number":
        return [_to_number_cell(value) for value in to_numbers(column).tolist()]
    return [None if pd.isna(text) else _truncate_text(str(text)) for text in column]


def _to_number_cell(value: float) -> Cell:
    """Return `value` as a cell. Integral values become int, so years and codes are not rounded."""
    if math.isnan(value):
        return None
    return int(value) if value.is_integer() and abs(value) < 1e15 else value


def _truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_TEXT_LENGTH else text[: _MAX_TEXT_LENGTH - 1] + "…"


PREVIEW_ROWS = 8
MAX_LISTED_CELLS = 200


class TableOverview(TypedDict):
    """Table data for the page and `regstudio inspect --json`. Any is a Struct (page: a dict)."""

    name: str
    rows: int
    layout: Any
    how_read: str
    columns: list[Any]
    preview: Any
    notes: list[Any]
    listings: list[Any]
    suggested_target: str | None


def build_table_overview(table: Table) -> TableOverview:
    return {
        "name": table.name,
        "rows": len(table.frame),
        "layout": table.layout,
        "how_read": describe_layout(table),
        "columns": summarize_columns(table),
        "preview": build_preview(table, PREVIEW_ROWS),
        "notes": [*table.questions.values(), *table.notes],
        "listings": _tabulate_bad_cells(table),
        "suggested_target": suggest_target(table),
    }


def describe_layout(table: Table) -> str:
    """Return a sentence stating the sheet, encoding, separator and header row of `table`."""
    layout = table.layout
    facts = [
        layout.sheet and f"sheet “{layout.sheet}”",
        layout.encoding and f"{layout.encoding.upper()} text",
        layout.separator and f"separated by {layout.separator.rstrip('s')}s",
        f"column names on line {layout.header_row}" if layout.header_row else "no column names",
    ]
    return f"Read as {', '.join(filter(None, facts))}."


def _tabulate_bad_cells(table: Table) -> list[TableView]:
    """Return a list with one view of the unparseable cells, or an empty list if there are none."""
    cells = table.bad_cells
    rows: list[list[Cell]] = [[c.line, c.column, c.text[:80]] for c in cells[:MAX_LISTED_CELLS]]
    caption = (
        f"The first {MAX_LISTED_CELLS} of {len(cells):,}." if len(cells) > MAX_LISTED_CELLS else ""
    )
    view = TableView("Cells that were read as missing", ["Line", "Column", "Cell"], rows, caption)
    return [view] if rows else []
