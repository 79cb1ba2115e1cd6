"""Streaming of a `#dims` table into float32 arrays, without holding its text in memory."""

import gzip
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

import msgspec
import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count
from regstudio.base.memory import require_memory
from regstudio.base.progress import NULL_PROGRESS, Progress
from regstudio.data.dims import DimsHeader, read_dims
from regstudio.models.solvers.network.passes import append_bias_column
from regstudio.models.solvers.network.trainer import TrainingArrays

BLOCK_BYTES, MAX_LINE_BYTES = 2**18, 2**26
_NUMBER_CHARACTERS = b"0123456789.-+eE"
_TO_COMMAS = bytes.maketrans(b"\t\n", b",,")
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def load_rows(
    path: str, input_count: int, output_count: int, progress: Progress = NULL_PROGRESS
) -> TrainingArrays:
    """Read the table at `path`. Sample weights, if any, are the last column of the targets."""
    # A bytearray grows in place, whereas joining a list of blocks would double the peak memory.
    x, y, dims, line_number = bytearray(), bytearray(), None, 1
    for block_index, block in enumerate(_read_blocks(path, progress)):
        dims = dims or _resolve_dims(block, path, input_count, output_count)
        values = _parse_numeric_block(block, dims)
        if values is None:
            values = _parse_lines(block, dims, path, line_number)
            line_number += block.count(b"\n")
        else:
            line_number += len(values)
        x += append_bias_column(values[:, :input_count]).data
        y += np.roll(values[:, input_count:], -int(dims.is_weighted), axis=1).tobytes()
        if block_index % 64 == 0:
            require_memory(1.1 * (len(x) + len(y)), f"Reading “{path}”", "Use fewer rows.")
    if not x:
        raise StudioError(f"“{path}” has no rows.")
    matrix = np.frombuffer(x, np.float32).reshape(-1, input_count + 1)
    return TrainingArrays(matrix, np.frombuffer(y, np.float32).reshape(len(matrix), -1))


def _read_blocks(path: str, progress: Progress) -> Iterator[bytes]:
    """Yield blocks of complete lines from a plain or gzipped file, with LF line endings."""
    try:
        with Path(path).open("rb") as file:
            file_size = Path(path).stat().st_size  # 0 for a pipe
            is_gzipped = file.peek(2).startswith(b"\x1f\x8b")
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzipped else file
            while block := stream.read(BLOCK_BYTES) + stream.readline(MAX_LINE_BYTES):
                progress.report(file.tell() / file_size if file_size else 0, f"Reading {path}")
                if b"\r" in block:
                    block = block.replace(b"\r\n", b"\n")
                yield block if block.endswith(b"\n") else block + b"\n"
    except gzip.BadGzipFile, zlib.error, EOFError:
        raise StudioError(f"“{path}” is damaged or cut short. Copy it again.") from None
    except OSError as error:
        raise StudioError(f"“{path}” cannot be read: {error.strerror}.") from None


def _resolve_dims(first_block: bytes, path: str, input_count: int, output_count: int) -> DimsHeader:
    """Return the `#dims` header or a default. Raise StudioError if it contradicts the counts."""
    dims = read_dims(first_block.split(b"\n")) or DimsHeader(input_count, output_count)
    if (dims.input_count, dims.output_count) != (input_count, output_count):
        raise StudioError(
            f"“{path}” declares {format_count(dims.input_count, 'input')} and "
            f"{format_count(dims.output_count, 'output')}, but the network has "
            f"{input_count} and {output_count}."
        )
    return dims


def _parse_numeric_block(block: bytes, dims: DimsHeader) -> Array | None:
    """Parse a block of complete numeric rows, or return None if it has anything else."""
    separators = block.translate(None, _NUMBER_CHARACTERS)
    if separators != (b"\t" * (dims.column_count - 1) + b"\n") * (
        len(separators) // dims.column_count
    ):
        return None
    # Decoding the block as one JSON list is the fastest exact parser available.
    with suppress(msgspec.DecodeError, OverflowError, struct.error):
        numbers = msgspec.json.decode(b"[%b]" % block.translate(_TO_COMMAS)[:-1])
        packed = struct.Struct(f"<{len(separators)}f").pack(*numbers)
        values = np.frombuffer(packed, "<f4").reshape(-1, dims.column_count)
        if not dims.is_weighted or (values[:, dims.input_count] > 0).all():
            return values
    return None


def _parse_lines(block: bytes, dims: DimsHeader, path: str, first_line: int) -> Array:
    """Parse `block` line by line, skipping comments and empty lines. Errors name their line."""
    rows = []
    for line_number, line in enumerate(block.split(b"\n"), first_line):
        if line.strip() and not line.startswith(b"#"):
            try:
                rows.append(_parse_row(line.rstrip().split(b"\t"), dims))
            except ValueError as error:
                raise StudioError(f"Line {line_number} of “{path}” {error}.") from None
    return np.array(rows, np.float32).reshape(-1, dims.column_count)


def _parse_row(cells: list[bytes], dims: DimsHeader) -> list[float]:
    """Return the values of `cells`. Raise ValueError with a message to follow the line number."""
    if len(cells) != dims.column_count:
        raise ValueError(
            f"has {format_count(len(cells), 'tab-separated value')}, not {dims.column_count}"
        )
    values = []
    for column_number, cell in enumerate(cells, 1):
        try:
            value = float(cell)
        except ValueError:
            value = np.nan
        if not abs(value) <= _FLOAT32_MAX:
            text = cell[:20].decode(errors="replace")
            raise ValueError(
                f"has “{text}” in column {column_number}, where a finite number belongs"
            )
        values.append(value)
    if dims.is_weighted and not values[dims.input_count] > 0:
        raise ValueError("has a weight that is not above 0")
    return values
