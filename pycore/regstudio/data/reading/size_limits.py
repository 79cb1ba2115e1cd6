"""Table size limits, which each format's reader checks before it allocates."""

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_bytes, format_count
from regstudio.base.memory import get_device, require_memory
from regstudio.base.notes import Fix

# Browser limits. Outside a browser, only memory is a limit.
MAX_BYTES = 200_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000

TEXT_COPIES = 4  # of a file's text, while it is decoded and parsed
CELL_BYTES = 24  # a parsed cell, its copy in the table, and working memory
STRING_BYTES = 100  # a cell that needs a separate Python object


def get_max_bytes() -> int:
    """Return the maximum file size on this device, in bytes."""
    device = get_device()
    memory_limit = device.memory_budget // TEXT_COPIES
    return memory_limit if device.kind == "computer" else min(memory_limit, MAX_BYTES)


def _build_size_advice(max_rows: float | None) -> tuple[str, tuple[Fix, ...]]:
    """Return the advice and fixes for an oversized table. `max_rows` is None without sampling."""
    if max_rows is None:
        return "Save the sheet as CSV, which can be sampled, or remove rows or columns.", ()
    sample_size = max(1, int(min(max_rows, MAX_ROWS) / 2))
    sample_size -= sample_size % 10 ** (len(str(sample_size)) - 1)
    fix = Fix(
        f"Read a random sample of {format_count(sample_size, 'row')}", {"sample": sample_size}
    )
    return "Read a random sample of its rows, or remove rows or columns.", (fix,)


def build_file_size_error(name: str, prefix: bytes | None = None) -> StudioError:
    """Return the error for an oversized file. A text file's `prefix` estimates its row size."""
    max_rows = None
    if prefix is not None:
        row_count = max(prefix.count(b"\n"), prefix.count(b"\r"), 1)
        # Short cells use far more memory when parsed than in the file.
        max_rows = (
            min(get_max_bytes(), get_device().memory_budget / 20) * row_count / max(len(prefix), 1)
        )
    advice, fixes = _build_size_advice(max_rows)
    limit = format_bytes(get_max_bytes())
    return StudioError(f"“{name}” holds more than {limit}, the limit here. {advice}", *fixes)


def check_table_size(
    name: str, row_count: int, column_count: int, required_bytes: float, *, can_sample: bool
) -> None:
    """Raise StudioError if the table exceeds the row, column or memory limit.

    If `can_sample` is true, the error offers to read a random sample.
    """
    device = get_device()
    advice, fixes = _build_size_advice(
        row_count * device.memory_budget / max(required_bytes, 1) if can_sample else None
    )
    if device.kind != "computer" and column_count > MAX_COLUMNS:
        raise StudioError(
            f"“{name}” has {column_count:,} columns, and the limit in a browser is "
            f"{MAX_COLUMNS:,}. Remove the columns that you do not need."
        )
    if device.kind != "computer" and row_count > MAX_ROWS:
        limit = f"the limit in a browser is {MAX_ROWS:,}"
        raise StudioError(f"“{name}” has {row_count:,} rows, and {limit}. {advice}", *fixes)
    require_memory(required_bytes, f"Reading “{name}”", advice, *fixes)
