"""The what-if form, which updates a single prediction as its inputs change."""

from ui import operations
from ui.browser import format_number, format_percent
from ui.markup import Html, bind_args, h
from ui.model_store import ModelEntry
from ui.widgets import outputs
from ui.widgets.controls import render_labeled_field, render_select
from ui.widgets.forms import format_input_value, parse_number
from ui.widgets.notes import render_error
from ui.widgets.pagination import Paginator
from ui.widgets.schema import format_column_label

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from regstudio.interfaces.bridge.protocol import RowPrediction

SLIDER_STEP_COUNT = 200
_paginator = Paginator("inputs", 24)
# Keyed by column name, so that the values also apply to other models.
_input_overrides: "dict[str, Any]" = {}


def render_panel(entry: ModelEntry, options: "dict[str, Any]") -> object:
    inputs, group_column = entry.card["inputs"], entry.card.get("group_column")
    if group_column and group_column not in [column["name"] for column in inputs]:
        inputs = inputs + [{"name": group_column, "kind": "group", "typical": None}]
    row = {column["name"]: _get_input_value(column) for column in inputs}
    query = operations.PREDICT_ROW.get_query_state(
        {"model": entry.package, "row": row, "options": options}
    )
    page_columns, page_controls = _paginator.paginate_columns(inputs)
    return [
        render_error(query.error)
        if query.error
        else _render_result(entry, query.value, query.is_pending),
        page_controls,
        h(
            "div.fields",
            [
                _render_input_field(f"input-{i}", column, entry)
                for i, column in enumerate(page_columns)
            ],
        ),
        h("div", h("button", "Back to typical values", on_click=_input_overrides.clear)),
        query.value and h("p.help", query.value["interval"]),
    ]


def _get_input_value(column: "dict[str, Any]") -> "Any":
    value = _input_overrides.get(column["name"], column["typical"])
    is_valid = column["kind"] != "category" or value in column["levels"]
    return value if is_valid else column["typical"]


def _render_result(entry: ModelEntry, result: "RowPrediction | None", is_pending: bool) -> Html:
    if not result:
        return h("div.outcome", "Working…")
    targets, values = outputs.list_targets(entry), result["values"]
    return h(
        "div.outcome",
        [
            _render_prediction(entry, name, values, "_" + name if targets[1:] else "")
            for name in targets
        ],
        result["probabilities"] and _render_probabilities(result["probabilities"]),
        h("p.muted", values["reason"] and f"Take care: {values['reason']}."),
        id="outcome",
        role="status",
        aria_busy=is_pending and "true",
    )


def _render_probabilities(probabilities: "list[tuple[str, float]]") -> Html:
    bars = [
        h(
            "li.level",
            h("span", label),
            h("span", format_percent(probability)),
            style=f"--share:{100 * probability:.1f}%",
        )
        for label, probability in probabilities
    ]
    return h("ul.chances", bars, aria_label="Probabilities", tabindex=0)


def _render_prediction(
    entry: ModelEntry, target: str, result: "dict[str, Any]", suffix: str
) -> object:
    prediction, lower, upper = (
        result.get(name + suffix) for name in ("prediction", "lower", "upper")
    )
    bounds = lower is not None and f" from {format_number(lower)} to {format_number(upper)}"
    return [
        h("p.muted", "Predicted " + format_column_label(entry, target)),
        h("p", h("span.big", format_number(prediction)), bounds),
    ]


def _render_input_field(key: str, column: "dict[str, Any]", entry: ModelEntry) -> Html:
    label, description = (
        format_column_label(entry, column["name"]),
        entry.card["descriptions"].get(column["name"]),
    )
    return render_labeled_field(
        key, label, _render_input_control(key, column), description and h("p.help", description)
    )


def _render_input_control(key: str, column: "dict[str, Any]") -> Html:
    name, kind, value = column["name"], column["kind"], _get_input_value(column)
    setter = bind_args(_input_overrides.__setitem__, name)
    if kind == "category":
        return render_select(
            [(category, category) for category in column["levels"]], value, setter, id=key
        )
    if kind != "number":
        input_type = kind == "date" and ("date" if column["whole"] else "datetime-local")
        return h(
            "input",
            id=key,
            type=input_type,
            placeholder=kind == "group" and "A new one",
            value=value or "",
            on_input=lambda element: setter(element.value or None),
        )

    def handle_text_input(text_input: "Any") -> None:
        setter(parse_number(text_input.value.strip()) if text_input.value.strip() else None)

    text_input = h(
        "input",
        id=key,
        value=format_input_value(value),
        autocomplete="off",
        on_input=handle_text_input,
    )
    low, high = column["low"], column["high"]
    if low == high:
        return text_input

    def handle_slider_input(slider: "Any") -> None:
        position = float(slider.value)
        # Enough significant digits to distinguish adjacent slider positions.
        digit_count = 4 + len(str(int(max(abs(low), abs(high)) / (high - low))))
        setter(round(position) if column["whole"] else float(f"{position:.{digit_count - 1}g}"))

    step = 1 if column["whole"] else (high - low) / SLIDER_STEP_COUNT
    slider = h(
        "input",
        type="range",
        min=low,
        max=high,
        step=step,
        value=value,
        on_input=handle_slider_input,
        aria_label=name + " (slider)",
    )
    return h("div.slider", slider, text_input)
