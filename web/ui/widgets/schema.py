"""The editor of a model's column units and descriptions."""

from ui.markup import Html, h
from ui.model_store import ModelEntry
from ui.widgets.pagination import Paginator
from ui.widgets.table_views import render_scroll_area

_paginator = Paginator("columns", 24)
_METADATA_FIELDS = (("units", "Unit"), ("descriptions", "Description"))


def render_editor(entry: ModelEntry, edits: "dict[str, dict[str, str]]") -> object:
    """Render the editor, which writes each change to `edits[kind][column]`."""

    def render_input(name: str, kind: str, label: str) -> Html:
        return h(
            "input",
            value=edits[kind].get(name, entry.card[kind].get(name, "")),
            aria_label=f"{label} of {name}",
            autocomplete="off",
            on_change=lambda element: edits[kind].__setitem__(name, element.value),
        )

    columns, page_controls = _paginator.paginate_columns(
        [{"name": entry.card["target"]}] + entry.card["inputs"]
    )
    header_cells = [
        h("th", label, scope="col") for label in ["Column"] + [kind[1] for kind in _METADATA_FIELDS]
    ]
    rows = [
        h(
            "tr",
            h("th", name, scope="row"),
            [h("td", render_input(name, *kind)) for kind in _METADATA_FIELDS],
        )
        for name in [column["name"] for column in columns]
    ]
    table = h("table", h("thead", h("tr", header_cells)), h("tbody", rows))
    return [page_controls, render_scroll_area("Units and descriptions", table, is_full_height=True)]


def format_column_label(entry: ModelEntry, name: str) -> str:
    unit = entry.card["units"].get(name)
    return f"{name} ({unit})" if unit else name
