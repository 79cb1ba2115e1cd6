"""Reading a file for prediction, testing or monitoring consistently with the training file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.base.notes import Fix, Note
from regstudio.data.conventions import (
    ColumnConvention,
    add_missing_markers,
    detect_conventions,
    require_same_units,
)
from regstudio.data.name_matching import find_similar_names, match_names
from regstudio.data.options import DEFAULT_READER_OPTIONS, ColumnKind, ReaderOptions
from regstudio.data.reading.sources import TableSource, load_cells
from regstudio.data.reading.table_builder import build_table
from regstudio.data.reading.workbook import build_sheet_fixes
from regstudio.data.table import ColumnFormat, FileLayout, Table


class MissingColumnsError(StudioError):
    """A file lacks the expected columns in `missing`. `available` lists its unmatched columns."""

    def __init__(
        self, name: str, missing: Sequence[str], available: Sequence[str], layout: FileLayout
    ) -> None:
        self.missing, self.available = tuple(missing), tuple(available)
        hint = f", or say which of {format_quoted_list(available)} to use" if available else ""
        is_plural = len(missing) > 1
        sheets = [sheet for sheet in layout.sheets if sheet != layout.sheet]
        location = f"The sheet “{layout.sheet}” of “{name}”" if sheets else f"“{name}”"
        super().__init__(
            f"{location} lacks the column{'s' if is_plural else ''} "
            f"{format_quoted_list(missing, 20)}. Add {'them' if is_plural else 'it'}{hint}.",
            *(
                Fix(f"Use “{column}” for “{expected_name}”", {"columns": {expected_name: column}})
                for expected_name in missing[:20]
                for column in find_similar_names(expected_name, available)
            ),
            *build_sheet_fixes(sheets),
            option="columns",
        )


@dataclass(frozen=True, eq=False)
class MatchedTable:
    """A table whose columns are matched to the expected names."""

    table: Table  # the whole file, with its original column names
    frame: pd.DataFrame  # the expected columns, in order, with the table's index
    column_mapping: dict[str, str]  # the file's column for each expected name
    row_issues: dict[int, str]  # by line number, the problems in the row's expected columns


def read_inputs(
    source: TableSource,
    expected: Mapping[str, ColumnKind],
    reading: ReaderOptions = DEFAULT_READER_OPTIONS,
    columns: Mapping[str, str] | None = None,
    name: str | None = None,
    known_categories: Mapping[str, Sequence[str]] | None = None,
    optional: Iterable[str] = (),
    conventions: Mapping[str, ColumnConvention] | None = None,
) -> MatchedTable:
    """Read the `expected` columns of `source`. Raise StudioError if one is missing or ambiguous.

    columns: the file's column for an expected name, where the two names differ.
    known_categories: by expected name. Cells that differ only in spelling are mapped to them.
    optional: expected names that the file may lack; the frame then lacks them too.
    conventions: those of the training file, by expected name. If None, units are not compared.
    """
    raw_cells = load_cells(source, reading, name)
    mapping = match_names(list(expected), raw_cells.column_names, columns or {})
    if missing := [n for n in expected if n not in mapping and n not in set(optional)]:
        unused = [n for n in raw_cells.column_names if n not in mapping.values()]
        raise MissingColumnsError(raw_cells.name, missing, unused, raw_cells.layout)
    kinds = {column: expected[expected_name] for expected_name, column in mapping.items()}
    categories = {
        mapping[expected_name]: names
        for expected_name, names in (known_categories or {}).items()
        if expected_name in mapping
    }
    column_conventions = (
        {}
        if conventions is None
        else {c: conventions.get(name, ColumnConvention()) for name, c in mapping.items()}
    )
    table = build_table(
        raw_cells, add_missing_markers(reading, column_conventions, categories), kinds, categories
    )
    table.require_unambiguous(kinds)
    require_same_units(table, column_conventions)
    issues: dict[int, list[str]] = {}
    for cell in table.bad_cells:
        if cell.column in kinds:
            issue = f"“{cell.text[:40]}” in “{cell.column}” is not a {kinds[cell.column]}"
            issues.setdefault(cell.line, []).append(issue)
    for cell in table.limits:
        if cell.column in kinds:
            issue = f"“{cell.text[:40]}” in “{cell.column}” is read as its limit"
            issues.setdefault(cell.line, []).append(issue)
    frame = table.frame.take([table.frame.columns.get_loc(c) for c in mapping.values()], axis=1)
    frame.columns = list(mapping)
    return MatchedTable(
        table, frame, mapping, {line: "; ".join(texts) for line, texts in issues.items()}
    )


def read_matching_table(
    table: Table, source: TableSource, name: str | None, columns: Sequence[str]
) -> MatchedTable:
    """Read `columns` of `table` from a second file, which has no reader options."""
    kinds = {column: table.kinds[column] for column in columns}
    cells, training_options = load_cells(source, DEFAULT_READER_OPTIONS, name), table.reading
    questions = {
        c: q
        for c, q in build_table(cells, DEFAULT_READER_OPTIONS, kinds, {}).questions.items()
        if c in kinds
    }
    # The file's locale may differ, so `training_options` apply only to its ambiguous columns.
    reading = ReaderOptions(
        decimal={c: mark for c, mark in training_options.decimal.items() if c in questions},
        date_order={c: order for c, order in training_options.date_order.items() if c in questions},
        unit=training_options.unit,
    )
    for column in questions:
        if column not in {*reading.decimal, *reading.date_order}:
            raise _build_ambiguity_error(
                cells.name, questions[column], table.layout.columns[column]
            )
    categories = {c: list(table.frame[c].cat.categories) for c in columns if kinds[c] == "category"}
    return read_inputs(
        cells,
        kinds,
        reading,
        known_categories=categories,
        conventions=detect_conventions(table, columns),
    )


def _build_ambiguity_error(name: str, question: Note, training_format: ColumnFormat) -> StudioError:
    """Build the error for an ambiguous column of the second file.

    A fix also applies to the training file, so those that contradict `training_format` are omitted.
    """
    (option,) = question.fixes[0].changes
    value = getattr(training_format, option)
    fixes = [fix for fix in question.fixes if value in (None, *fix.changes[option].values())]
    hint = " If it differs from the training file, save both in the same way." if value else ""
    return StudioError(f"{name}: {question}{hint}", *fixes, option=option)
