"""Conversion of RawCells to a Table, with notes on everything that was dropped or changed."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from msgspec.structs import replace

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_list, format_quoted_list
from regstudio.base.notes import Fix, Note
from regstudio.data.cell_text import normalize_text
from regstudio.data.options import ColumnKind, ReaderOptions
from regstudio.data.reading import non_data_rows
from regstudio.data.reading.cells import Array, RawCells, RawColumn, TextColumn, record_dropped_rows
from regstudio.data.reading.column_types import TypedColumn, build_kind_fix, parse_columns
from regstudio.data.reading.header import PREAMBLE_REASON, UNITS_REASON, is_number_or_date
from regstudio.data.table import BadCell, DroppedRows, MalformedRow, Table

_BENIGN_REASONS = (
    non_data_rows.EMPTY_REASON,
    non_data_rows.REPEATED_HEADER_REASON,
    PREAMBLE_REASON,
    UNITS_REASON,
)


def build_dropped_row_notes(dropped_rows: Sequence[DroppedRows]) -> Iterator[Note]:
    """Yield one note for all benign reasons and a warning for each other reason."""
    if benign_descriptions := [
        _format_dropped_rows(record) for record in dropped_rows if record.reason in _BENIGN_REASONS
    ]:
        yield Note(f"Left out {'; '.join(benign_descriptions)}.")
    for record in dropped_rows:
        if record.reason not in _BENIGN_REASONS:
            is_totals = record.reason == non_data_rows.TOTALS_REASON
            fixes = (Fix("Keep as data", {"totals_row": "keep"}),) if is_totals else ()
            yield Note(f"Left out {_format_dropped_rows(record)}.", "warning", fixes=fixes)


def _format_dropped_rows(record: DroppedRows) -> str:
    reason = (
        "totals, averages or the like"
        if record.reason == non_data_rows.TOTALS_REASON
        else record.reason
    )
    return f"{format_row_lines(record.count, record.lines)}: {reason}"


def build_short_row_notes(raw_cells: RawCells, row_mask: Array) -> list[Note]:
    """Return a warning if any row in `row_mask` has fewer cells than the majority."""
    if raw_cells.short_row_mask is None or not len(
        lines := raw_cells.line_numbers[raw_cells.short_row_mask & row_mask]
    ):
        return []
    text = f"Fewer cells than the rest in {format_row_lines(len(lines), lines[:5].tolist())}."
    return [Note(text, "warning", "The last columns count as missing there.")]


def format_row_lines(row_count: int, lines: Sequence[int]) -> str:
    """Format a row count with up to five line numbers, such as "2 rows (lines 3 and 7)"."""
    line_list = format_list([*lines[:5], *(["others"] if row_count > 5 else [])])
    return format_count(row_count, "row") + (
        f" (line{'s' if row_count > 1 else ''} {line_list})" if lines else ""
    )


def build_renaming_notes(raw_cells: RawCells, indices: list[int]) -> list[Note]:
    """Return a note that lists the columns renamed because of a blank or duplicate name."""
    renamed = [
        raw_cells.column_names[i]
        for i in indices
        if raw_cells.column_names[i].split() != normalize_text(raw_cells.header[i]).split()
    ]
    if not renamed or raw_cells.layout.header_row == 0:
        return []
    return [Note(f"Blank or repeated column names became {format_quoted_list(renamed)}.")]


def build_remarks_note(name: str) -> Note:
    text = f"“{name}” has no heading and many empty cells, so it is ignored as remarks."
    return Note(
        text, fixes=(build_kind_fix(name, "category"), build_kind_fix(name, "number")), column=name
    )


def build_column_notes(name: str, column: TypedColumn, lines: Array) -> Iterator[Note]:
    """Yield the notes on a column's kind, unit, censored cells and unreadable cells."""
    if column.note:
        yield column.note
    if column.format.unit:
        yield Note(f"“{name}” is read as numbers in {column.format.unit}.", column=name)
    if column.censored_cells:
        markers = sorted({*column.format.missing, *(text for _, text in column.censored_cells)})
        yield Note(
            f"“{name}” has {format_count(len(column.censored_cells), 'cell')} with only a limit"
            f"{_format_example_cells(column.censored_cells, lines)}.",
            "warning",
            "Each is read as that limit, the nearest value that is known.",
            (Fix("Read them as missing", {"missing_in": {name: "|".join(markers)}}),),
            name,
        )
    if column.bad_cells:
        yield Note(
            f"“{name}” has {format_count(len(column.bad_cells), 'cell')} that cannot be read as a "
            f"{column.kind}{_format_example_cells(column.bad_cells, lines)}.",
            "warning",
            "Such cells count as missing.",
            (build_kind_fix(name, "category"),),
            name,
        )


def _format_example_cells(cells: Sequence[tuple[int, str]], lines: Array) -> str:
    examples = format_list([f"“{text[:40]}” on line {lines[row]}" for row, text in cells[:3]])
    return f"{', such as' if len(cells) > 3 else ':'} {examples}"


def build_table(
    raw_cells: RawCells,
    options: ReaderOptions,
    expected: Mapping[str, ColumnKind],
    known_categories: Mapping[str, Sequence[str]],
) -> Table:
    """Build a Table. `known_categories` maps column names to previously observed categories."""
    kinds: dict[str, ColumnKind] = {
        raw_cells.column_names[i]: "category" for i in raw_cells.categorical_indices
    }
    kinds |= {**options.kinds, **expected}
    selection = _DataSelection(raw_cells, options, kinds, known_categories)
    from_file = raw_cells.layout.format != "frame"
    if from_file:
        selection.exclude_non_data()
    typed_columns = selection.parse_selected_columns()
    if options.totals_row == "drop" or (from_file and options.totals_row == "auto"):
        typed_columns = selection.exclude_totals(typed_columns)

    lines, remark_columns = raw_cells.line_numbers[selection.row_mask], selection.remark_columns
    units = dict(zip(raw_cells.column_names, raw_cells.units, strict=False)) | options.unit
    formats = {
        name: replace(c.format, unit=units[name] or None)
        if units.get(name) or name in options.unit
        else c.format
        for name, c in typed_columns.items()
    }
    notes = [
        *selection.notes,
        *build_dropped_row_notes(selection.dropped_rows),
        *build_short_row_notes(raw_cells, selection.row_mask),
        *build_renaming_notes(
            raw_cells,
            [
                i
                for i in selection.column_indices
                if raw_cells.column_names[i] not in remark_columns
            ],
        ),
        *map(build_remarks_note, remark_columns),
        *(
            note
            for name, column in typed_columns.items()
            for note in build_column_notes(name, column, lines)
        ),
    ]
    return Table(
        raw_cells.name,
        pd.DataFrame(
            {name: c.values for name, c in typed_columns.items()}, pd.Index(lines), copy=False
        ),
        {name: c.kind for name, c in typed_columns.items()},
        tuple(notes),
        replace(raw_cells.layout, columns=formats),
        _collect_bad_cells(
            lines, {name: column.bad_cells for name, column in typed_columns.items()}
        ),
        tuple(selection.dropped_rows),
        {name: c.ambiguity for name, c in typed_columns.items() if c.ambiguity},
        partial(_build_raw_frame, raw_cells, selection.column_indices, selection.row_mask),
        selection.malformed_rows,
        options,
        _collect_bad_cells(
            lines, {name: column.censored_cells for name, column in typed_columns.items()}
        ),
        raw_cells.source_index,
    )


class _DataSelection:
    """The rows and columns of RawCells that contain data."""

    def __init__(
        self,
        raw_cells: RawCells,
        options: ReaderOptions,
        kinds: Mapping[str, ColumnKind],
        known_categories: Mapping[str, Sequence[str]],
    ) -> None:
        if not raw_cells.column_names or not len(raw_cells.line_numbers):
            raise _build_no_rows_error(raw_cells)
        self.raw_cells, self.options = raw_cells, options
        self.kinds, self.known_categories = kinds, known_categories
        self.dropped_rows, self.notes = list(raw_cells.dropped_rows), list(raw_cells.notes)
        self.malformed_rows = dict(raw_cells.malformed_rows)
        self.remark_columns: list[str] = []  # columns with no name and few cells
        self.row_mask = np.ones(len(raw_cells.line_numbers), bool)
        text_column_names = {
            *options.decimal,
            *options.missing_in,
            *(name for name in kinds if kinds[name] != "number"),
        }
        self.raw_columns = raw_cells.fetch_columns(
            {i for i, name in enumerate(raw_cells.column_names) if name in text_column_names}
        )
        # A separator at the end of every line makes a column with neither name nor cells.
        self.column_indices = [
            i
            for i, column in enumerate(self.raw_columns)
            if normalize_text(raw_cells.header[i])
            or raw_cells.column_names[i] in kinds
            or not column.compute_blank_mask().all()
        ]

    def exclude_non_data(self) -> None:
        """Ignore remark columns, then exclude the non-data rows found in the other columns."""
        raw_cells, data_columns = self.raw_cells, dict(enumerate(self.raw_columns))
        for i, name in enumerate(
            raw_cells.column_names if any(map(normalize_text, raw_cells.header)) else ()
        ):
            if normalize_text(raw_cells.header[i]) or name in self.kinds:
                continue
            if self.raw_columns[i].compute_blank_mask().mean() > (
                0.1 if _is_mostly_text(self.raw_columns[i]) and i else 0.5
            ):
                del data_columns[i]
                self.remark_columns += [name] if i in self.column_indices else []
        self.kinds = {**self.kinds, **dict.fromkeys(self.remark_columns, "ignored")}
        for reason, mask in non_data_rows.find_non_data_rows(raw_cells, data_columns).items():
            self.exclude_rows(reason, mask)

    def exclude_rows(self, reason: str, mask: Array) -> None:
        """Exclude the rows in `mask` and record them under `reason`."""
        mask = mask & self.row_mask
        lines = self.raw_cells.line_numbers[mask]
        self.dropped_rows += record_dropped_rows(reason, lines)
        if reason in (non_data_rows.SHORT_ROW_REASON, non_data_rows.TOTALS_REASON) and len(lines):
            raw_rows = _build_raw_frame(self.raw_cells, self.column_indices, mask).to_numpy()
            for line, cells in zip(lines.tolist(), raw_rows, strict=True):
                self.malformed_rows[line] = MalformedRow(reason, tuple(cells))
        self.row_mask &= ~mask

    def select_columns(self) -> dict[str, RawColumn]:
        """Return the selected columns and rows. Raise StudioError if there are none."""
        if not self.row_mask.any() or not self.column_indices:
            raise _build_no_rows_error(self.raw_cells)
        columns = {self.raw_cells.column_names[i]: self.raw_columns[i] for i in self.column_indices}
        return (
            columns
            if self.row_mask.all()
            else {name: c.take_rows(self.row_mask) for name, c in columns.items()}
        )

    def parse_selected_columns(self) -> dict[str, TypedColumn]:
        lines, layout = self.raw_cells.line_numbers[self.row_mask], self.raw_cells.layout
        return parse_columns(
            self.select_columns(), lines, layout, self.options, self.kinds, self.known_categories
        )

    def exclude_totals(self, typed_columns: dict[str, TypedColumn]) -> dict[str, TypedColumn]:
        """Exclude summary rows and reparse, since a label such as "Total" can change a kind."""
        lines = self.raw_cells.line_numbers[self.row_mask]
        confirmed, suspected = non_data_rows.find_summary_rows(
            self.select_columns(), typed_columns, lines
        )
        if self.options.totals_row == "drop":
            confirmed = confirmed | suspected
            confirmed[-1] |= not confirmed.any()
        elif suspected.any():
            location = format_row_lines(int(suspected.sum()), lines[suspected][:5].tolist())
            text = f"Kept {location} as data, though it may hold totals or averages."
            fix = Fix("Leave out", {"totals_row": "drop"})
            self.notes.append(Note(text, "warning", fixes=(fix,)))
        if not confirmed.any():
            return typed_columns
        self.exclude_rows(
            non_data_rows.TOTALS_REASON, np.isin(self.raw_cells.line_numbers, lines[confirmed])
        )
        return self.parse_selected_columns()


def _is_mostly_text(column: RawColumn) -> bool:
    texts = [text for text in column.texts[:20] if text] if isinstance(column, TextColumn) else []
    return 2 * sum(map(is_number_or_date, texts)) < len(texts)


def _build_no_rows_error(raw_cells: RawCells) -> StudioError:
    return StudioError(f"“{raw_cells.name}” has no rows of data. Check what was saved or exported.")


def _collect_bad_cells(
    lines: Array, cells_by_column: Mapping[str, Sequence[tuple[int, str]]]
) -> tuple[BadCell, ...]:
    cells = (
        BadCell(int(lines[row]), name, text)
        for name in cells_by_column
        for row, text in cells_by_column[name]
    )
    return tuple(sorted(cells, key=lambda cell: cell.line))


def _build_raw_frame(raw_cells: RawCells, indices: list[int], row_mask: Array) -> pd.DataFrame:
    """Return the selected cells as a DataFrame of their original text."""
    raw_columns = raw_cells.fetch_columns(indices)
    columns = {}
    for i in indices:
        cells = raw_columns[i].to_text_column()
        columns[i] = pd.Series(cells.raw_texts[cells.codes[row_mask]], dtype=object)
    header = [
        raw_cells.header[i] if raw_cells.layout.header_row != 0 else raw_cells.column_names[i]
        for i in indices
    ]
    return pd.DataFrame(columns, copy=False).set_axis(header, axis=1)
