"""Missing-value markers."""

from collections.abc import Collection

from regstudio.data.cell_text import normalize_text
from regstudio.data.options import ReaderOptions

_SPREADSHEET_ERRORS = (
    "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #NV #WERT! #ZAHL!"
)
_UNAMBIGUOUS_MARKERS = frozenset(
    [*_SPREADSHEET_ERRORS.split(), "n/a", "N/A", "NaN", "nan", "NULL", "null", "<NA>", r"\N"]
)
# These can also be categories: Namibia, sodium, a factor's low level.
_AMBIGUOUS_MARKERS = frozenset(["NA", "-", "--", "---", "–", "—", "?", "."])
_VALUE_COLUMN_MARKERS = _AMBIGUOUS_MARKERS | {
    "None",
    "NaT",
    "n.a.",
    "n/a",
    "missing",
    "nil",
    "-nan",
    "..",
}
DEFAULT_MISSING_MARKERS = frozenset(
    spelling
    for marker in _UNAMBIGUOUS_MARKERS | _VALUE_COLUMN_MARKERS
    for spelling in (marker, marker.lower(), marker.upper(), marker.capitalize())
)


def get_user_markers(column: str, options: ReaderOptions) -> frozenset[str]:
    """Return the markers that the user specified for `column`."""
    override = options.missing_in.get(column)
    return frozenset(
        map(normalize_text, options.missing if override is None else override.split("|"))
    )


def get_value_markers(column: str, options: ReaderOptions) -> frozenset[str]:
    """Return the markers for a column of numbers or dates."""
    user_markers = get_user_markers(column, options)
    return (
        user_markers
        if column in options.missing_in
        else DEFAULT_MISSING_MARKERS | user_markers
        if user_markers
        else DEFAULT_MISSING_MARKERS
    )


def infer_text_markers(texts: Collection[str], file_markers: Collection[str]) -> set[str]:
    """Return the markers for a text column. `file_markers` occur in number or date columns."""
    names = [text for text in texts if text and text not in DEFAULT_MISSING_MARKERS]
    markers = set(_UNAMBIGUOUS_MARKERS | _AMBIGUOUS_MARKERS.intersection(file_markers))
    if any(len(name) == 2 and name.isalpha() and name.isupper() for name in names):
        markers.discard("NA")  # the column has other two-letter codes
    if "+" in names:
        markers -= {"-", "--"}
    return markers
