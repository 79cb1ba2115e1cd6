"""A parsed table: typed columns and metadata on how they were read."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np
import pandas as pd
from msgspec import Struct

from regstudio.base.errors import StudioError
from regstudio.base.notes import Note
from regstudio.data.options import (
    DEFAULT_READER_OPTIONS,
    ColumnKind,
    DateOrder,
    DecimalMark,
    ReaderOptions,
    Separator,
)


class ColumnFormat(Struct, frozen=True, omit_defaults=True):
    """The detected format of one column. A field is None if the cells do not determine it."""

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    unit: str | None = None
    missing: tuple[str, ...] = ()  # the missing-value markers that occur in the column


class FileLayout(Struct, frozen=True):
    """The layout with which a file was read. A field is None if it does not apply to the format."""

    format: str = "frame"  # "text", "workbook" or "frame"
    sheets: tuple[str, ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    separator: Separator | None = None
    header_row: int | None = None  # 0: the file has no header row
    columns: dict[str, ColumnFormat] = {}
    # The target and weight columns that a #dims header declares.
    targets: tuple[str, ...] = ()
    weights: str | None = None


class BadCell(Struct, frozen=True, gc=False):
    """The location and text of a cell that is not a valid value of its column's kind."""

    line: int
    column: str
    text: str


class DroppedRows(Struct, frozen=True):
    """Rows of the file that are not in the table. `lines` lists the first few."""

    reason: str
    count: int
    lines: tuple[int, ...] = ()


class MalformedRow(Struct, frozen=True):
    """A non-empty row that was excluded: a totals row, or one that does not match the columns."""

    reason: str
    cells: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Table:
    r"""Typed columns and how they were read, as returned by `regstudio.read_table`.

    Attributes
    ----------
    name : str
        The file's name, for messages and records.
    frame : DataFrame
        One column for each of the file's, indexed by line of the file. Numbers are float64,
        categories `category` of str, dates datetime64, and text and ignored columns `str`.
        Missing and unreadable cells are NaN or NaT.
    kinds : dict of str to str
        By column: "number", "category", "date", "text" or "ignored".
    notes : tuple of Note
        What the reader assumed or excluded.
    layout : FileLayout
        The sheet, encoding, separator, header row and column formats that were used.
    bad_cells : tuple of BadCell
        Cells that could not be read as their column's kind.
    dropped : tuple of DroppedRows
        The rows of the file that are not in `frame`, by reason.
    questions : dict of str to Note
        Ambiguous columns. Each holds its likeliest reading, and cannot be used until a
        reading option resolves it: see `require_unambiguous`.
    as_written : callable or None
        Returns the same rows and columns with their original text.
    malformed_rows : dict of int to MalformedRow
        By line: excluded rows that hold values, such as totals.
    reading : ReaderOptions
        The reading options that were given.
    limits : tuple of BadCell
        Cells such as "<0.01", which were read as their limit.
    source_index : Index or None
        The index of the DataFrame that was read, whose rows are the lines from 1.

    Examples
    --------
    >>> regstudio.read_table(b"x,y\n1,2.5\n3,4.5\n").frame["y"].to_dict()
    {2: 2.5, 3: 4.5}
    """

    name: str
    frame: pd.DataFrame
    kinds: dict[str, ColumnKind]
    notes: tuple[Note, ...] = ()
    layout: FileLayout = field(default_factory=FileLayout)
    bad_cells: tuple[BadCell, ...] = field(default=(), repr=False)
    dropped: tuple[DroppedRows, ...] = ()
    questions: dict[str, Note] = field(default_factory=dict)
    as_written: Callable[[], pd.DataFrame] | None = field(default=None, repr=False)
    malformed_rows: dict[int, MalformedRow] = field(default_factory=dict, repr=False)
    reading: ReaderOptions = field(default=DEFAULT_READER_OPTIONS, repr=False)
    limits: tuple[BadCell, ...] = field(default=(), repr=False)
    source_index: pd.Index | None = field(default=None, repr=False)

    def require_unambiguous(self, columns: Iterable[str]) -> None:
        """Check that columns are unambiguous. Call this before computing with them.

        Parameters
        ----------
        columns : iterable of str
            The column names to check.

        Raises
        ------
        StudioError
            If a column is in `questions`. Its `fixes` are the possible readings.

        Examples
        --------
        >>> regstudio.read_table(data).require_unambiguous(["x", "y"])
        """
        for column in columns:
            if question := self.questions.get(column):
                (option,) = question.fixes[0].changes
                raise StudioError(str(question), *question.fixes, option=option)

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the names, kinds and values, independent of the file format."""
        digest = hashlib.sha256(msgspec.json.encode([len(self.frame), list(self.kinds.items())]))
        for name, column in self.frame.items():
            if self.kinds[name] == "number":
                values = column.to_numpy("<f8")
                # Canonicalise NaN, which has many bit patterns, and -0.0.
                digest.update(np.where(np.isnan(values), np.inf, values + 0.0).tobytes())
            elif self.kinds[name] == "date":
                digest.update(column.to_numpy("<M8[us]").tobytes())
            else:
                codes, unique_values = pd.factorize(column)
                digest.update(msgspec.json.encode(unique_values.tolist()))
                digest.update(codes.astype("<i4").tobytes())
        return digest.hexdigest()


def restore_source_index(frame: pd.DataFrame, source_index: pd.Index | None) -> pd.DataFrame:
    """Return `frame`, which is indexed by line, with the labels of any `Table.source_index`."""
    return frame if source_index is None else frame.set_axis(source_index.take(frame.index - 1))
