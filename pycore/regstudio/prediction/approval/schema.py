"""Units and descriptions of a model's columns. They do not affect predictions."""

from collections.abc import Mapping, Sequence
from typing import Any

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.base.settings import parse_settings
from regstudio.prediction.approval.history import Approval
from regstudio.prediction.approval.options import SchemaOptions
from regstudio.prediction.record import Record


def merge_schema(
    record: Record, approval: Approval, features: Sequence[str], updates: Mapping[str, Any]
) -> dict[str, dict[str, str]]:
    """Return the units and descriptions of `record` merged with `updates`. "" removes an entry."""
    schema = parse_settings(SchemaOptions, updates)
    columns, merged = [*features, *record.targets], {}
    for name in SchemaOptions.__struct_fields__:
        if unknown := [column for column in getattr(schema, name) if column not in columns]:
            message = (
                f"This model has no column {format_quoted_list(unknown)}. "
                f"It has {format_quoted_list(columns, 30)}."
            )
            raise StudioError(message, option=name)
        texts = getattr(record, name) | getattr(schema, name)
        merged[name] = {c: texts[c].strip() for c in columns if texts.get(c, "").strip()}
    if approval.decision and any(merged[name] != getattr(record, name) for name in merged):
        raise StudioError(
            "Units and descriptions are part of what the reviewer decided on. They can be changed "
            "again once the model is back under review."
        )
    return merged
