"""Parsing of the rows of a text file with pandas.

Plain numeric columns, the common case, come directly from its C parser. Other columns are parsed as
text, and so is a numeric column whose conversion would lose information.
"""

import io
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from regstudio.base.errors import StudioError
from regstudio.base.memory import iter_chunks
from regstudio.data.options import DECIMAL_MARKS, SEPARATORS, DecimalMark, Separator
from regstudio.data.reading import numbers, size_limits
from regstudio.data.reading.cells import Array, NativeColumn, RawColumn, TextColumn
from regstudio.data.reading.header import RawRow
from regstudio.data.reading.missing_markers import DEFAULT_MISSING_MARKERS
from regstudio.data.reading.separators import read_multiline_row

_BLOCK_BYTES = 4_000_000
_NEWLINE, _QUOTE = b'\n"'


class RowIndex(NamedTuple):
    """The position of each row in a text file, which preserves its original line number."""

    start_lines: Array  # 0-based
    byte_offsets: Array  # the start of each row, followed by the end of the data
    overlong_mask: Array  # has more cells than the header
    short_mask: Array  # has fewer cells than the majority of rows
    overlong_cells: list[list[str]]
    column_count: int  # including remark columns beyond the header


def locate_rows(
    data: bytes,
    skip_lines: int,
    separator: Separator,
    width: int,
    has_remarks: Callable[[list[str]], bool],
) -> RowIndex:
    """Return the RowIndex of `data` after the first `skip_lines` lines.

    Cell counting is vectorized. Only lines with irregular quotes or extra cells are parsed here.
    """
    octets, character = np.frombuffer(data, np.uint8), ord(SEPARATORS[separator])
    line_ends = [
        np.flatnonzero(octets[chunk] == _NEWLINE) + chunk.start
        for chunk in iter_chunks(len(data), 4)
    ]
    starts = np.concatenate([[-1], *line_ends]) + 1
    block_counts = [
        _count_cells(
            octets[starts[first] : starts[end]], starts[first : end + 1] - starts[first], character
        )
        for first, end in iter_block_ranges(starts)
    ]
    cell_counts, irregular = (np.concatenate(parts) for parts in zip(*block_counts, strict=True))
    # A separator at the end of each line is common, and adds no cell.
    needs_parsing = irregular | (cell_counts - (octets[starts[1:] - 2] == character) > width)
    is_row_start = np.arange(len(needs_parsing)) >= skip_lines
    overlong_mask = np.zeros(len(needs_parsing), bool)
    overlong_cells, column_count = [], width
    stream = io.BytesIO(data)
    lines = map(bytes.decode, stream)
    for line in np.flatnonzero(needs_parsing).tolist():
        if is_row_start[line]:
            stream.seek(starts[line])
            row, row_lines = read_multiline_row(lines, separator, line + 1)
            is_row_start[line + 1 : line + len(row_lines)] = False
            cell_counts[line] = len(row)
            filled_width = max((i for i, cell in enumerate(row, 1) if cell.strip()), default=0)
            if filled_width > width and separator != "spaces" and has_remarks(row):
                column_count = max(column_count, filled_width)
            elif filled_width > width:
                overlong_mask[line] = True
                # Join the extra cells into the last one, so that the row can be written back.
                last_cell = SEPARATORS[separator].join(row[width - 1 :])
                overlong_cells.append([*row[: width - 1], last_cell])
    first = np.flatnonzero(is_row_start).astype(np.int64)
    modal_width = np.bincount(
        np.minimum(cell_counts[first], width).astype(np.intp), minlength=1
    ).argmax()
    offsets = np.append(starts[first], len(data))
    return RowIndex(
        first,
        offsets,
        overlong_mask[first],
        cell_counts[first] < modal_width,
        overlong_cells,
        column_count,
    )


def iter_block_ranges(offsets: Array) -> Iterator[tuple[int, int]]:
    """Return line or row ranges of about _BLOCK_BYTES. `offsets` includes the final end."""
    boundaries = np.searchsorted(offsets, np.arange(offsets[0], offsets[-1], _BLOCK_BYTES))
    return pairwise(sorted({*boundaries.tolist(), len(offsets) - 1}))


def _count_cells(octets: Array, starts: Array, separator: int) -> tuple[Array, Array]:
    """Return each line's cell count and whether it has quotes that do not enclose whole cells."""
    separators = np.flatnonzero(octets == separator)
    cell_counts = np.diff(np.searchsorted(separators, starts)) + 1
    quotes = np.flatnonzero(octets == _QUOTE)
    quote_counts = np.diff(np.searchsorted(quotes, starts))
    irregular = quote_counts % 2 == 1
    paired_quotes = quotes[np.repeat(~irregular, quote_counts)]
    opening, closing = paired_quotes[::2], paired_quotes[1::2]
    line = np.searchsorted(starts, opening, side="right") - 1
    irregular[line[~np.isin(octets[opening - 1], [separator, _NEWLINE, _QUOTE])]] = True
    quoted_counts = np.searchsorted(separators, closing) - np.searchsorted(separators, opening)
    return cell_counts - np.bincount(line, quoted_counts, len(cell_counts)).astype(
        np.intp
    ), irregular


# From 3.1, pandas always rounds correctly and warns of this option.
_ROUND_TRIP_OPTIONS = {"float_precision": "round_trip"} if pd.__version__.startswith("3.0.") else {}
_PLAIN_NUMBER_PATTERNS = {
    mark: re.compile(
        rf"(?:(?:[-+]?(?:[0-9]++[{mark}]?[0-9]*|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?)?\n)*+"
    )
    for mark in DECIMAL_MARKS.values()
}


@dataclass(frozen=True, eq=False)
class BodyParser:
    """Parser of the rows below the header, which processes `data` in blocks."""

    name: str
    data: bytes
    byte_offsets: Array  # the start of each row, followed by the end of the data
    usable_mask: Array
    separator: Separator
    column_count: int
    head_rows: list[RawRow]

    def fetch_columns(self, text_indices: Collection[int]) -> list[RawColumn]:
        """Return every column, as numbers where that is lossless and not in `text_indices`."""
        numeric = {
            i: column for i, column in self._numeric_columns.items() if i not in text_indices
        }
        text_column_indices = set(range(self.column_count)) - numeric.keys()
        self._check_size_limits(text_column_indices)
        columns = self._parse_columns(range(self.column_count), numeric)
        reparse_indices = [i for i in range(self.column_count) if i not in columns]
        marker_indices = [i for i in numeric if i in columns and numeric[i].missing_markers]
        # A row of missing-value markers is data. Only its text distinguishes it from an empty row.
        if (
            marker_indices
            and np.logical_and.reduce([c.compute_blank_mask() for c in columns.values()]).any()
        ):
            reparse_indices += marker_indices
        if reparse_indices:
            self._check_size_limits(text_column_indices.union(reparse_indices))
            columns |= self._parse_columns(reparse_indices, {})
        ordered_columns = [columns[i] for i in range(self.column_count)]
        return (
            ordered_columns
            if self.usable_mask.all()
            else [column.take_rows(self.usable_mask) for column in ordered_columns]
        )

    @cached_property
    def _head_cells(self) -> list[list[str]]:
        padded = [row.cells + [""] * (self.column_count - len(row.cells)) for row in self.head_rows]
        return [[cells[i] for cells in padded] for i in range(self.column_count)]

    @cached_property
    def _column_marks(self) -> list[DecimalMark | None]:
        """The decimal mark of each column's leading cells, or None if it is ambiguous."""
        return [_infer_decimal_mark(cells[:20]) for cells in self._head_cells]

    @cached_property
    def _decimal_mark(self) -> DecimalMark | None:
        """The decimal mark of the whole file, or None if 1.234 would be ambiguous."""
        marks = set(filter(None, self._column_marks))
        if not marks and self.separator in ("comma", "spaces"):
            return "point"
        return marks.pop() if len(marks) == 1 else None

    @property
    def _decimal_character(self) -> str:
        return DECIMAL_MARKS[self._decimal_mark or "point"]

    @cached_property
    def _numeric_columns(self) -> dict[int, NativeColumn]:
        """The columns that start with plain numbers, by index, with empty value arrays."""
        numeric = {}
        for i, cells in enumerate(self._head_cells):
            texts = "".join(f"{cell}\n" for cell in cells if cell not in DEFAULT_MISSING_MARKERS)
            if _PLAIN_NUMBER_PATTERNS[self._decimal_character].fullmatch(texts):
                markers = tuple(sorted(DEFAULT_MISSING_MARKERS.intersection(cells)))
                numeric[i] = NativeColumn(np.empty(0), self._column_marks[i], markers)
        return numeric

    def _check_size_limits(self, text_indices: set[int]) -> None:
        """Raise StudioError if the table is too large with `text_indices` parsed as text."""
        row_count = len(self.usable_mask)
        strings_per_row = sum(len(set(self._head_cells[i])) for i in text_indices) / max(
            1, len(self.head_rows)
        )
        row_bytes = (
            self.column_count * size_limits.CELL_BYTES + strings_per_row * size_limits.STRING_BYTES
        )
        size_limits.check_table_size(
            self.name,
            row_count,
            self.column_count,
            2 * len(self.data) + row_count * row_bytes,
            can_sample=True,
        )

    def _iter_blocks(self) -> Iterator[tuple[bytes, int]]:
        """Yield each block of rows, with a header, and its row count, to bound parser memory."""
        header = (
            SEPARATORS[self.separator].join(map(str, range(self.column_count))).encode() + b"\n"
        )
        for first, end in iter_block_ranges(self.byte_offsets):
            yield header + self.data[self.byte_offsets[first] : self.byte_offsets[end]], end - first

    def _parse_columns(
        self, indices: Collection[int], numeric: dict[int, NativeColumn]
    ) -> dict[int, RawColumn]:
        """Parse the columns at `indices`, omitting numeric columns that would lose information."""
        chunks: dict[int, list[Array]] = {i: [] for i in indices}
        for block, row_count in self._iter_blocks() if indices else ():
            zero_padded = bool(numeric) and _has_leading_zeros(block, SEPARATORS[self.separator])
            round_trip = bool(numeric and _ROUND_TRIP_OPTIONS) and _has_long_numbers(
                block, self._decimal_character
            )
            if round_trip and self._decimal_mark == "comma" and b"." in block:
                # The round-trip converter would parse a thousands point as a decimal point.
                return self._parse_columns([i for i in indices if i not in numeric], {})
            frame = self._parse_block(block, row_count, list(chunks), numeric, round_trip)
            for label, column in frame.items():
                i, values = int(label), column.to_numpy()
                if i not in numeric or self._is_lossless(values, zero_padded):
                    chunks[i].append(values)
                else:
                    del chunks[i]
            if not chunks:
                break
        columns: dict[int, RawColumn] = {}
        for i in list(chunks):
            values = np.concatenate(
                chunks.pop(i) or [np.empty(0)], dtype=float if i in numeric else object
            )
            columns[i] = (
                NativeColumn(values, numeric[i].decimal_mark, numeric[i].missing_markers)
                if i in numeric
                else TextColumn.from_texts(values)
            )
        return columns

    def _parse_block(
        self,
        block: bytes,
        row_count: int,
        indices: list[int],
        numeric: dict[int, NativeColumn],
        round_trip: bool,
    ) -> pd.DataFrame:
        """Parse `block` with pandas. Raise StudioError unless it has `row_count` rows."""
        try:
            frame = pd.read_csv(
                io.BytesIO(block),
                sep=SEPARATORS[self.separator],
                decimal=self._decimal_character,
                usecols=indices,
                index_col=False,
                dtype={str(i): object for i in indices if i not in numeric},
                na_values={
                    str(i): ["", *numeric[i].missing_markers] for i in indices if i in numeric
                },
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                **(_ROUND_TRIP_OPTIONS if round_trip else {}),
            )
        except pd.errors.ParserError:
            frame = ()
        if len(frame) != row_count:
            raise StudioError(
                f'The quotation marks (") in “{self.name}” do not pair up, so its rows cannot be '
                "told apart. Save it again from a spreadsheet, or remove them."
            )
        return frame

    def _is_lossless(self, values: Array, zero_padded: bool) -> bool:
        """Return whether `values` preserve all the information in their text."""
        if values.dtype.kind not in ("if" if self._decimal_mark else "i"):
            return False
        max_magnitude = np.fmax.reduce(np.abs(values.astype(float)))
        if np.isinf(max_magnitude):
            return False
        may_be_identifiers = zero_padded or max_magnitude >= 2**53
        return not (may_be_identifiers and np.array_equal(values, np.round(values), equal_nan=True))


def _infer_decimal_mark(cells: list[str]) -> DecimalMark | None:
    """Return the only decimal mark that `cells` imply, if at least 75% of them are numbers."""
    formats = [
        numbers.detect_number_format(cell) for cell in set(cells) - DEFAULT_MISSING_MARKERS if cell
    ]
    marks = {fmt.decimal_marks[0] for fmt in formats if fmt and len(fmt.decimal_marks) == 1}
    return marks.pop() if len(marks) == 1 and 4 * formats.count(None) <= len(formats) else None


def _has_leading_zeros(block: bytes, separator: str) -> bool:
    return bool(re.search(rf'0(?<=[\n "{separator}]0)[0-9]'.encode(), block))


def _has_long_numbers(block: bytes, mark: str) -> bool:
    """Return whether `block` has an exponent or over 15 digits, where pandas 3.0 is inexact."""
    shapes = block.translate(bytes.maketrans(f"E{mark}012345678".encode(), b"e" + b"9" * 10))
    return b"9" * 16 in shapes or bool(re.search(rb"e(?<=9e)", shapes))
