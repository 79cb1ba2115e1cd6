"""Formatting and printing of results for a terminal."""

import re
import sys
from collections.abc import Iterable

import msgspec

from regstudio.base.formatting import format_number
from regstudio.base.notes import Note
from regstudio.base.views import Block, Cell, Figure, TableView, TextBlock
from regstudio.interfaces.cli.flags import format_fix_flags

# Replaced on output, so that a table cell cannot inject a terminal escape sequence.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def print_stdout(text: str = "") -> None:
    print(_CONTROL_CHARACTERS.sub(" ", text))


def print_stderr(text: str) -> None:
    """Print `text` to standard error, which keeps it out of piped output."""
    print(_CONTROL_CHARACTERS.sub(" ", text), file=sys.stderr)


def print_json(value: object) -> None:
    encoded = msgspec.json.encode(value, enc_hook=lambda item: item.tolist())
    sys.stdout.buffer.write(msgspec.json.format(encoded) + b"\n")


def print_blocks(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if text := format_block(block):
            print_stdout(text + ("" if isinstance(block, Note) else "\n"))


def format_block(block: Block) -> str:
    """Return `block` as plain text, or "" for a figure other than a ranking."""
    match block:
        case Note():
            prefix = "Note" if block.severity == "info" else block.severity.capitalize()
            fixes = "".join(f"\n  {fix.label}: {format_fix_flags(fix)}" for fix in block.fixes)
            return f"{prefix}: {block}{fixes}"
        case TextBlock():
            return f"{block.title}\n{block.text}".lstrip("\n")
        case TableView():
            return _format_table(block)
        case Figure(series=[series]) if series.kind == "ranking":
            rows: list[list[Cell]] = [[x, y] for x, y in zip(series.x, series.y, strict=True)]
            return _format_table(
                TableView(block.title, [block.x_label, block.y_label], rows, block.caption)
            )
    return ""


def _format_table(table: TableView) -> str:
    """Return `table` as aligned text: text columns to the left, numeric columns to the right."""
    columns = []
    for name, *cells in zip(table.columns, *table.rows, strict=True):
        texts = [str(name), *map(_format_cell, cells)]
        pad = str.ljust if any(isinstance(cell, str) for cell in cells) else str.rjust
        width = max(map(len, texts))
        columns.append([pad(text, width) for text in texts])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    return "\n".join(filter(None, [table.title, *lines, table.caption]))


def _format_cell(cell: Cell) -> str:
    if isinstance(cell, float):  # no thousands separator below 10,000, which may be a year
        return format_number(cell).replace(",", "") if abs(cell) < 10_000 else format_number(cell)
    return "–" if cell is None else " ".join(str(cell).split())
