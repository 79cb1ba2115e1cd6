"""A user's table with result columns appended, in the CSV dialect of its file."""

from collections import Counter

import pandas as pd

from regstudio.data.cell_text import deduplicate_names
from regstudio.data.csv_writer import encode_csv
from regstudio.data.options import DECIMAL_MARKS, SEPARATORS
from regstudio.data.table import Table


def encode_results_csv(table: Table, results: pd.DataFrame) -> bytes:
    """Return a CSV file of the original cells of `table`, followed by the columns of `results`.

    `results` has one row per table row, in order, or else is indexed by line number.
    A malformed row is written at its original position if its line is in `results.index`.
    """
    lines = table.frame.index
    frame = table.as_written() if table.as_written else table.frame
    if bad_lines := [line for line in table.malformed_rows if line in results.index]:
        cells = [
            _merge_extra_cells(table.malformed_rows[line].cells, frame.shape[1])
            for line in bad_lines
        ]
        bad_rows = pd.DataFrame(cells, bad_lines, frame.columns, dtype=object)
        frame = pd.concat([frame.set_axis(lines), bad_rows]).sort_index()
        lines = frame.index
    if len(results) != len(lines) or results.index.isin(lines).all():
        results = results.loc[results.index.intersection(lines)].reindex(lines)
    names = deduplicate_names([*table.frame.columns, *map(str, results.columns)])[frame.shape[1] :]
    results = results.set_axis(names, axis=1).set_axis(frame.index)
    return encode_csv(pd.concat([frame, results], axis=1), *_infer_dialect(table))


def _merge_extra_cells(cells: tuple[str, ...], column_count: int) -> list[str]:
    """Join the trailing `cells` so that there are `column_count` of them.

    Unnamed empty columns are not written, but a malformed row may have cells in them.
    """
    return [*cells[: column_count - 1], " ".join(cells[column_count - 1 :])]


def _infer_dialect(table: Table) -> tuple[str, str]:
    """Return the separator and decimal mark characters with which to write `table`."""
    separator = table.layout.separator
    if separator is None:
        return ",", "."
    counts = Counter(column.decimal for column in table.layout.columns.values() if column.decimal)
    # Spreadsheets write semicolons where the comma is the decimal mark.
    decimal = max(
        counts, key=counts.__getitem__, default="comma" if separator == "semicolon" else "point"
    )
    if separator == "spaces":  # spaces cannot represent an empty cell
        separator = "comma" if decimal == "point" else "semicolon"
    return SEPARATORS[separator], DECIMAL_MARKS[decimal]
