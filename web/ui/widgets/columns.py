"""Column cards: each column's distribution and parsing options."""

from ui import catalogue
from ui.browser import format_count, format_number
from ui.markup import Html, bind_args, h, insert_word_breaks
from ui.widgets.controls import render_labeled_field, render_select
from ui.widgets.pagination import Paginator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from regstudio.data.statistics import TableOverview

MAX_DISPLAYED_CATEGORIES = 4
_paginator = Paginator("columns", 24)
_expanded_columns: "set[str]" = set()  # columns whose format controls are visible


def render_column_cards(table: "TableOverview", options: "dict[str, Any]") -> object:
    columns, controls = _paginator.paginate_columns(table["columns"])
    formats = table["layout"]["columns"]
    cards = [
        _render_column_card(column, formats.get(column["name"], {}), options) for column in columns
    ]
    return [controls, h("div.column-cards", cards)]


def _render_column_card(
    column: "dict[str, Any]", column_format: "dict[str, Any]", options: "dict[str, Any]"
) -> Html:
    name, missing_count = column["name"], column["missing"]
    counts_text = f"{column['distinct']:,} distinct, " + (
        f"{missing_count:,} missing" if missing_count else "0 missing"
    )
    kinds = catalogue.get_field("reading", "kinds")["choices"]
    kind = options.get("kinds", {}).get(name, column["kind"])
    if "picture" not in column:  # cached: it has many elements and no event handlers
        column["picture"] = (
            _render_histogram(column) if column["histogram"] else _render_category_counts(column)
        )
    return h(
        "div.column-card",
        h(
            "h3",
            insert_word_breaks(name),
            column_format.get("unit") and f" ({column_format['unit']})",
        ),
        column["picture"],
        h("p.help", counts_text),
        h(
            "div.kind",
            render_select(
                kinds,
                kind,
                bind_args(_set_column_option, options, "kinds", name),
                aria_label="Kind of " + name,
            ),
            h(
                "button.quiet",
                "⋯",
                on_click=bind_args(
                    _expanded_columns.remove
                    if name in _expanded_columns
                    else _expanded_columns.add,
                    name,
                ),
                aria_label="Format of " + name,
                aria_expanded=str(name in _expanded_columns).lower(),
            ),
        ),
        name in _expanded_columns and _render_format_controls(column, column_format, options),
    )


def _render_format_controls(
    column: "dict[str, Any]", column_format: "dict[str, Any]", options: "dict[str, Any]"
) -> object:
    name, controls = column["name"], []
    if option := {"number": "decimal", "date": "date_order"}.get(column["kind"]):
        field, key = catalogue.get_field("reading", option), f"{option}-{name}"
        value = options.get(option, {}).get(name, column_format.get(option))
        choices = [(None, "Automatic")] + field["choices"]
        control = render_select(
            choices, value, bind_args(_set_column_option, options, option, name), id=key
        )
        controls.append(render_labeled_field(key, field["label"], control))
    markers = options.get("missing_in", {}).get(name, "|".join(column_format.get("missing", [])))
    control = h(
        "input",
        id="markers-" + name,
        value=markers,
        on_change=lambda control: _set_column_option(options, "missing_in", name, control.value),
    )
    hint = h("p.help", "With | between them.")
    return [controls, render_labeled_field("markers-" + name, "Missing markers", control, hint)]


def _set_column_option(options: "dict[str, Any]", option: str, column: str, value: object) -> None:
    values_by_column = options.setdefault(option, {})
    if value is None:
        values_by_column.pop(column, None)
    else:
        values_by_column[column] = value


def _render_histogram(column: "dict[str, Any]") -> Html:
    max_count = max(column["histogram"])
    bars = [h("i", style=f"height:{100 * count // max_count}%") for count in column["histogram"]]
    bounds = [
        h("span", bound[:10] if isinstance(bound, str) else _format_range_bound(bound))
        for bound in (column["min"], column["max"])
    ]
    median = f"Median {format_number(column['median'])}"
    return h(
        "div",
        h("div.histogram", bars, role="img", aria_label=median, title=median),
        h("div.ends", bounds),
    )


def _format_range_bound(value: float) -> str:
    """Format `value`, without a thousands separator if it may be a year."""
    return format_number(int(value) if value == int(value) and abs(value) < 10_000 else value)


def _render_category_counts(column: "dict[str, Any]") -> Html:
    categories = column["levels"][:MAX_DISPLAYED_CATEGORIES]
    rows = [
        h(
            "div.level",
            h("span", label),
            h("span", f"{count:,}"),
            style=f"--share:{100 * count // categories[0][1]}%",
        )
        for label, count in categories
    ]
    other_count = column["distinct"] - len(categories)
    return h(
        "div", rows, other_count > 0 and h("p.help", "and " + format_count(other_count, "other"))
    )
