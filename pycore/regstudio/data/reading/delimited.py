"""Reading of CSV and other delimited text into RawCells."""

import io
import logging
import re
from collections.abc import Iterator
from itertools import islice

from bs4.dammit import UnicodeDammit
from msgspec.structs import replace

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count
from regstudio.base.notes import Fix, Note
from regstudio.data.cell_text import normalize_text
from regstudio.data.dims import DimsHeader, read_dims
from regstudio.data.options import ReaderOptions, Separator
from regstudio.data.reading import separators, size_limits
from regstudio.data.reading.cells import Array, RawCells, record_dropped_rows
from regstudio.data.reading.header import (
    HEAD_ROW_COUNT,
    HeaderLayout,
    RawRow,
    detect_header,
    is_number_or_date,
)
from regstudio.data.reading.missing_markers import DEFAULT_MISSING_MARKERS
from regstudio.data.reading.row_parser import BodyParser, locate_rows
from regstudio.data.table import FileLayout, MalformedRow

# Silence the bs4 warning about undecodable bytes, which the table already reports in a note.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def decode_text(data: bytes, encoding: str | None) -> tuple[str, str]:
    """Return the decoded text and its encoding, which is detected if `encoding` is None."""
    if encoding is None:
        detection = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
        return detection.unicode_markup or "", detection.original_encoding or "utf-8"
    try:
        return data.decode(encoding), encoding
    except (LookupError, ValueError) as error:
        is_codec = not isinstance(error, LookupError)
        raise StudioError(
            f"The file is not {encoding} text."
            if is_codec
            else f"“{encoding}” is not an encoding.",
            Fix("Find the encoding automatically", {"encoding": None}),
            option="encoding",
        ) from None


_MAX_EXTRA_COLUMNS = 50  # columns past the header


class ExtraCells:
    """Classifier of cells beyond the header width: remarks, or a misaligned row.

    A stray separator shifts the last column's cell beyond the header and another cell into the last
    column. Extra cells are remarks only if comparison with the well-formed rows rules this out.
    """

    def __init__(self, head_rows: list[RawRow], width: int) -> None:
        self.header_width = width
        last_cells = [
            row.cells[-1] for row in head_rows if len(row.cells) == width and row.cells[-1]
        ]
        self.last_column_texts = {cell for cell in last_cells if not is_number_or_date(cell)}
        self.ends_with_values = 2 * sum(
            cell not in self.last_column_texts for cell in last_cells
        ) > len(last_cells)

    def has_remarks(self, cells: list[str]) -> bool:
        """Return whether the extra `cells` are remarks rather than shifted data."""
        if any(cell.strip() for cell in cells[self.header_width + _MAX_EXTRA_COLUMNS :]):
            return False
        last_cell, extra_cell = (
            normalize_text(cells[self.header_width - 1]),
            normalize_text(cells[self.header_width]),
        )
        if not extra_cell:
            return True
        if extra_cell in self.last_column_texts or extra_cell in DEFAULT_MISSING_MARKERS:
            return False
        if self.ends_with_values:
            return not is_number_or_date(extra_cell)
        return last_cell in self.last_column_texts


_OVERLONG_REASON = "more cells than the header has"
_MAX_HEAD_CHARACTERS = 1_000_000
_CONTROL_CHARACTER = re.compile(r"[\x01-\x08\x0e-\x19]")
_OTHER_FORMAT = re.compile(r'%PDF-|PAR1|\s*(?:<(?i:!doctype|html|\?xml|table)|\[\s*[{\[]|\{\s*")')
_COMMENT_LINE, _FIRST_ROW = re.compile(rb"\n#.*"), re.compile(rb"\s*(.+)")
_CODE_FENCE = re.compile(r"```\w*\s*")


def read_delimited(
    name: str, data: bytes, options: ReaderOptions, line_numbers: Array | None = None
) -> RawCells:
    """Read delimited text. If `data` is a sample, `line_numbers` locates its lines in the file."""
    data, encoding, notes = _transcode_to_utf8(name, data, options.encoding)
    if dims := read_dims(io.BytesIO(data[:_MAX_HEAD_CHARACTERS])):
        data, options = _insert_dims_header(name, data, dims, options)
    head_lines = read_head_lines(map(bytes.decode, io.BytesIO(data)), options)
    separator, header_layout = detect_layout(name, head_lines, options)
    if separator == "spaces":
        data = data.replace(b"\t", b" ")
    header = _extract_column_names(header_layout, separator)
    row_count = data.count(b"\n") - header_layout.end_line
    required_bytes = 2 * len(data) + row_count * (len(header) + 2) * size_limits.CELL_BYTES
    size_limits.check_table_size(name, row_count, len(header), required_bytes, can_sample=True)
    extra_cells = ExtraCells(header_layout.data_rows, len(header))
    rows = locate_rows(
        data, header_layout.end_line, separator, len(header), extra_cells.has_remarks
    )
    lines = rows.start_lines + 1 if line_numbers is None else line_numbers[rows.start_lines]
    overlong_lines, usable = lines[rows.overlong_mask], ~rows.overlong_mask
    if len(overlong_lines) > min(max(1, len(lines) // 20), len(lines) / 2):
        raise StudioError(
            f"Line {overlong_lines[0]} has more cells than the {len(header)} that the header names "
            f"({format_count(len(overlong_lines), 'row')} in all), and they may be out of step. "
            "Check the separator and the header row, and that any cell with the separator in it "
            "is in quotes. If the last cells are a column of their own, give it a name.",
            option="separator",
        )
    header = header + [""] * (rows.column_count - len(header))
    raw_cells = RawCells(
        name,
        header,
        lines[usable],
        FileLayout(
            "text", encoding=encoding, separator=separator, header_row=header_layout.header_line
        ),
        BodyParser(
            name, data, rows.byte_offsets, usable, separator, len(header), header_layout.data_rows
        ).fetch_columns,
        header_layout.units,
        header_layout.dropped_rows + record_dropped_rows(_OVERLONG_REASON, overlong_lines),
        notes + header_layout.notes,
        rows.short_mask[usable],
        malformed_rows={
            line: MalformedRow(_OVERLONG_REASON, (*cells, *[""] * (len(header) - len(cells))))
            for line, cells in zip(overlong_lines.tolist(), rows.overlong_cells, strict=True)
        },
    )
    if dims:
        weights = raw_cells.column_names[dims.input_count] if dims.is_weighted else None
        targets = tuple(raw_cells.column_names[-dims.output_count :])
        raw_cells.layout = replace(raw_cells.layout, targets=targets, weights=weights)
    return raw_cells


def _insert_dims_header(
    name: str, data: bytes, dims: DimsHeader, options: ReaderOptions
) -> tuple[bytes, ReaderOptions]:
    """Replace the #dims comments with a row of column names, preserving line numbers."""
    data = _COMMENT_LINE.sub(b"\n", b"\n" + data)[1:]
    first_row = _FIRST_ROW.match(data)
    if not first_row or first_row[1].rstrip().count(b"\t") + 1 != dims.column_count:
        raise StudioError(
            f"The header of “{name}” declares {format_count(dims.column_count, 'column')}, but "
            "its first row does not hold that many values with tabs between them."
        )
    names = "\t".join(dims.column_names).encode()
    return names + data[data.index(b"\n") :], replace(options, separator="tab", header_row=1)


def _transcode_to_utf8(
    name: str, data: bytes, requested_encoding: str | None
) -> tuple[bytes, str, list[Note]]:
    """Return `data` as UTF-8 with LF (fastest for pandas), its original encoding and any notes."""
    text, encoding = decode_text(data, requested_encoding)
    prefix = text[:4096]
    if len(_CONTROL_CHARACTER.findall(prefix)) > len(prefix) // 100 or _OTHER_FORMAT.match(prefix):
        raise StudioError(
            f"“{name}” is not a table that can be read here. Save it as CSV, xlsx, xls or ods."
        )
    notes = []
    if not requested_encoding and (encoding == "windows-1252" or "\ufffd" in text):
        advice = "If its letters look wrong, choose another encoding."
        notes = [Note(f"The text was read as {encoding}.", advice=advice)]
    data = text.lstrip("\ufeff").encode(errors="replace")
    del text
    data = data.replace(b"\0", b"")  # pandas truncates a cell at NUL
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not data.endswith(b"\n") or data.endswith(b"\n\n"):
        data = data.rstrip(b"\n\x1a") + b"\n"  # old programs end a file with Ctrl-Z
    return data, encoding, notes


def read_head_lines(lines: Iterator[str], options: ReaderOptions) -> list[str]:
    """Return enough leading lines to detect the layout; fewer if they are very long."""
    head_lines = list(islice(lines, (options.header_row or 0) + 3))
    length = sum(map(len, head_lines))
    while (
        length < _MAX_HEAD_CHARACTERS
        and len(head_lines) < (options.header_row or 0) + HEAD_ROW_COUNT
    ):
        if not (line := next(lines, "")):
            break
        head_lines.append(line)
        length += len(line)
    return head_lines or ["\n"]


def detect_layout(
    name: str, lines: list[str], options: ReaderOptions
) -> tuple[Separator, HeaderLayout]:
    """Return the separator and the header layout of the file that starts with `lines`."""
    # Layout detection creates several Python objects for each cell of `lines`.
    size_limits.check_table_size(
        name, 0, 0, sum(map(len, lines)) * size_limits.STRING_BYTES / 2, can_sample=True
    )
    skip_count = max(0, (options.header_row or 0) - 1)
    separator = options.separator or separators.detect_separator(lines[skip_count:] or lines)
    if separators.parse_sep_directive(lines[0]) or _CODE_FENCE.fullmatch(lines[0]):
        lines = ["\n", *lines[1:]]
    if separator == "spaces":
        lines = [line.replace("\t", " ") for line in lines]
    head_rows = list(separators.iter_rows(lines, separator))
    size_limits.check_table_size(
        name, 0, max(len(row.cells) for row in head_rows) - 1, 0, can_sample=True
    )
    return separator, detect_header(name, head_rows, options.header_row)


def _extract_column_names(header_layout: HeaderLayout, separator: Separator) -> list[str]:
    """Return the header's cells, or empty names if the file has no header."""
    widths = [len(row.cells) for row in header_layout.data_rows]
    if header_layout.header is None:
        return [""] * max(widths, key=widths.count)
    names = list(header_layout.header.cells)
    if names[0] == "#" and separator == "spaces":  # as NumPy and gnuplot write a header
        return names[1:]
    names[0] = names[0].removeprefix("# ")
    labels = [row.cells[0] for row in header_layout.data_rows]
    if set(widths) == {len(names) + 1} and any(row.cells[-1] for row in header_layout.data_rows):
        has_row_numbers = labels == [str(n) for n in range(1, len(labels) + 1)]
        if separator != "comma" and (has_row_numbers or separator == "spaces"):
            return ["", *names]  # R gives its row names no header
    return names
