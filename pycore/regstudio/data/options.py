"""Options that control how a table file is read."""

from typing import Annotated, Literal

from regstudio.base.settings import Settings, declare_setting, require_between

ColumnKind = Literal["number", "category", "date", "text", "ignored"]
DecimalMark = Literal["point", "comma"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Separator = Literal["comma", "semicolon", "tab", "bar", "spaces"]

SEPARATORS: dict[Separator, str] = {
    "tab": "\t",
    "semicolon": ";",
    "bar": "|",
    "comma": ",",
    "spaces": " ",
}
DECIMAL_MARKS: dict[DecimalMark, str] = {"point": ".", "comma": ","}


class ReaderOptions(Settings, frozen=True, kw_only=True):
    """User overrides of the reader's automatic detection."""

    sheet: Annotated[
        str | None,
        declare_setting(
            "Sheet", "The sheet of a workbook, by name.", blank="The first with a table"
        ),
    ] = None
    encoding: Annotated[
        str | None,
        declare_setting(
            "Encoding",
            "Needed only for text that is not UTF-8, UTF-16 or Windows-1252.",
            blank="Automatic",
            presets={
                "UTF-8": "utf-8",
                "UTF-16": "utf-16",
                "Western European": "windows-1252",
                "Central European": "windows-1250",
                "Cyrillic": "windows-1251",
                "Chinese": "gb18030",
                "Japanese": "cp932",
                "Korean": "cp949",
            },
        ),
    ] = None
    separator: Annotated[
        Separator | None,
        declare_setting(
            "Separator",
            "What stands between the cells of a row.",
            choices={name: name.capitalize() for name in SEPARATORS},
            blank="Automatic",
        ),
    ] = None
    header_row: Annotated[
        Annotated[int, require_between(0, 10_000)] | None,
        declare_setting(
            "Header row",
            "The line of the file that holds the column names; 0 if there is none.",
            blank="Automatic",
        ),
    ] = None
    totals_row: Annotated[
        Literal["auto", "keep", "drop"],
        declare_setting(
            "Totals and averages",
            "Rows that sum up others. Drop also takes doubtful ones, or else the last row.",
            choices={
                "auto": "Leave out if certain",
                "keep": "Keep as data",
                "drop": "Drop, even if in doubt",
            },
            expert=True,
        ),
    ] = "auto"
    missing: Annotated[
        tuple[str, ...],
        declare_setting(
            "Missing markers",
            "Cells that mean “no value” in every column, such as -999, beside the usual ones.",
        ),
    ] = ()
    missing_in: Annotated[
        dict[str, str],
        declare_setting(
            "Missing markers of a column",
            "All the markers of one column, with | between them. Empty cells are always missing.",
            column=True,
            expert=True,
        ),
    ] = {}  # noqa: RUF012 (msgspec copies the default for each instance)
    kinds: Annotated[
        dict[str, ColumnKind],
        declare_setting(
            "Kind",
            "What a column holds.",
            choices={k: k.capitalize() for k in ("number", "category", "date", "text", "ignored")},
            column=True,
        ),
    ] = {}  # noqa: RUF012
    decimal: Annotated[
        dict[str, DecimalMark],
        declare_setting(
            "Decimal mark",
            "How a column writes its numbers.",
            choices={"point": "Point (1,234.5)", "comma": "Comma (1.234,5)"},
            column=True,
            expert=True,
        ),
    ] = {}  # noqa: RUF012
    date_order: Annotated[
        dict[str, DateOrder],
        declare_setting(
            "Date order",
            "How a column writes dates such as 01/02/03.",
            choices={"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"},
            column=True,
            expert=True,
        ),
    ] = {}  # noqa: RUF012
    unit: Annotated[
        dict[str, str],
        declare_setting(
            "Unit",
            "The unit of a column's numbers, whatever the file says. They are not converted.",
            column=True,
            expert=True,
        ),
    ] = {}  # noqa: RUF012
    sample: Annotated[
        Annotated[int, require_between(1, 1_000_000_000)] | None,
        declare_setting(
            "Random sample",
            "Read only this many rows of a CSV file, drawn at random: the same rows every time.",
            blank="Every row",
            expert=True,
        ),
    ] = None


DEFAULT_READER_OPTIONS = ReaderOptions()
