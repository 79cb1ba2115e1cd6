"""Reading of xlsx, xls and ods sheets into RawCells."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.base.notes import Fix, Note
from regstudio.data.cell_text import format_cell_value, to_object_array
from regstudio.data.options import ReaderOptions
from regstudio.data.reading import size_limits
from regstudio.data.reading.cells import NativeColumn, RawCells, RawColumn, TextColumn
from regstudio.data.reading.header import HEAD_ROW_COUNT, RawRow, detect_header, is_number_or_date
from regstudio.data.table import FileLayout

SHEET_CELL_BYTES = 32  # calamine holds a sheet as a full rectangle, however few cells are filled
_FILLED_XLSX_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})([0-9]{1,9})"[^>]*(?<!/)>')
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[ />])([^>]*)>")
_REPEAT_ATTRIBUTE = re.compile(rb'-repeated="([0-9]{1,12})"')


def check_workbook_size(name: str, data: bytes) -> None:
    """Raise StudioError if a zipped workbook is too large to open.

    calamine aborts the process when an allocation fails, so the sheets are measured first.
    """
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        uncompressed_bytes = sum(member.file_size for member in archive.infolist())
        if uncompressed_bytes > size_limits.get_max_bytes():
            raise size_limits.build_file_size_error(name)
        cell_count = 0
        for member in archive.namelist():
            if member == "content.xml":
                cell_count = _count_ods_cells(_iter_xml_chunks(archive, member))
            elif re.search(r"worksheets/[^/]+\.xml$", member):
                cell_count = max(cell_count, _count_xlsx_cells(_iter_xml_chunks(archive, member)))
    size_limits.check_table_size(
        name, 0, 0, uncompressed_bytes + 2 * cell_count * SHEET_CELL_BYTES, can_sample=False
    )


def _iter_xml_chunks(archive: zipfile.ZipFile, member: str) -> Iterator[bytes]:
    """Yield the XML of `member` in chunks that end at a tag boundary."""
    with archive.open(member) as stream:
        remainder = b""
        while block := stream.read(1_000_000):
            chunk, delimiter, remainder = (remainder + block).rpartition(b">")
            yield chunk + delimiter


def _count_xlsx_cells(chunks: Iterator[bytes]) -> int:
    """Return the cell count of the rectangle from A1 that covers the sheet's filled cells."""
    height = width = 0
    for chunk in chunks:
        if references := _FILLED_XLSX_CELL.findall(chunk):
            column_letters, row_numbers = (set(part) for part in zip(*references, strict=True))
            height = max(height, *map(int, row_numbers))
            for column in column_letters:
                width = max(width, sum((c - 64) * 26**i for i, c in enumerate(reversed(column))))
    return height * width


def _count_ods_cells(chunks: Iterator[bytes]) -> int:
    """Return the cell count of all sheets, since all are loaded, expanding repeated tags."""
    total = height = width = row = column = 0
    for chunk in chunks:
        for tag, attributes in _ODS_TAG.findall(chunk):
            repeat_match = _REPEAT_ATTRIBUTE.search(attributes)
            repeat_count = int(repeat_match[1]) if repeat_match else 1
            if tag == b"table":
                total, height, width, row = total + height * width, 0, 0, 0
            elif tag == b"table-row":
                row, column = row + repeat_count, 0
            else:
                column += repeat_count
                if b"value" in attributes:
                    height, width = row, max(width, column)
    return total + height * width


if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

ZIP_MAGIC, OLE2_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MAX_COVER_ROWS = 30


def is_workbook(prefix: bytes) -> bool:
    """Detect a workbook from its first bytes, so that the page can fetch the library in advance."""
    return prefix.startswith((ZIP_MAGIC, OLE2_MAGIC))


def read_workbook(name: str, data: bytes, options: ReaderOptions) -> RawCells:
    """Read the sheet `options.sheet`, or by default the first that contains a table."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data.startswith(ZIP_MAGIC):
            check_workbook_size(name, data)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            sheet_names = _list_sheet_names(workbook)
            sheet = _select_sheet(name, workbook, sheet_names, options.sheet)
    except CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError:
        raise StudioError(
            f"“{name}” cannot be opened: it is damaged, protected by a password, or not a "
            "workbook. Save it again as xlsx or CSV, without a password."
        ) from None
    last_row, last_column = sheet.end or (0, 0)
    required_bytes = (
        (last_row + 1) * (last_column + 1) * (size_limits.STRING_BYTES + SHEET_CELL_BYTES)
    )
    size_limits.check_table_size(name, last_row, sheet.width, required_bytes, can_sample=False)
    first_column = (sheet.start or (0, 0))[1]
    rows = sheet.to_python(skip_empty_area=False)
    numbered_rows = islice(
        enumerate(rows, 1), HEAD_ROW_COUNT + (options.header_row or (sheet.start or (0,))[0])
    )
    head_rows = [
        RawRow(line, line, [format_cell_value(value) for value in row[first_column:]])
        for line, row in numbered_rows
    ]
    header_layout = detect_header(name, head_rows, options.header_row)
    _fill_merged_cells(sheet, rows, header_layout.end_line)
    body = rows[header_layout.end_line :]
    columns = [
        _build_column([row[i] for row in body]) for i in range(first_column, last_column + 1)
    ]
    notes = header_layout.notes
    if len(sheet_names) > 1 and options.sheet is None:
        other_sheets = [other for other in sheet_names if other != sheet.name]
        text = (
            f"The sheet “{sheet.name}” was read. "
            f"The workbook also has {format_quoted_list(other_sheets)}."
        )
        notes = [*notes, Note(text, fixes=build_sheet_fixes(other_sheets))]
    return RawCells(
        name,
        header_layout.header.cells if header_layout.header else [""] * len(columns),
        np.arange(header_layout.end_line, len(rows), dtype=np.int64) + 1,
        FileLayout(
            "workbook", tuple(sheet_names), sheet.name, header_row=header_layout.header_line
        ),
        lambda _: columns,
        header_layout.units,
        header_layout.dropped_rows,
        notes,
    )


def _build_column(values: list[Any]) -> RawColumn:
    if {type(value) for value in values if value != ""} <= {float, int}:
        return NativeColumn(np.array([np.nan if value == "" else value for value in values], float))
    return TextColumn.from_values(to_object_array(values))


def _list_sheet_names(workbook: CalamineWorkbook) -> list[str]:
    """Return the names of the worksheets, hidden ones last."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    return [s.name for s in sorted(sheets, key=lambda s: s.visible != SheetVisibleEnum.Visible)]


def build_sheet_fixes(sheet_names: list[str]) -> tuple[Fix, ...]:
    return tuple(Fix(f"Read “{sheet}”", {"sheet": sheet}) for sheet in sheet_names[:8])


def _select_sheet(
    name: str, workbook: CalamineWorkbook, sheet_names: list[str], requested_name: str | None
) -> CalamineSheet:
    """Return the requested sheet, else the first with a table, else the one with the most rows."""
    if requested_name is not None:
        if requested_name not in sheet_names:
            message = (
                f"“{name}” has no sheet “{requested_name}”. "
                f"It has {format_quoted_list(sheet_names, 20)}."
            )
            raise StudioError(message, *build_sheet_fixes(sheet_names), option="sheet")
        return _open_sheet(workbook, requested_name)
    ranks = {}
    for sheet_name in sheet_names:
        sheet = _open_sheet(workbook, sheet_name)
        is_two_dimensional = sheet.height > 1 and sheet.width > 1
        if is_two_dimensional and not _is_cover_sheet(sheet):
            return sheet
        ranks[sheet_name] = (is_two_dimensional, sheet.height)
    if not ranks:
        raise StudioError(f"“{name}” has no sheet with cells.")
    return _open_sheet(workbook, max(ranks, key=ranks.__getitem__))


def _is_cover_sheet(sheet: CalamineSheet) -> bool:
    """Return whether `sheet` is short and has no column of values, as in "Operator | Lab 2"."""
    if sheet.height > _MAX_COVER_ROWS:
        return False
    for column in islice(zip(*sheet.to_python(), strict=True), HEAD_ROW_COUNT):
        cells = [format_cell_value(value) for value in column if value != ""]
        is_value = list(map(is_number_or_date, cells))
        # Under its headings, a table's column is mostly numbers or dates.
        if (
            any(is_value)
            and np.mean(is_value[is_value.index(True) :]) > 0.75
            and is_value.count(True) >= min(4, len(is_value) / 2)
        ):
            return False
    return True


def _open_sheet(workbook: CalamineWorkbook, sheet_name: str) -> CalamineSheet:
    from python_calamine import MergedCellsNotSupported

    try:
        return workbook.get_sheet_by_name(sheet_name, load_merged_cells=True)
    except MergedCellsNotSupported:  # ods
        return workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)


def _fill_merged_cells(sheet: CalamineSheet, rows: list[list[Any]], first_row: int) -> None:
    """Copy each vertically merged cell, which is stored only in its first row, to all its rows."""
    from python_calamine import MergedCellsNotSupported

    with suppress(MergedCellsNotSupported):  # ods
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            if first_row <= top < len(rows) and left < len(rows[top]):
                for row in rows[top + 1 : bottom + 1]:
                    row[left] = rows[top][left]
