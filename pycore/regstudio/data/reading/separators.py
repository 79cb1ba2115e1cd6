"""Row splitting and separator detection for text files."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from regstudio.base.errors import StudioError
from regstudio.data.options import SEPARATORS, Separator
from regstudio.data.reading.header import HEAD_ROW_COUNT, RawRow, is_number_or_date

_SEP_DIRECTIVE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_SEPARATOR_NAMES = {character: name for name, character in SEPARATORS.items()}
csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))


def iter_rows(lines: Iterable[str], separator: Separator) -> Iterator[RawRow]:
    """Yield the rows of `lines`. A row spans several lines if a quoted cell has line breaks."""
    reader = csv.reader(lines, delimiter=SEPARATORS[separator], skipinitialspace=True)
    previous_line = 0
    for cells in reader:
        if separator == "spaces" and cells and not cells[-1]:
            cells.pop()
        yield RawRow(previous_line + 1, reader.line_num, cells)
        previous_line = reader.line_num


def read_multiline_row(
    lines: Iterator[str], separator: Separator, line_number: int
) -> tuple[list[str], list[str]]:
    """Return the next row's cells and the lines consumed. `line_number` is for errors."""
    row_lines: list[str] = []

    def record_lines() -> Iterator[str]:
        for text in lines:
            row_lines.append(text)
            yield text
        raise build_open_quote_error(line_number)

    cells = next(iter_rows(record_lines(), separator)).cells
    # A stray quote consumes rows up to the next quote, which strict parsing rejects as mid-cell.
    if len(row_lines) > 1:
        try:
            trimmed = (
                re.sub(r'" +', '"', text) if separator != "spaces" else text for text in row_lines
            )
            list(
                csv.reader(
                    trimmed, delimiter=SEPARATORS[separator], skipinitialspace=True, strict=True
                )
            )
        except csv.Error:
            raise build_open_quote_error(line_number) from None
    return cells, row_lines


def build_open_quote_error(line_number: int) -> StudioError:
    return StudioError(
        f'A quotation mark (") on line {line_number} is not closed, so the rows after it cannot '
        "be told apart. Close or remove it."
    )


def parse_sep_directive(line: str) -> Separator | None:
    """Return the separator that an Excel directive such as "sep=;" declares, or None."""
    match = _SEP_DIRECTIVE.fullmatch(line)
    return _SEPARATOR_NAMES.get(match[1]) if match else None


def detect_separator(lines: list[str]) -> Separator:
    """Return the separator with the most equal-width rows; in a tie, the one rarest in text."""
    if declared_separator := parse_sep_directive(lines[0]):
        return declared_separator
    lines = [line for line in lines[:HEAD_ROW_COUNT] if line.strip()]
    text = "".join(lines)
    scores = {
        name: _count_consistent_rows(lines, name)
        for name, character in SEPARATORS.items()
        if character in text
    }
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    # One column: use any separator that does not split its cells.
    has_no_commas = all(len(row.cells) == 1 for row in iter_rows(lines, "comma"))
    return "comma" if has_no_commas else "semicolon" if ";" not in text else "tab"


def _count_consistent_rows(lines: list[str], separator: Separator) -> int:
    """Return the number of rows of the modal width, or 0 if `separator` is implausible."""
    rows = [row.cells for row in islice(iter_rows(lines, separator), HEAD_ROW_COUNT)]
    width_counts = Counter(len(cells) for cells in rows[len(rows) // 2 :])
    width = max(width_counts, key=lambda width: (width_counts[width], width))
    if width < 2:
        return 0
    # The header and the rows may differ by a separator at the end.
    has_trailing = rows[-1][-1:] == [""] and width > 2
    consistent_rows = [
        cells
        for cells in rows
        if len(cells) == width
        or cells[width:] == [""]
        or (has_trailing and len(cells) == width - 1)
    ]
    if separator == "spaces":
        cells = consistent_rows[-1]
        is_unsplit = any(
            re.search(r"[,;|\t]", cell) and not is_number_or_date(cell) for cell in cells
        )
        if is_unsplit or not any(map(is_number_or_date, cells)):
            return 0
    if separator in ("comma", "spaces") and len(rows[0]) == 1:
        # Under a single name, 1,5 and 31 Jan 2024 are single values.
        character = SEPARATORS[separator]
        if all(is_number_or_date(character.join(cells)) for cells in consistent_rows[:12]):
            return 0
    return len(consistent_rows)
