"""Detection of the header row among titles and comments, and of a units row below it."""

import re
from dataclasses import dataclass
from itertools import pairwise

from regstudio.base.errors import StudioError
from regstudio.base.notes import Fix, Note
from regstudio.data.cell_text import normalize_text
from regstudio.data.reading.cells import record_dropped_rows
from regstudio.data.reading.dates import is_date_like
from regstudio.data.reading.missing_markers import DEFAULT_MISSING_MARKERS
from regstudio.data.reading.numbers import detect_number_format, strip_limit_sign
from regstudio.data.table import DroppedRows

# The number of leading rows used to detect the layout.
HEAD_ROW_COUNT = 200
# Values of `DroppedRows.reason`.
PREAMBLE_REASON, UNITS_REASON, SUBHEADER_REASON = (
    "above the table",
    "units",
    "a second row of headings",
)

_HORIZONTAL_RULE = re.compile(r":?[-–—=]+:?")  # "no unit", or a line under the names
_CONDITION_MATCHERS = (
    re.compile(r"[0-9.,]+ ?[^\d.,%$€£]+").fullmatch,
    re.compile(r"(19|20)\d\d").fullmatch,
)
_UNIT_PATTERN = re.compile(
    r"[(\[].*[)\]]|\S*[/°%‰²³µμΩ$€£¥℃^]\S*|[yYmMdDhHsS]{2,4}(?:[-.: ][yYmMdDhHsS]{2,4})+"
    r"|[nucdhkMG]?m?(?:m[23]?|g|s|l|L|N|Nm|Pa|J|W|Wh|V|A|Ah|Hz|K|B|mol|bar|t|cal|eV|[oO]hm)"
    r"|(?i:min|h|hrs?|hours?|d|days?|weeks?|months?|y|yrs?|years?|sec|in|ft|mi|lbs?|oz|psi|ksi"
    r"|rpm|ppm|ppb|deg ?[cf]?|c|f|rad|db|hp|mph|mpg|ha|pcs|units?|count|usd|eur|gbp|chf|percent)"
)


@dataclass(frozen=True)
class RawRow:
    """The cells of one row, with its first and last line numbers (1-based)."""

    line: int
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class HeaderLayout:
    """The header, the units and the position at which the data starts."""

    header: RawRow | None
    units: list[str]
    data_rows: list[RawRow]  # the data rows among the leading rows
    end_line: int  # the last line above the data
    dropped_rows: list[DroppedRows]
    notes: list[Note]

    @property
    def header_line(self) -> int:
        return self.header.line if self.header else 0


def is_number_or_date(text: str) -> bool:
    """Return whether `text` is a number or a date rather than a name."""
    number_format = detect_number_format(strip_limit_sign(text))
    return not number_format.has_attached_unit if number_format else is_date_like(text)


def detect_header(name: str, head_rows: list[RawRow], header_row: int | None) -> HeaderLayout:
    """Return the layout of `head_rows`. `header_row` is a line, 0 (no header) or None (detect)."""
    rows = [
        RawRow(row.line, row.last_line, [normalize_text(cell) for cell in row.cells])
        for row in head_rows
    ]
    rows = [row for row in rows if any(row.cells)]
    if not rows:
        raise StudioError(f"“{name}” is empty. Save or export it again, and check what it holds.")
    detector = _HeaderDetector(rows)
    notes: list[Note] = []
    if header_row is None:
        index, has_header = detector.locate_header()
        if detector.is_group_header(index, has_header):
            text = f"Line {rows[index].line} is taken for headings of groups of columns."
            fixes = (_build_header_fix(rows[index]),)
            index, has_header, notes = index + 1, True, [Note(text, "warning", fixes=fixes)]
        else:
            notes = detector.build_header_warnings(rows[index], has_header)
    elif header_row == 0:
        index, has_header = rows.index(detector.wide_rows[0]), False
    else:
        lines = [row.line for row in rows]
        if header_row not in lines:
            raise StudioError(
                f"Line {header_row} of “{name}” is empty or past its end, so it is no header.",
                Fix("Find the header automatically", {"header_row": None}),
                option="header_row",
            )
        index, has_header = lines.index(header_row), True
    dropped_rows = record_dropped_rows(PREAMBLE_REASON, (row.line for row in rows[:index]))
    if not has_header:
        return HeaderLayout(None, [], rows[index:], rows[index].line - 1, dropped_rows, notes)
    header = next(row for row in head_rows if row.line == rows[index].line)
    units: list[str] = []
    if index + 2 < len(rows) and detector.is_units_row(rows[index + 1]):
        index += 1
        unit_cells = (cell.strip("()[] ") for cell in rows[index].cells)
        units = [
            "" if cell in DEFAULT_MISSING_MARKERS or _HORIZONTAL_RULE.fullmatch(cell) else cell
            for cell in unit_cells
        ]
        dropped_rows += record_dropped_rows(UNITS_REASON, [rows[index].line])
    elif index + 2 < len(rows) and detector.is_subheader(index + 1):
        index += 1
        dropped_rows += record_dropped_rows(SUBHEADER_REASON, [rows[index].line])
        text = f"The column names are taken from line {header.line}, not line {rows[index].line}."
        notes.append(Note(text, fixes=(_build_header_fix(rows[index]),)))
    elif (
        header_row is None and index + 2 < len(rows) and detector.has_column_names(rows[index + 1])
    ):
        text = f"Line {rows[index + 1].line} has words where the rows below it have values."
        notes.append(Note(text, "warning", fixes=(_build_header_fix(rows[index + 1]),)))
    return HeaderLayout(
        header, units, rows[index + 1 :], rows[index].last_line, dropped_rows, notes
    )


def _build_header_fix(row: RawRow) -> Fix:
    return Fix(f"Take the column names from line {row.line}", {"header_row": row.line})


def _count_words(cells: list[str]) -> int:
    return sum(len(cell.split()) for cell in cells)


def _get_nonempty_cells(row: RawRow) -> list[str]:
    return [cell for cell in row.cells if cell]


class _HeaderDetector:
    """Header heuristics, based on a profile of the lower rows, which contain no titles."""

    def __init__(self, rows: list[RawRow]) -> None:
        self.rows = rows
        lower_rows = rows[len(rows) // 2 :][-12:]
        self.value_column_indices = []  # the columns that hold numbers or dates
        self.column_count = 0
        for index in range(max(len(row.cells) for row in lower_rows)):
            cells = [cell for row in lower_rows for cell in row.cells[index : index + 1] if cell]
            self.column_count += 4 * len(cells) > len(lower_rows)
            nonmissing = [cell for cell in cells if cell not in DEFAULT_MISSING_MARKERS]
            if nonmissing and 2 * sum(map(is_number_or_date, nonmissing)) >= len(nonmissing):
                self.value_column_indices.append(index)
        self.wide_rows = [row for row in rows if self._is_wide_row(row)] or rows

    def _is_wide_row(self, row: RawRow) -> bool:
        """Return whether `row` fills more than half of the columns or follows an unnamed index."""
        filled_count = len(_get_nonempty_cells(row))
        has_unnamed_index = len(row.cells) == 2 and not row.cells[0]
        return 2 * filled_count > self.column_count or has_unnamed_index

    def _get_value_column_cells(self, row: RawRow) -> list[str]:
        cells = (row.cells[index] for index in self.value_column_indices if index < len(row.cells))
        return [cell for cell in cells if cell and cell not in DEFAULT_MISSING_MARKERS]

    def has_column_names(self, row: RawRow) -> bool:
        """Return whether `row` has only text in the columns of numbers or dates."""
        cells = self._get_value_column_cells(row)
        return bool(cells) and not any(map(is_number_or_date, cells))

    def is_units_row(self, row: RawRow) -> bool:
        """Return whether `row` is a horizontal rule or consists mainly of units."""
        if all(_HORIZONTAL_RULE.fullmatch(cell) for cell in _get_nonempty_cells(row)):
            return True
        cells = self._get_value_column_cells(row)
        unit_count = sum(len(cell) < 30 and bool(_UNIT_PATTERN.fullmatch(cell)) for cell in cells)
        return self.has_column_names(row) and 2 * unit_count >= len(cells)

    def is_subheader(self, row_index: int) -> bool:
        """Return whether the row has names that never recur below, two or more of them atypical."""
        row = self.rows[row_index]
        if not self.has_column_names(row):
            return False
        atypical_cells = set(self._get_value_column_cells(row))
        for index, cell in enumerate(row.cells):
            below = [
                c for other in self.rows[row_index + 1 :] for c in other.cells[index : index + 1]
            ]
            if cell and cell in below:
                return False
            # A new value in a column with few categories is atypical too.
            if cell and cell not in DEFAULT_MISSING_MARKERS and 4 * len(set(below)) <= len(below):
                atypical_cells.add(cell)
        return len(atypical_cells) > 1

    def is_group_header(self, row_index: int, has_header: bool) -> bool:
        """Return whether the row labels groups of columns that the next row names."""
        if row_index + 2 >= len(self.rows):
            return False
        upper, lower, third = self.rows[row_index : row_index + 3]
        groups, names = _get_nonempty_cells(upper), _get_nonempty_cells(lower)
        if len(names) < len(groups) or self.is_units_row(lower):
            return False
        if self.is_units_row(third) and row_index + 3 < len(self.rows):
            return self.has_column_names(lower) or self._has_condition_names(lower)
        if len(set(names)) < len(set(groups)) or _count_words(names) > 2 * _count_words(
            groups
        ) + len(names):
            return False  # units of an unknown kind, or descriptions
        has_spans = has_header and len(set(groups)) < len(names)
        return self.is_subheader(row_index + 1) or (has_spans and self._has_condition_names(lower))

    def _has_condition_names(self, row: RawRow) -> bool:
        """Return whether `row` has names such as "7 d" or years, unlike the data below it."""
        cells = self._get_value_column_cells(row)
        values = [cell for cell in cells if is_number_or_date(cell)]
        below = [cell for other in self.rows[-3:] for cell in self._get_value_column_cells(other)]
        return len(set(values)) > 1 and any(
            all(map(matcher, values)) and not any(map(matcher, below))
            for matcher in _CONDITION_MATCHERS
        )

    def locate_header(self) -> tuple[int, bool]:
        """Return the index of the table's first row and whether that row is a header."""
        best_row: RawRow | None = None
        data_row_count = 0
        for previous_row, row in pairwise([self.rows[0], *self.rows]):
            after_gap = row.line > previous_row.last_line + 1
            if not self._is_wide_row(row):
                continue
            if not self.has_column_names(row):
                data_row_count += len(
                    _get_nonempty_cells(row)
                ) >= self.column_count and not _is_comment_row(row)
            elif best_row is None:
                if data_row_count == 0 or (after_gap and self.column_count == 2):
                    best_row, data_row_count = row, 0
            elif data_row_count == 0 and self._is_better_header(row, best_row, after_gap):
                best_row = row
            if data_row_count > (0 if best_row else 30):
                break
        if best_row:
            return self.rows.index(best_row), True
        non_comment_rows = (row for row in self.wide_rows if not _is_comment_row(row))
        first_row = next(non_comment_rows, self.wide_rows[0])
        return self.rows.index(first_row), not self._is_data_row(first_row)

    def _is_better_header(self, row: RawRow, best_row: RawRow, after_gap: bool) -> bool:
        """Return whether `row` is a more likely header than the earlier candidate `best_row`."""
        name_gain = len(set(_get_nonempty_cells(row))) - len(set(_get_nonempty_cells(best_row)))
        if name_gain > 0 and len(_get_nonempty_cells(best_row)) < self.column_count - 1:
            return True
        if self.is_units_row(row) and not after_gap:
            return False
        return name_gain > 0 or (name_gain == 0 and (after_gap or _is_comment_row(best_row)))

    def _is_data_row(self, row: RawRow) -> bool:
        """Return whether `row` is data, not numeric names (years, wavelengths or 0, 1, 2)."""
        cells = self._get_value_column_cells(row)
        later_rows = self.rows[self.rows.index(row) + 1 :]
        if not cells or not later_rows or not all(map(is_number_or_date, cells)):
            return False
        text_cells = [
            (i, cell)
            for i, cell in enumerate(row.cells)
            if cell and i not in self.value_column_indices
        ]
        if text_cells:
            return all(
                any(r.cells[i : i + 1] == [cell] for r in later_rows) for i, cell in text_cells
            )
        if not all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in cells):
            return True
        numbers = [int(cell) for cell in cells]
        steps = {current - previous for previous, current in pairwise(numbers)}
        return not (len(steps) == 1 and min(steps) > 0 and (numbers[0] == 0 or numbers[0] >= 100))

    def build_header_warnings(self, row: RawRow, has_header: bool) -> list[Note]:
        """Return a warning if there is no header or the header contains numbers."""
        if not has_header:
            text = f"Line {row.line} looks like data, so the columns are named by number."
            fix = _build_header_fix(row)
        elif (
            (cells := self._get_value_column_cells(row))
            and all(map(is_number_or_date, cells))
            and row != self.rows[-1]
        ):
            text = f"The column names are taken from line {row.line}, although it holds numbers."
            fix = Fix("Read it as data", {"header_row": 0})
        else:
            return []
        return [Note(text, "warning", fixes=(fix,))]


def _is_comment_row(row: RawRow) -> bool:
    """Return whether `row` is a comment or export metadata such as "Operator:"."""
    first_cell = row.cells[0]
    return first_cell.startswith(("# ", "//")) or first_cell.endswith(":")
