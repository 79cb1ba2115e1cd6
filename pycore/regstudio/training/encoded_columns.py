"""Validation of declared encodings, and conversion of the columns whose kind they change."""

from collections.abc import Mapping

import pandas as pd

from regstudio.base.errors import StudioError
from regstudio.base.notes import Fix
from regstudio.data.columns import to_codes
from regstudio.data.options import ColumnKind
from regstudio.data.table import Table
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.training.columns import require_columns

# The kinds of column that an encoding accepts. The first is the kind that the model sees.
_KINDS_BY_ENCODING: dict[str, tuple[ColumnKind, ...]] = {
    "category": ("category", "number"),
    "effects": ("category", "number"),
    "text": ("text", "category"),
}


def check_encodings(table: Table, options: PreprocessingOptions) -> None:
    """Raise StudioError if `options` names a column that is absent, or of an unsuitable kind."""
    require_columns(table, options.encodings, "encodings")
    require_columns(table, options.missing_indicators, "missing_indicators")
    for name, encoding in options.encodings.items():
        kind, accepted_kinds = table.kinds[name], _KINDS_BY_ENCODING.get(encoding, ("number",))
        if encoding != "plain" and kind not in (*accepted_kinds, "ignored"):
            raise StudioError(
                f"The encoding “{encoding}” does not apply to “{name}”, whose kind is {kind}.",
                Fix("Use it as it is", {"encodings": {name: "plain"}}),
                option="encodings",
            )
    for name, has_indicator in options.missing_indicators.items():
        if has_indicator and table.kinds[name] not in ("number", "ignored"):
            raise StudioError(
                f"Only a number has a missing indicator, and “{name}” is of the kind "
                f"{table.kinds[name]}.",
                Fix("Leave the indicator out", {"missing_indicators": {name: False}}),
                option="missing_indicators",
            )


def get_encoded_kind(kind: ColumnKind, encoding: str | None) -> ColumnKind:
    """Return the kind of input that `encoding` makes of a column of `kind`."""
    accepted_kinds = _KINDS_BY_ENCODING.get(encoding or "", ())
    return accepted_kinds[0] if kind in accepted_kinds else kind


def convert_columns(
    frame: pd.DataFrame, kinds: Mapping[str, ColumnKind], options: PreprocessingOptions
) -> tuple[pd.DataFrame, dict[str, ColumnKind]]:
    """Return a copy of `frame` with its codes as categories and its sentences as text."""
    new_kinds = {name: get_encoded_kind(kinds[name], options.encodings.get(name)) for name in kinds}
    frame = frame.copy(deep=False)
    for name, kind in new_kinds.items():
        if kind != kinds[name]:
            codes, labels = to_codes(frame[name])
            column = pd.Categorical.from_codes(codes, pd.Index(labels, dtype="str"))
            frame[name] = column if kind == "category" else pd.array(column, dtype="str")
    return frame, new_kinds
