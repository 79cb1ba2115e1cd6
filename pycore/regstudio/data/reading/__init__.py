"""The table reader for every input format.

    sources -> delimited, workbook -> RawCells
    RawCells -> table_builder (non_data_rows, column_types) -> Table

The first stage extracts the cells. The second selects the data and infers its types.
"""

from collections.abc import Mapping

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.base.settings import get_setting_fields
from regstudio.data.options import DEFAULT_READER_OPTIONS, ColumnKind, ReaderOptions
from regstudio.data.reading.sources import TableSource, load_cells
from regstudio.data.reading.table_builder import build_table
from regstudio.data.reading.workbook import is_workbook
from regstudio.data.table import Table

__all__ = ["TableSource", "is_workbook", "parse_table"]


def parse_table(
    source: TableSource,
    options: ReaderOptions = DEFAULT_READER_OPTIONS,
    *,
    name: str | None = None,
    expected: Mapping[str, ColumnKind] | None = None,
) -> Table:
    """Parse a file, its bytes or a DataFrame. `expected` maps column names to required kinds."""
    raw_cells = load_cells(source, options, name)
    for option in (field.name for field in get_setting_fields(ReaderOptions) if field.column):
        if unknown_columns := [
            column for column in getattr(options, option) if column not in raw_cells.column_names
        ]:
            raise StudioError(
                f"“{raw_cells.name}” has no column {format_quoted_list(unknown_columns)}. "
                f"It has {format_quoted_list(raw_cells.column_names, 20)}.",
                option=option,
            )
    return build_table(raw_cells, options, expected or {}, {})
