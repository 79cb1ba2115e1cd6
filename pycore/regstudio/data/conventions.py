"""Units and missing-value markers of the training file, which also apply to later files."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from regstudio.base.errors import StudioError
from regstudio.base.notes import Fix
from regstudio.data.options import ReaderOptions
from regstudio.data.reading.missing_markers import DEFAULT_MISSING_MARKERS
from regstudio.data.table import Table

# Units that scale the value: without them, the same quantity is written as a different number.
_SCALING_UNITS = frozenset(["%", "‰", "k", "M", "bn"])


class ColumnConvention(
    Struct, frozen=True, omit_defaults=True, rename={"missing_markers": "missing"}
):
    """The unit and custom missing-value markers of a training column."""

    unit: str = ""
    missing_markers: tuple[str, ...] = ()  # user-defined markers, such as -999


def detect_conventions(table: Table, columns: Iterable[str]) -> dict[str, ColumnConvention]:
    """Return the convention of each of `columns` that has a unit or custom missing markers."""
    conventions = {}
    for name in columns:
        column_markers = table.reading.missing_in.get(name)
        markers = table.reading.missing if column_markers is None else column_markers.split("|")
        missing = tuple(
            sorted({marker.strip() for marker in markers} - DEFAULT_MISSING_MARKERS - {""})
        )
        if (convention := ColumnConvention(_get_unit(table, name), missing)) != ColumnConvention():
            conventions[name] = convention
    return conventions


def add_missing_markers(
    reading: ReaderOptions,
    conventions: Mapping[str, ColumnConvention],
    categories: Mapping[str, Sequence[str]],
) -> ReaderOptions:
    """Return `reading` with the missing markers of `conventions` added.

    Known `categories` are never markers. A column's entry in `reading.missing_in` takes precedence.
    """
    markers = {
        name: "|".join(
            {*DEFAULT_MISSING_MARKERS, *reading.missing, *convention.missing_markers}
            - set(categories.get(name, ()))
        )
        for name, convention in conventions.items()
        if convention.missing_markers
    }
    return replace(reading, missing_in=markers | reading.missing_in)


def require_same_units(table: Table, conventions: Mapping[str, ColumnConvention]) -> None:
    """Raise StudioError if a numeric column's unit differs from its unit in `conventions`.

    An absent unit matches any other except `_SCALING_UNITS`: 12% could be 12 or 0.12.
    """
    for name, convention in conventions.items():
        actual, expected = _get_unit(table, name), convention.unit
        if table.kinds[name] != "number" or table.frame[name].isna().all():
            continue
        if _normalize_unit(actual) == _normalize_unit(expected) or not (
            (actual and expected) or {actual, expected} & _SCALING_UNITS
        ):
            continue
        actual_text, expected_text = (
            f"is in {unit}" if unit else "has no unit" for unit in (actual, expected)
        )
        raise StudioError(
            f"“{name}” {actual_text} in “{table.name}”, but {expected_text} in the training table. "
            "Numbers are never converted: write them on the same scale as in training.",
            Fix("They are on that scale already", {"unit": {name: expected}}),
            option="unit",
        )


def _get_unit(table: Table, name: str) -> str:
    """Return the unit of column `name`, or "" if it has none or is not numeric."""
    column_format = table.layout.columns.get(name)
    return (column_format and table.kinds[name] == "number" and column_format.unit) or ""


def _normalize_unit(unit: str) -> str:
    """Normalise `unit` so that m² equals m2. Case is preserved, as mS differs from MS."""
    return "".join(unicodedata.normalize("NFKC", unit).replace("^", "").split())
