"""Mapping of a file's columns to the model inputs that have no match by name."""

from ui.markup import Html, bind_args, h
from ui.queries import Upload
from ui.widgets.controls import render_select_field
from ui.workspace import merge_option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def filter_by_inputs(column_map: "dict[str, str]", input_names: "list[str]") -> "dict[str, str]":
    """Return the items of `column_map` for `input_names`; others belong to other models."""
    return {name: column for name, column in column_map.items() if name in input_names}


def render_selects(
    column_map: "dict[str, str]", input_names: "list[str]", error: "dict[str, Any]"
) -> "Html | None":
    """Render a select for each mapped or missing input. Each mutates `column_map`."""

    def set_column(name: str, column: "str | None") -> None:
        column_map.pop(name, None)
        if column:
            column_map[name] = column

    selects, mapped_inputs = [], sorted(filter_by_inputs(column_map, input_names))
    for i, name in enumerate(mapped_inputs + error.get("missing", [])):
        candidates = ([column_map[name]] if name in column_map else []) + error.get("available", [])
        choices = [(None, "Choose a column")] + [(column, column) for column in candidates]
        label = f"Column for {name}"
        selects.append(
            render_select_field(
                f"mapping-{i}", label, choices, column_map.get(name), bind_args(set_column, name)
            )
        )
    return h("div.fields", selects) if mapped_inputs or error.get("available") else None


def apply_fix(
    column_map: "dict[str, str]", upload: "Upload | None", changes: "dict[str, Any]"
) -> None:
    """Apply `changes`: "columns" to `column_map`, and other keys to `upload.reading`."""
    for name, value in changes.items():
        if name == "columns":
            column_map.update(value)
        elif upload:
            merge_option(upload.reading, name, value)
