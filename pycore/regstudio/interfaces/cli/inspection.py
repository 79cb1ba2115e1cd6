"""`regstudio inspect` and `regstudio models`: describe a table or the model families."""

from pathlib import Path
from typing import Any

from regstudio.base.formatting import format_count
from regstudio.base.settings import get_setting_fields, parse_settings
from regstudio.base.views import Cell, TableView
from regstudio.data.options import ReaderOptions
from regstudio.data.reading import parse_table
from regstudio.data.statistics import build_table_overview
from regstudio.interfaces.cli.flags import format_default
from regstudio.interfaces.cli.printing import print_blocks, print_json, print_stdout
from regstudio.prediction.targets.kinds import TARGET_KINDS
from regstudio.training.columns import (
    list_reserved_columns,
    require_columns,
    select_default_features,
)
from regstudio.training.data_checks import check_data_quality
from regstudio.training.recipe import Setup


def run_inspect(
    file: Path, target: str | None = None, json: bool = False, **reader_options: Any
) -> None:
    """Print how `file` is read, its column statistics and its data quality notes."""
    table = parse_table(file, parse_settings(ReaderOptions, reader_options))
    require_columns(table, filter(None, [target]), "target")
    overview = build_table_overview(table)
    setup = Setup.from_options({"target": target or ""}, table)
    features, notes = select_default_features(
        table, [target] if target else [], list_reserved_columns(setup)
    )
    notes += [*setup.structure.notes, *check_data_quality(table, target, features)]
    if json:
        print_json(overview | {"findings": notes})
        return
    print_stdout(
        f"{table.name}: {format_count(len(table.frame), 'row')}, "
        f"{format_count(len(table.kinds), 'column')}."
    )
    print_stdout(f"{overview['how_read']}\n")
    rows: list[list[Cell]] = [
        [c.name, c.kind, c.missing_count, c.distinct_count, c.min, c.median, c.max]
        for c in overview["columns"]
    ]
    columns = ["Column", "Kind", "Missing", "Distinct", "Lowest", "Median", "Highest"]
    print_blocks([TableView("", columns, rows), *overview["listings"], *overview["notes"], *notes])


def run_models(model: str | None) -> None:
    """List the model families by target kind, or the settings of `model`."""
    from regstudio.training.option_resolution import get_families, get_supported_kinds

    for index, kind in enumerate(get_supported_kinds(model) if model else TARGET_KINDS.values()):
        print_stdout(("\n" if index else "") + f"{kind.label}:")
        for family in [get_families(kind)[model]] if model else get_families(kind).values():
            print_stdout(f"{family.id:<18} {family.name}. {family.summary}")
        for field in get_setting_fields(get_families(kind)[model].settings) if model else ():
            print_stdout(
                f"\n  --set {field.name}=…  "
                f"({field.describe_allowed_values()}; default {format_default(field)})"
            )
            print_stdout(f"      {field.label}. {field.help}")
