"""Untyped cells: the intermediate representation of every file format."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from regstudio.base.notes import Note
from regstudio.data.cell_text import (
    deduplicate_names,
    format_cell_value,
    normalize_text,
    to_object_array,
)
from regstudio.data.options import DecimalMark
from regstudio.data.table import DroppedRows, FileLayout, MalformedRow

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A dictionary-encoded column, so that each distinct cell is processed only once."""

    codes: Array  # for each row, its index in `raw_texts`
    raw_texts: Array
    # The value of each numeric cell in a mixed workbook or DataFrame column; NaN for text cells.
    native_numbers: Array | None = None

    @classmethod
    def from_texts(cls, texts: Array) -> TextColumn:
        codes, uniques = pd.factorize(texts)
        return cls(codes.astype(np.int32), uniques)

    @classmethod
    def from_values(cls, values: Array) -> TextColumn:
        """Encode an object array of mixed types, preserving the values of its numbers."""
        values = np.where(pd.isna(values), "", values)
        types = set(map(type, values))
        if types <= {str}:
            return cls.from_texts(values)
        # Format booleans first: True equals 1, so `factorize` would give both the same code.
        values = to_object_array([v if _is_number(v) else format_cell_value(v) for v in values])
        codes, uniques = pd.factorize(values)
        native_numbers = np.array([np.nan if isinstance(v, str) else v for v in uniques], float)
        return cls(
            codes.astype(np.int32),
            to_object_array([format_cell_value(v) for v in uniques]),
            native_numbers,
        )

    @cached_property
    def texts(self) -> Array:
        return to_object_array([normalize_text(text) for text in self.raw_texts])

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.codes, minlength=len(self.raw_texts))

    def compute_blank_mask(self) -> Array:
        return (self.texts == "")[self.codes]

    def get_text(self, row: int) -> str:
        return self.texts[self.codes[row]]

    def take_rows(self, rows: Array) -> TextColumn:
        codes, used_codes = pd.factorize(self.codes[rows])
        native_numbers = None if self.native_numbers is None else self.native_numbers[used_codes]
        return TextColumn(codes.astype(np.int32), self.raw_texts[used_codes], native_numbers)

    def to_text_column(self) -> TextColumn:
        return self


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)


@dataclass(frozen=True, eq=False)
class NativeColumn:
    """A column that is already numbers or dates and needs no parsing."""

    array: Array
    decimal_mark: DecimalMark | None = None  # set if its cells are unambiguous
    missing_markers: tuple[str, ...] = ()  # the missing-value markers that occur in it

    def compute_blank_mask(self) -> Array:
        return np.isnan(self.array)

    def get_text(self, row: int) -> str:
        return NativeColumn(self.array[[row]]).to_text_column().get_text(0)

    def take_rows(self, rows: Array) -> NativeColumn:
        return replace(self, array=self.array[rows])

    def to_text_column(self) -> TextColumn:
        is_date = self.array.dtype.kind == "M"
        return TextColumn.from_values(
            (self.array.astype("M8[us]") if is_date else self.array).astype(object)
        )


RawColumn = TextColumn | NativeColumn


@dataclass(eq=False)
class RawCells:
    """The untyped rows below the header, with the file's layout."""

    name: str
    header: list[str]  # as written
    line_numbers: Array
    layout: FileLayout
    # Returns every column. Those at the indices passed stay text even if they are numeric.
    fetch_columns: Callable[[Collection[int]], list[RawColumn]]
    units: list[str] = field(default_factory=list)
    dropped_rows: list[DroppedRows] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    short_row_mask: Array | None = None  # rows with fewer cells than the majority
    categorical_indices: Collection[int] = ()  # columns with a categorical dtype in the source
    # Keyed by line number. These rows are not in `line_numbers`.
    malformed_rows: dict[int, MalformedRow] = field(default_factory=dict)
    source_index: pd.Index | None = None  # of a DataFrame

    @cached_property
    def column_names(self) -> list[str]:
        names = (" ".join(normalize_text(name).split()) for name in self.header)
        return deduplicate_names([name or f"column {i}" for i, name in enumerate(names, 1)])


def record_dropped_rows(reason: str, lines: Iterable[int]) -> list[DroppedRows]:
    """Return a list with one DroppedRows record for `lines`, or an empty list if there are none."""
    numbers = np.fromiter(lines, np.int64)
    return [DroppedRows(reason, len(numbers), tuple(numbers[:20].tolist()))] if len(numbers) else []


def join_texts(texts: Collection[str]) -> str:
    """Join `texts` with NUL, so that one string operation processes all of them."""
    joined = "\0".join(texts)
    if joined.count("\0") >= len(texts):
        return "\0".join(text.replace("\0", "?") for text in texts)
    return joined


def group_by_shape(shapes: list[str]) -> Iterator[tuple[str, Array]]:
    """Return an iterator of each distinct shape and its indices in `shapes`."""
    if len(shapes) == 1:
        return iter([(shapes[0], np.zeros(1, np.intp))])
    codes, unique_shapes = pd.factorize(to_object_array(shapes))
    indices = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return zip(unique_shapes, indices, strict=False)
