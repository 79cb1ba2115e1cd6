"""Loading of a path, bytes or a DataFrame into RawCells. The format is detected from content."""

import gzip
import io
import os
import zlib
from pathlib import Path
from typing import IO, cast

import numpy as np
import pandas as pd

from regstudio.base.errors import StudioError
from regstudio.base.notes import Note
from regstudio.data.cell_text import format_cell_value
from regstudio.data.options import ReaderOptions
from regstudio.data.reading import size_limits
from regstudio.data.reading.cells import NativeColumn, RawCells, RawColumn, TextColumn
from regstudio.data.reading.workbook import is_workbook, read_workbook
from regstudio.data.table import FileLayout

type TableSource = str | os.PathLike[str] | bytes | bytearray | memoryview | pd.DataFrame | RawCells


def load_cells(source: TableSource, options: ReaderOptions, name: str | None) -> RawCells:
    """Return the untyped cells of `source`. Raise StudioError if it cannot be read."""
    if isinstance(source, RawCells):  # loaded once, to be typed in several ways
        return source
    if isinstance(source, pd.DataFrame):
        _reject_sample_option(options)
        return _load_frame(name or "table", source)
    if isinstance(source, bytes | bytearray | memoryview):
        return _load_stream(name or "table", io.BytesIO(source), options)
    if not isinstance(source, str | os.PathLike):
        type_name = type(source).__name__
        raise StudioError(f"A table is a path, bytes or a DataFrame, and this is a {type_name}.")
    path = Path(source)
    try:
        with path.expanduser().open("rb") as file:
            stream = (
                file if file.seekable() else io.BytesIO(file.read(size_limits.get_max_bytes() + 1))
            )
            return _load_stream(name or path.name, stream, options)
    except OSError as error:
        raise StudioError(f"“{path}” cannot be read: {error.strerror or error}.") from None


def _reject_sample_option(options: ReaderOptions) -> None:
    if options.sample:
        raise StudioError("A random sample can be drawn from a CSV file only.", option="sample")


def _peek_stream(stream: IO[bytes]) -> bytes:
    prefix = stream.read(65_536)
    stream.seek(0)
    return prefix


def _load_stream(name: str, stream: IO[bytes], options: ReaderOptions) -> RawCells:
    """Read a workbook or delimited text from `stream`, decompressing gzip if necessary."""
    # Imported lazily, so that predicting from a DataFrame does not load the text libraries.
    from regstudio.data.reading.delimited import read_delimited
    from regstudio.data.reading.sampling import read_sample

    try:
        if _peek_stream(stream).startswith(b"\x1f\x8b"):
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=stream))
        prefix = _peek_stream(stream)
        if is_workbook(prefix):
            _reject_sample_option(options)
            return read_workbook(name, _read_stream(name, stream, None), options)
        if options.sample:
            return read_sample(name, stream, prefix, options.sample, options)
        return read_delimited(name, _read_stream(name, stream, prefix), options)
    except gzip.BadGzipFile, zlib.error, EOFError, UnicodeError:
        raise StudioError(f"“{name}” is damaged or cut short. Copy or compress it again.") from None


def _read_stream(name: str, stream: IO[bytes], prefix: bytes | None) -> bytes:
    """Return the bytes of `stream`. Raise StudioError if they exceed the size limit."""
    max_bytes = size_limits.get_max_bytes()
    # GzipFile.seek discards decompressed data, so this check uses constant memory.
    stream.seek(max_bytes)
    if stream.read(1):
        raise size_limits.build_file_size_error(name, prefix)
    stream.seek(0)
    return stream.read()


def _load_frame(name: str, frame: pd.DataFrame) -> RawCells:
    """Convert `frame` to RawCells, joining MultiIndex column labels with spaces."""
    header = [
        " ".join(map(format_cell_value, label))
        if isinstance(label, tuple)
        else format_cell_value(label)
        for label in frame.columns
    ]
    series_list = [series for _, series in frame.items()]
    columns, dtypes = (
        [_convert_series(series) for series in series_list],
        [s.dtype for s in series_list],
    )
    lines = np.arange(1, len(frame) + 1, dtype=np.int64)
    categorical = [i for i, dtype in enumerate(dtypes) if isinstance(dtype, pd.CategoricalDtype)]
    return RawCells(
        name,
        header,
        lines,
        FileLayout(),
        lambda _: columns,
        notes=build_index_notes(frame.index),
        categorical_indices=categorical,
        source_index=frame.index.copy(),
    )


def build_index_notes(index: pd.Index | None) -> list[Note]:
    """Return a note if the DataFrame index `index` holds times, which are not read."""
    levels = index.levels if isinstance(index, pd.MultiIndex) else [index]
    if not any(isinstance(level, pd.DatetimeIndex | pd.PeriodIndex) for level in levels):
        return []
    advice = "To use it as an input or to split by time, make it a column with reset_index()."
    return [Note("The DataFrame's index holds dates, and is not read.", advice=advice)]


def _convert_series(series: pd.Series) -> RawColumn:
    """Return a NativeColumn for dates and numbers, otherwise a TextColumn."""
    if series.dtype.kind == "M":
        return NativeColumn(series.to_numpy("M8[us]", copy=True))  # in UTC, if it has a zone
    if series.dtype.kind in "iuf":
        values = series.to_numpy(float, copy=True, na_value=np.nan)
        # Integers from 2**53 are identifiers, and distinct ones could round to the same float.
        if series.dtype.kind == "f" or not (np.abs(values) >= 2**53).any():
            return NativeColumn(values)
        return TextColumn.from_values(series.astype("str").to_numpy(object))
    return TextColumn.from_values(series.to_numpy(object))
