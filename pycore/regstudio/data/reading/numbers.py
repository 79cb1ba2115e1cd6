"""Parsing of formatted numbers: decimal marks, thousands separators, signs and units.

Cells are grouped by shape ("$1,234.50" has the shape "$9,999.99"). A column has few shapes, so
the slow pattern matching is done a few times and the rest is done in bulk.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from regstudio.data.options import DECIMAL_MARKS, DecimalMark
from regstudio.data.reading.cells import Array, group_by_shape, join_texts

_ASCII_TRANSLATION = str.maketrans(
    "０１２３４５６７８９．，－＋％−–’\xa0\u2009\u202f", "0123456789.,-+%--'   "
)
LIMIT_SIGNS = tuple("<>≤≥")
_SHAPE_TRANSLATION = str.maketrans("0123456789\x01", "99999999990")
_LEADING_ZERO = re.compile(r"0(?<![0-9.,' ]0)|0(?<=[^0-9] 0)")
_CURRENCY_PATTERN = (
    r"[A-Z]{0,2}[$€£¥₹₩₽₺₪￥]|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr)"
)
_LETTER_PATTERN = r"[^\W\d_]"
_UNIT_PATTERN = (
    rf"(?:{_LETTER_PATTERN}|[%‰°$€£¥₹₩₽₺₪℃℉㎡]|/{_LETTER_PATTERN})"
    rf"(?:{_LETTER_PATTERN}|[%°/·*]|(?:(?<=m)|\^)9){{0,11}}"
)
_NUMBER_PATTERN = re.compile(
    rf"'?(?P<open>\()?(?P<sign>[-+])? ?(?P<currency>{_CURRENCY_PATTERN})? ?(?P<inner>[-+(])?"
    r"(?P<digits>(?P<body>[.,]?[09](?:[09.,' ]*[09])?[.,]?)(?:[eED][-+]?[09]+)?)"
    rf"(?P<after>-)?(?P<gap> ?)(?P<unit>{_UNIT_PATTERN})?(?P<close>\))?"
)
# The integer part is ungrouped, in thousands, or in Indian lakhs (12,34,567).
_MANTISSA_PATTERNS = {
    "point": re.compile(r"(?:[09]*|9{1,3}([,' ])999(?:\1(?:999))*|99?(?:,99)+,999)(?:\.9*)?"),
    "comma": re.compile(r"(?:[09]*|9{1,3}([.' ])999(?:\1(?:999))*)(?:,9*)?"),
}
_FLOAT_TRANSLATIONS = {
    "point": str.maketrans("D", "e", ",' "),
    "comma": str.maketrans("D,", "e.", ".' "),
}


class NumberFormat(NamedTuple):
    """The format shared by all cells of one shape."""

    digit_slice: slice
    is_negative: bool
    unit: str
    has_attached_unit: bool  # letters follow the digits directly, as in 12abc
    decimal_marks: tuple[DecimalMark, ...]  # the decimal marks under which it is a number
    ambiguous_mark: DecimalMark | None  # the mark in it, if that could be decimal or thousands
    is_digits_only: bool  # nothing but digits
    is_zero_padded: bool  # 007


def _compute_shapes(joined_texts: str) -> list[str]:
    """Return the shape of each NUL-separated text: digits become 9, but a leading zero stays 0."""
    # A zero that starts a number is kept, since 0,435 cannot be a number of thousands.
    return (
        _LEADING_ZERO.sub("\x01", joined_texts.replace("\x01", "?"))
        .translate(_SHAPE_TRANSLATION)
        .split("\0")
    )


@lru_cache(4096)
def _parse_shape(shape: str) -> NumberFormat | None:
    """Return the number format of `shape`, or None if it is not a number."""
    match = _NUMBER_PATTERN.fullmatch(shape) if len(shape) < 400 else None
    if not match:
        return None
    signs = [sign for sign in match.group("open", "sign", "inner", "after") if sign]
    body, unit = match["body"], match["unit"] or ""
    marks = tuple(mark for mark in DECIMAL_MARKS if _MANTISSA_PATTERNS[mark].fullmatch(body))
    if not marks or len(signs) > 1 or ("(" in signs) != bool(match["close"]):
        return None
    present_marks = [mark for mark, character in DECIMAL_MARKS.items() if character in body]
    is_digits_only = shape.isdigit()
    return NumberFormat(
        digit_slice=slice(*match.span("digits")),
        is_negative=signs in (["-"], ["("]),
        unit=(match["currency"] or "") + unit,
        has_attached_unit=unit[:1].isalpha() and not match["gap"],
        decimal_marks=marks,
        ambiguous_mark=present_marks[0] if present_marks and len(marks) == 2 else None,
        is_digits_only=is_digits_only,
        is_zero_padded=is_digits_only and len(shape) > 1 and shape[0] == "0",
    )


def strip_limit_sign(text: str) -> str:
    """Return `text` without a leading inequality sign, so that <0.01 becomes 0.01."""
    return text.lstrip("<>≤≥= ") if text.startswith(LIMIT_SIGNS) else text


def detect_number_format(text: str) -> NumberFormat | None:
    """Return the number format of `text`, or None if it is not a number."""
    return _parse_shape(_compute_shapes(join_texts([text]).translate(_ASCII_TRANSLATION))[0])


@dataclass(frozen=True)
class NumberProfile:
    """The number formats of a column's distinct cells. Counts are row counts."""

    normalized_texts: list[str]
    format_groups: list[tuple[NumberFormat, Array]]
    unit: str
    unambiguous_counts: Counter[DecimalMark]  # cells that are numbers under this mark only
    ambiguous_counts: Counter[DecimalMark]  # cells such as 1.234, by the mark in them
    has_identifier_codes: bool  # integers that would lose leading zeros or digits

    @property
    def decimal_mark(self) -> DecimalMark | None:
        """The decimal mark of the majority of unambiguous cells, or None in a tie."""
        point, comma = self.unambiguous_counts["point"], self.unambiguous_counts["comma"]
        return None if point == comma else "point" if point > comma else "comma"

    def parse_values(self, mark: DecimalMark) -> Array:
        """Return the value of each distinct cell, or NaN if it is not a number under `mark`."""
        values = np.full(len(self.normalized_texts), np.nan)
        for fmt, indices in self.format_groups:
            if mark in fmt.decimal_marks:
                digits = "\0".join(
                    [self.normalized_texts[i][fmt.digit_slice] for i in indices.tolist()]
                )
                parsed = np.array(digits.translate(_FLOAT_TRANSLATIONS[mark]).split("\0"), float)
                values[indices] = -parsed if fmt.is_negative else parsed
        return values


def profile_numbers(texts: Array, counts: Array) -> NumberProfile:
    """Profile the number formats of `texts`, ignoring those whose row count in `counts` is 0."""
    joined = join_texts(texts).translate(_ASCII_TRANSLATION)
    ascii_texts = joined.split("\0")
    groups = [
        (fmt, used)
        for shape, indices in group_by_shape(_compute_shapes(joined))
        if (fmt := _parse_shape(shape)) and len(used := indices[counts[indices] > 0])
    ]
    unit = _find_dominant_unit(groups, counts)
    # Beside 5%, a bare 0.05 could be either scale.
    valid_units = {unit} if unit == "%" else {unit, ""}
    groups = [(fmt, indices) for fmt, indices in groups if fmt.unit in valid_units]
    unambiguous_counts: Counter[DecimalMark] = Counter()
    ambiguous_counts: Counter[DecimalMark] = Counter()
    for fmt, indices in groups:
        if fmt.ambiguous_mark:
            ambiguous_counts[fmt.ambiguous_mark] += int(counts[indices].sum())
        elif len(fmt.decimal_marks) == 1:
            unambiguous_counts[fmt.decimal_marks[0]] += int(counts[indices].sum())
    has_codes = all(fmt.is_digits_only for fmt, _ in groups) and any(
        fmt.is_zero_padded
        or (fmt.digit_slice.stop > 15 and any(int(ascii_texts[i]) > 2**53 for i in indices))
        for fmt, indices in groups
    )
    if "9" in unit:  # the shape of m2 is m9
        unit, groups = _select_unit_exponent(ascii_texts, groups, counts)
    return NumberProfile(ascii_texts, groups, unit, unambiguous_counts, ambiguous_counts, has_codes)


def _select_unit_exponent(
    ascii_texts: list[str], groups: list[tuple[NumberFormat, Array]], counts: Array
) -> tuple[str, list[tuple[NumberFormat, Array]]]:
    """Return the most frequent unit of one shape (m2 or m3) and the groups filtered to it."""
    units = {
        i: ascii_texts[i].rstrip(")")[-len(fmt.unit) :]
        for fmt, indices in groups
        for i in (indices.tolist() if fmt.unit else ())
    }
    row_counts: Counter[str] = Counter()
    for i, cell_unit in units.items():
        row_counts[cell_unit] += int(counts[i])
    unit = row_counts.most_common(1)[0][0]
    filtered = (
        (f, indices[[units.get(i, unit) == unit for i in indices.tolist()]])
        for f, indices in groups
    )
    return unit, [(fmt, indices) for fmt, indices in filtered if len(indices)]


def _find_dominant_unit(groups: list[tuple[NumberFormat, Array]], counts: Array) -> str:
    """Return the unit of the most rows, preferring no unit in a tie."""
    row_counts: Counter[str] = Counter()
    for fmt, indices in groups:
        row_counts[fmt.unit] += int(counts[indices].sum())
    unit = max(row_counts, key=lambda unit: (row_counts[unit], not unit), default="")
    # One cell is not enough to distinguish 12abc from a number with a unit.
    is_single_cell = row_counts[unit] == 1 and any(
        f.has_attached_unit for f, _ in groups if f.unit == unit
    )
    return "" if is_single_cell else unit
