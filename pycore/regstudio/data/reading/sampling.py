"""Single-pass random sampling of a text file's rows, with only the sample in memory."""

import io
import random
from collections.abc import Iterator
from itertools import chain
from typing import IO

import numpy as np
from msgspec.structs import replace

from regstudio.base.errors import StudioError
from regstudio.data.options import ReaderOptions, Separator
from regstudio.data.reading import size_limits
from regstudio.data.reading.cells import RawCells
from regstudio.data.reading.delimited import (
    decode_text,
    detect_layout,
    read_delimited,
    read_head_lines,
)
from regstudio.data.reading.separators import read_multiline_row
from regstudio.data.table import DroppedRows


def read_sample(
    name: str, stream: IO[bytes], prefix: bytes, sample_size: int, options: ReaderOptions
) -> RawCells:
    """Read `sample_size` random rows of `stream`, whose first bytes are `prefix`."""
    # This encoding only splits lines. The sample is encoded back to its bytes and detected again,
    # because `prefix` may be ASCII while later rows are not UTF-8.
    encoding = decode_text(bytes(4) if options.encoding else prefix, options.encoding)[1]
    size_error = size_limits.build_file_size_error(name, prefix)
    with io.TextIOWrapper(stream, encoding, "surrogateescape") as text_stream:
        max_bytes = size_limits.get_max_bytes()
        lines: Iterator[str] = iter(lambda: text_stream.readline(max_bytes), "")
        head_lines = read_head_lines(_limit_total_length(lines, max_bytes, size_error), options)
        byte_order_mark = "\ufeff" if head_lines[0].startswith("\ufeff") else ""
        head_lines[0] = head_lines[0].removeprefix(byte_order_mark)
        separator, header_layout = detect_layout(name, head_lines, options)
        rows = _iter_row_texts(
            chain(head_lines[header_layout.end_line :], lines),
            header_layout.end_line + 1,
            separator,
            size_error,
        )
        sample, row_count = _draw_reservoir_sample(rows, sample_size, size_error)
    sample = [(1, "".join(head_lines[: header_layout.end_line])), *sorted(sample)]
    data = (byte_order_mark + "".join(row for _, row in sample)).encode(encoding, "surrogateescape")
    sampled_lines = (line + i for line, row in sample for i in range(row.count("\n")))
    line_numbers = np.fromiter(sampled_lines, np.int64)
    del sample
    resolved_options = replace(options, separator=separator, header_row=header_layout.header_line)
    raw_cells = read_delimited(name, data, resolved_options, line_numbers)
    raw_cells.notes += header_layout.notes
    if row_count > sample_size:
        raw_cells.dropped_rows.append(
            DroppedRows("not in the random sample", row_count - sample_size)
        )
    return raw_cells


def _iter_row_texts(
    lines: Iterator[str], line: int, separator: Separator, size_error: StudioError
) -> Iterator[tuple[int, str]]:
    """Yield the starting line number and the text of each non-blank row."""
    max_bytes = size_limits.get_max_bytes()
    for row in lines:
        line_count = 1
        if len(row) >= max_bytes:
            raise size_error
        if row.count('"') % 2:
            _, row_lines = read_multiline_row(
                _limit_total_length(chain([row], lines), max_bytes, size_error), separator, line
            )
            row, line_count = "".join(row_lines), len(row_lines)
        if not row.isspace():
            yield line, row if row.endswith("\n") else row + "\n"
        line += line_count


def _draw_reservoir_sample(
    rows: Iterator[tuple[int, str]], sample_size: int, size_error: StudioError
) -> tuple[list[tuple[int, str]], int]:
    """Return a reservoir sample of `rows` and the total row count."""
    uniform = random.Random(0).random
    sample: list[tuple[int, str]] = []
    remaining_bytes, row_count = size_limits.get_max_bytes(), 0
    for row_count, row in enumerate(rows, 1):
        if row_count <= sample_size:
            sample.append(row)
            remaining_bytes -= len(row[1]) + size_limits.STRING_BYTES // 2
        elif (index := int(uniform() * row_count)) < sample_size:
            remaining_bytes += len(sample[index][1]) - len(row[1])
            sample[index] = row
        if remaining_bytes <= 0:
            raise size_error
    return sample, row_count


def _limit_total_length(
    lines: Iterator[str], budget: int, size_error: StudioError
) -> Iterator[str]:
    """Yield `lines`, and raise `size_error` once their total length reaches `budget`."""
    for line in lines:
        budget -= len(line)
        if budget <= 0:
            raise size_error
        yield line
