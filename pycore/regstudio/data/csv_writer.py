"""CSV output that spreadsheets parse correctly, with escaping against formula injection."""

import codecs
import re

import pandas as pd

from regstudio.base.memory import iter_chunks
from regstudio.data.cell_text import format_cell_value, to_object_array

_FORMULA_PREFIX = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r]")
# A spreadsheet configured with a different delimiter starts a new cell after each occurrence,
# even inside quotes. Group 1 is the delimiter.
_EMBEDDED_FORMULA = re.compile(r'([,;\t\r\n])(?=(?:[^\S\t\r\n]|")*+[-=+@＝＋－＠])')
# Matches a potential formula in newline-joined cells. Plain negative numbers do not match.
_POSSIBLE_FORMULA = re.compile(r"\n(?!-[0-9.,]++\n)(?:[^\S\n]*+[-=+@＝＋－＠]|\t)")
# Signed cells that are not formulas: numbers, and bare signs that denote a missing value.
_SAFE_SIGNED_CELL = re.compile(
    r" *(?:[-+][$€£¥]?[0-9.,'\xa0\u202f ]++(?:[eE][-+]?[0-9]+)? ?[%$€£¥]?|-+|\+) *"
)


def to_csv(frame: pd.DataFrame) -> bytes:
    """Encode `frame` as comma-separated values with decimal points, without its index."""
    return encode_csv(frame, ",", ".")


def encode_csv(frame: pd.DataFrame, separator: str, decimal: str) -> bytes:
    """Encode `frame` as UTF-8 CSV. Cells are joined directly: `csv.writer` is 1.4 to 2x slower."""
    header = separator.join(
        _escape_cell(format_cell_value(name), separator) for name in frame.columns
    )
    parts = [f"{header}\n".encode(errors="replace")]
    for chunk in iter_chunks(len(frame), 50 * frame.shape[1]):
        columns = [
            _format_column(column, separator, decimal) for _, column in frame.iloc[chunk].items()
        ]
        # A row with a single empty cell is quoted, to distinguish it from a blank line.
        lines = [line or '""' for line in map(separator.join, zip(*columns, strict=True))]
        parts.append("\n".join([*lines, ""]).encode(errors="replace"))
    # Without a BOM, Excel decodes the file with the system's default encoding.
    return b"".join(parts if all(map(bytes.isascii, parts)) else [codecs.BOM_UTF8, *parts])


def _format_column(column: pd.Series, separator: str, decimal: str) -> list[str]:
    """Return the escaped text of each cell of `column`, formatting each distinct value once."""
    codes, unique_values = pd.factorize(column)
    if column.dtype.kind == "f":
        texts = [text.removesuffix(".0") for text in map(repr, unique_values.tolist())]
        texts = texts if decimal == "." else [text.replace(".", decimal) for text in texts]
    else:
        texts = list(map(format_cell_value, unique_values.to_numpy(object).tolist()))
    if (column.dtype.kind not in "iuf" or decimal == separator) and not _needs_no_escaping(
        texts, separator
    ):
        texts = [_escape_cell(text, separator) for text in texts]
    return list(to_object_array([*texts, ""])[codes].tolist())


def _needs_no_escaping(texts: list[str], separator: str) -> bool:
    """Return True only if `_escape_cell` would change none of `texts`, in one fast bulk check."""
    lines = "\n".join(["", *texts, ""])
    needs_quotes = lines.count("\n") > len(texts) + 1 or any(
        character in lines for character in (separator, *'"\r')
    )
    # "|" is not a delimiter in `_EMBEDDED_FORMULA`; `_POSSIBLE_FORMULA` covers each cell's start.
    return not (
        needs_quotes or _POSSIBLE_FORMULA.search(lines) or _EMBEDDED_FORMULA.search("|".join(texts))
    )


def _escape_embedded_formula(match: re.Match[str]) -> str:
    """Return the matched delimiter, plus an apostrophe unless the next field is a safe value."""
    end = match.string.find(match[1], match.end())
    field = match.string[match.end() : end if end >= 0 else None]
    return match[1] if _SAFE_SIGNED_CELL.fullmatch(field) else match[1] + "'"


def _escape_cell(text: str, separator: str) -> str:
    """Prefix potential formulas in `text` with an apostrophe, and quote it if CSV requires it."""
    if _FORMULA_PREFIX.match(text) and not _SAFE_SIGNED_CELL.fullmatch(text):
        text = "'" + text
    text = _EMBEDDED_FORMULA.sub(_escape_embedded_formula, text)
    if '"' in text or separator in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text
